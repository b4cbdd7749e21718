/** The inputs whose data differs between two versions: their keys, and the columns that the old logic reads. */
import { z } from 'zod';
import { ident, join, quoteIdent, raw, type Sql, sql } from '../../database/sql.js';
import { hasRole, isDataColumn, isInQuery } from '../../history/columns.js';
import { batchOf, knownAt } from '../../history/known-at.js';
import { BAG_KEY, inputColumnsSchema, isTracked } from '../../history/tracked.js';
import { CLOSED_BY, type HistoryColumn, OPENED_BY, rowsEverOpened, type Shape } from '../../ledger/batches.js';
import { queryJson } from '../../ledger/json-queries.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import { cell } from '../digest.js';
import type { HistoryRead, Rerun } from '../replay/rerun.js';
import type { ReportSession } from '../report-table.js';

const READ_COLUMNS = 'annals_causes.read_columns';

export interface InputColumn extends HistoryColumn {
  /** Its name in the later version. `name` is the one that the old logic knows. */
  readonly laterName: string;
  readonly isRead: boolean;
}

export interface ChangedInput {
  readonly name: string;
  /** Several, where a stale table had read it in another state. The first spans the most batches. */
  readonly reads: readonly [HistoryRead, ...HistoryRead[]];
  readonly columns: readonly InputColumn[];
  /** Empty for a bag: a tracked input that has no key. */
  readonly keyNames: readonly string[];
  /** The key, as an array of text, of a row called `known` that has the columns of one of `reads`. It may use a window. */
  keyOf(read: HistoryRead): Sql;
  /** The logic may tell one version of a row from another that has the same values. */
  readonly readsHistory: boolean;
  /** The columns that are read and got another type. */
  readonly retyped: readonly { readonly column: string; readonly from: string; readonly to: string }[];
}

export function hasOtherData({ step, batch }: HistoryRead): boolean {
  return step.batch !== batch;
}

/**
 * The smallest first, so that a new customer is there before its orders, and the orders are the causes. `figures` is a
 * query of what matters of the rerun's result. The views of the inputs must be defined again afterwards.
 */
export async function findChangedInputs(session: ReportSession, rerun: Rerun, figures: Sql): Promise<ChangedInput[]> {
  const span = ({ step, batch }: HistoryRead): number => Math.abs(batch - step.batch);
  const reads = rerun.reads.filter(hasOtherData).sort((one, other) => span(other) - span(one));
  const isRead = await findReadColumns(session, rerun, reads, figures);
  const inputs: { input: ChangedInput; rows: number }[] = [];
  for (const read of reads) {
    const [first, ...others] = reads.filter(({ history }) => history.id === read.history.id);
    if (read !== first) continue;
    const input = await describeInput(session, [read, ...others], (column) => isRead(read, column));
    inputs.push({ input, rows: await rowsEverOpened(session.database, [read.history.id]) });
  }
  return inputs.sort((one, other) => one.rows - other.rows).map(({ input }) => input);
}

/** The names of a read's columns, with our own. */
export function columnNamesOf(read: HistoryRead): string[] {
  return [...shapeOf(read).columns.map(({ name }) => name), OPENED_BY, CLOSED_BY];
}

export function shapeOf({ history, step }: HistoryRead): Shape {
  return batchOf(history, step.batch);
}

/**
 * The planner computes an immutable function of constants ahead, but only in the expressions that a plan keeps. So one
 * that notes its argument lists the columns that the logic reads, through any number of `select *`.
 */
async function findReadColumns(
  { database }: ReportSession,
  { settings }: Rerun,
  reads: readonly HistoryRead[],
  figures: Sql,
): Promise<(read: HistoryRead, column: HistoryColumn) => boolean> {
  const labelOf = ({ history }: HistoryRead, { id }: HistoryColumn): string => `${history.id} ${id}`;
  const body = sql`begin perform set_config(${READ_COLUMNS}, current_setting(${READ_COLUMNS}) || ',' || $1, true); return true; end`;
  const probes = reads.map((read) => {
    const noted = shapeOf(read).columns.map((column) => {
      const value = cell('known', column.name);
      return sql`case when pg_temp.annals_note_read(${labelOf(read, column)}) then ${value} else ${value} end as ${ident(column.name)}`;
    });
    const rows = knownAt(read.history, read.batch, { shapeOf: read.step.batch, ownColumns: true });
    return read.define(sql`select ${join([...noted, ident(OPENED_BY), ident(CLOSED_BY)])} from (${rows}) as known`);
  });
  const statements = [
    sql`create function pg_temp.annals_note_read(text) returns boolean language plpgsql immutable as ${body.text}`,
    ...probes,
    sql`select annals.execute_all(array[${sql`explain ${figures}`.text}])`,
  ];
  await database.execute(
    statements.map(({ text }) => text),
    { settings: { ...settings, [READ_COLUMNS]: '' } },
  );
  const labels = sql`array(select distinct unnest(string_to_array(current_setting(${READ_COLUMNS}), ',')))`;
  const read = new Set(await queryJson(database, sql`to_jsonb(${labels})`, z.array(z.string())));
  return (one, column) => read.has(labelOf(one, column));
}

async function describeInput(
  session: ReportSession,
  reads: ChangedInput['reads'],
  isRead: (column: HistoryColumn) => boolean,
): Promise<ChangedInput> {
  const [{ history, step, batch }] = reads;
  const own = batchOf(history, step.batch);
  const later = batchOf(history, Math.max(step.batch, batch));
  const earlier = batchOf(history, Math.min(step.batch, batch));
  const columns = own.columns.filter(isDataColumn).map((column) => {
    const { name, type } = twinIn(later, column) ?? column;
    return { ...column, type, laterName: name, isRead: isRead(column) };
  });
  const readColumns = columns.filter((column) => column.isRead);
  const isBag = [earlier, later].some((shape) => isTracked(shape) && shape.key.includes(quoteIdent(BAG_KEY)));
  const datesVersions = (column: HistoryColumn): boolean =>
    !isDataColumn(column) && !hasRole(column, 'valid_to') && !hasRole(column, 'is_deleted');
  return {
    name: step.name,
    reads,
    columns,
    ...(isBag ? bagKey(readColumns) : await declaredKey(session, earlier, later)),
    readsHistory: reads.length > 1 || own.columns.some((column) => isRead(column) && datesVersions(column)),
    retyped: readColumns.flatMap((column) => {
      const from = typeAsRead(own, column);
      const to = typeAsRead(isTracked(own) ? batchOf(history, batch) : later, column);
      return from && to && from !== to ? { column: column.laterName, from, to } : [];
    }),
  };
}

function twinIn({ columns }: Shape, { id }: HistoryColumn): HistoryColumn | undefined {
  return columns.find((column) => column.id === id);
}

/** Logic reads a tracked input in the input's own types, which its history may have widened. */
function typeAsRead(shape: Shape, column: HistoryColumn): string | undefined {
  if (!isTracked(shape)) return twinIn(shape, column)?.type;
  return inputColumnsSchema.parse(shape.config.input).find(([id]) => id === column.id)?.[1];
}

function valueIn(read: HistoryRead, column: HistoryColumn): Sql {
  const name = twinIn(shapeOf(read), column)?.name;
  return name === undefined ? sql`null::${raw(column.type)}` : cell('known', name);
}

/** A bag's row is known by what the logic reads of it. So a change of another column is not a removal and an addition. */
function bagKey(readColumns: readonly InputColumn[]): Pick<ChangedInput, 'keyNames' | 'keyOf'> {
  return {
    keyNames: [],
    keyOf(read) {
      const values = sql`row(${join(readColumns.map((column) => valueIn(read, column)))})::text collate "C"`;
      return sql`array[md5(${values}), (row_number() over (partition by ${values}))::text]`;
    },
  };
}

async function declaredKey(
  { project }: ReportSession,
  earlier: Shape,
  later: Shape,
): Promise<Pick<ChangedInput, 'keyNames' | 'keyOf'>> {
  // A later key that needs a new column would give all the earlier rows one key.
  const needsNewColumn = later.columns.some((column) => {
    const before = twinIn(earlier, column);
    return (
      !(before && isInQuery(before)) && later.key.some((part) => wordsOf(part).includes(column.name.toLowerCase()))
    );
  });
  const keyed = needsNewColumn ? earlier : later;
  const secrets = secretsOf(project);
  const keyParts = await Promise.all(keyed.key.map((part) => secrets.revealStored(part)));
  return {
    keyNames: keyed.key.map((part) => /^"([^"]*)"$/.exec(part)?.[1] ?? secrets.hide(part)),
    keyOf(read) {
      const renamed = keyed.columns.map((column) => sql`${valueIn(read, column)} as ${ident(column.name)}`);
      const parts = keyParts.map((part) => sql`(${raw(part)}\n)::text collate "C"`);
      return sql`(select array[${join(parts)}]::text[] from (select ${join(renamed)}) as keyed)`;
    },
  };
}

function wordsOf(expression: string): string[] {
  return [...expression.toLowerCase().matchAll(/"([^"]+)"|[\p{L}\p{N}_$]+/gu)].map(([word, quoted]) => quoted ?? word);
}
