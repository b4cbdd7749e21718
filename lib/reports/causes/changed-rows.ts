/**
 * Puts the changed keys of all inputs in one order, as `annals_changes`. Each input's view then has the new rows of the
 * keys up to the setting `APPLIED`, and the old rows of the others.
 */
import { z } from 'zod';
import type { Cell } from '../../database/database.js';
import { ident, join, json, raw, type Sql, sql } from '../../database/sql.js';
import { isNumber } from '../../history/column-types.js';
import { closedBy, HistoryTable } from '../../history/history-table.js';
import { type KnownAtOptions, touchedBetween, untouchedBetween } from '../../history/known-at.js';
import { isTracked } from '../../history/tracked.js';
import { readJson } from '../../ledger/json-queries.js';
import { cell } from '../digest.js';
import type { ReportPeriod } from '../read/periods.js';
import type { HistoryRead, Rerun } from '../replay/rerun.js';
import { type ChangedInput, columnNamesOf, type InputColumn, shapeOf } from './changed-inputs.js';
import type { Segment } from './search.js';

export const APPLIED = 'annals_causes.applied';

/** Of a bag's first columns, one is likely to tell which added row took a removed row's place. */
const MOST_PAIRING_COLUMNS = 8;

const cells = z.array(z.string().nullable());
const segmentSchema = z.object({ input: z.number(), to: z.number(), isUnread: z.boolean(), isPaired: z.boolean() });
const changeSchema = z.object({
  position: z.number(),
  input: z.number(),
  key: cells,
  before: cells.nullable(),
  after: cells.nullable(),
});

interface ColumnChange {
  readonly column: InputColumn;
  readonly from: Cell;
  readonly to: Cell;
}

export interface ChangedRow {
  /** From 1, in the order in which the rows are applied. */
  readonly position: number;
  readonly input: ChangedInput;
  readonly key: Readonly<Record<string, Cell>>;
  readonly change: 'added' | 'changed' | 'removed';
  /** Those that the logic reads, other than the key's. */
  readonly columns: readonly ColumnChange[];
}

export async function stageChangedRows(
  { session: { database }, period }: ReportPeriod,
  { settings }: Rerun,
  inputs: readonly ChangedInput[],
): Promise<Segment[]> {
  if (inputs.length === 0) return [];
  const ofInputs = inputs.map(
    (input, index) =>
      sql`select ${index} as input, * from (${withPairs(input, changedKeys(input, period.values))}) as keys`,
  );
  const statements = [
    ...inputs.flatMap((input) => input.reads.map((read) => stageTouchedRows(input, read))),
    sql`
      create temp table annals_changes as
      select row_number() over (order by is_unread, input, kind, pair, pair is not null and before is null, length(key::text), key)::integer as position, *
      from (${join(ofInputs, ' union all ')}) as changes`,
    ...inputs.flatMap((input, index) => input.reads.flatMap((read) => defineMixedRows(index, read))),
  ];
  await database.execute(
    statements.map(({ text }) => text),
    { settings },
  );
  const segments = sql`
    select jsonb_build_object('input', input, 'to', max(position), 'isUnread', is_unread, 'isPaired', count(pair) > 0)
    from pg_temp.annals_changes
    group by is_unread, input, kind
    order by max(position)`;
  return readJson(database, segments, segmentSchema);
}

export async function readChangedRows(
  { session: { database } }: ReportPeriod,
  inputs: readonly ChangedInput[],
  positions: readonly number[],
): Promise<Map<number, ChangedRow>> {
  if (inputs.length === 0) return new Map();
  const query = sql`select to_jsonb(change) from pg_temp.annals_changes as change where position in ${listOf(positions)}`;
  const rows = (await readJson(database, query, changeSchema)).flatMap((found): ChangedRow[] => {
    const { position, key, before, after } = found;
    const input = inputs[found.input];
    if (!input) return [];
    const columns = readColumnsOf(input)
      .map((column, at) => ({ column, from: before?.[at] ?? null, to: after?.[at] ?? null }))
      .filter(({ column, from, to }) => from !== to && !input.keyNames.includes(column.laterName));
    return [
      {
        position,
        input,
        key: Object.fromEntries(input.keyNames.map((name, index) => [name, key[index] ?? null])),
        change: after && !before ? 'added' : before && !after ? 'removed' : 'changed',
        columns,
      },
    ];
  });
  return new Map(rows.map((row) => [row.position, row]));
}

/** Statements that give these columns of a changed row their old values again. */
export function revertColumns({ input, position }: ChangedRow, columns: readonly InputColumn[]): Sql[] {
  return updates(
    input,
    columns,
    (table, names) => sql`
    update ${table} as later set ${join(names.map((name) => sql`${ident(name)} = ${cell('earlier', name)}`))}
    from ${table} as earlier
    where (later.annals_position, earlier.annals_position) = (${position}, ${position})
      and later.annals_is_new and not earlier.annals_is_new and earlier.${closedBy} is null`,
  );
}

/** Statements that empty these columns in rows of one input. */
export function emptyColumns(
  input: ChangedInput,
  positions: readonly number[],
  columns: readonly InputColumn[],
): Sql[] {
  return updates(
    input,
    columns,
    (table, names) => sql`
    update ${table} set ${join(names.map((name) => sql`${ident(name)} = null`))}
    where annals_position in ${listOf(positions)}`,
  );
}

function updates(
  { reads }: ChangedInput,
  columns: readonly InputColumn[],
  update: (table: Sql, names: readonly string[]) => Sql,
): Sql[] {
  return reads.flatMap((read) => {
    const names = shapeOf(read).columns.flatMap(({ id, name }) => (columns.some((one) => one.id === id) ? name : []));
    return names.length > 0 ? update(movingRows(read), names) : [];
  });
}

function listOf(positions: readonly number[]): Sql {
  return sql`(select jsonb_array_elements_text(${json(positions)})::integer)`;
}

function readColumnsOf({ columns }: ChangedInput): InputColumn[] {
  return columns.filter(({ isRead }) => isRead);
}

function touchedRows({ index }: HistoryRead): Sql {
  return sql`pg_temp.${ident(`annals_touched_${index}`)}`;
}

function movingRows({ index }: HistoryRead): Sql {
  return sql`pg_temp.${ident(`annals_moving_${index}`)}`;
}

function optionsOf({ step, batch }: HistoryRead): KnownAtOptions {
  return { shapeOf: step.batch, typesOf: batch, ownColumns: true };
}

function stageTouchedRows(input: ChangedInput, read: HistoryRead): Sql {
  const side = (isNew: boolean, batch: number, other: number): Sql => sql`
    select ${isNew} as annals_is_new, ${input.keyOf(read)} as annals_key, known.*
    from (${touchedBetween(read.history, batch, other, optionsOf(read))}) as known
    where ${isTracked(read.history.last) ? sql`${closedBy} is null` : raw('true')}`;
  return sql`
    create temp table ${touchedRows(read)} as
    ${side(false, read.step.batch, read.batch)}
    union all
    ${side(true, read.batch, read.step.batch)}`;
}

/**
 * A row for each key. Its `kind` sorts first the rows that have the period in a cell, since they are the likely causes.
 * It also parts the rows that went down from those that went up, which could cancel each other unseen.
 */
function changedKeys(input: ChangedInput, period: readonly Cell[]): Sql {
  const [main, ...others] = input.reads;
  const columns = readColumnsOf(input);
  const isCurrent = sql`${closedBy} is null and ${new HistoryTable(main.history, shapeOf(main)).isNotDeleted}`;
  const textOf = ({ name }: InputColumn): Sql => sql`${cell('known', name)}::text collate "C"`;
  const arrays = {
    cells: columns.map(textOf),
    marks: input.keyNames.length === 0 ? input.columns.slice(0, MOST_PAIRING_COLUMNS).map(textOf) : [],
    numbers: columns.filter(({ type }) => isNumber(type)).map(({ name }) => sql`${cell('known', name)}::text::numeric`),
  };
  const both = (name: keyof typeof arrays, type: string): Sql[] =>
    (['old', 'new'] as const).map(
      (side) => sql`
        min(array[${join(arrays[name])}]::${raw(type)}[]) filter (where annals_is_new = ${side === 'new'} and ${isCurrent})
          as ${raw(`${side}_${name}`)}`,
    );
  const start = period.find((value) => value !== null)?.replace(/^(\d{4}-\d\d)-01\b.*/, '$1');
  const isFar =
    start === undefined
      ? sql`false`
      : sql`not exists (select from unnest(old_cells || new_cells) as value where starts_with(value, ${start}))`;
  const keys = join(
    input.reads.map((read) => sql`select annals_key from ${touchedRows(read)}`),
    ' union ',
  );
  return sql`
    select annals_key as key, old_cells as before, new_cells as after, coalesce(old_marks, new_marks) as marks, is_unread,
      case
        when is_unread then 0
        else 2 * (${isFar})::integer + (new_cells is not null and (new_numbers < old_numbers) is not true)::integer
      end as kind
    from (
      select annals_key, ${join([...both('cells', 'text'), ...both('marks', 'text'), ...both('numbers', 'numeric')])}
      from ${touchedRows(main)} as known
      group by annals_key
    ) as sides
    ${others.length > 0 ? sql`right join (${keys}) as keys using (annals_key)` : raw('')}
    cross join lateral (select not ${input.readsHistory} and old_cells is not distinct from new_cells as is_unread) as compared`;
}

/**
 * In a bag, an update is a removal and an addition. Each would move the period, even if the two together do not. So rows
 * that alone share a value get one `pair`, by the column that pairs the most, and the search tries them together first.
 */
function withPairs({ keyNames }: ChangedInput, keys: Sql): Sql {
  if (keyNames.length > 0)
    return sql`select key, before, after, is_unread, kind, null::text[] as pair from (${keys}) as keys`;
  return sql`
    with keys as materialized (${keys}),
    matches as materialized (
      select at, min(key) as one, max(key) as other, min(kind) / 2 as is_far
      from keys, unnest(marks) with ordinality as marked (mark, at)
      where (before is null) <> (after is null) and mark is not null
      group by at, mark
      having count(*) = 2 and count(before) = 1
    ),
    paired as (
      select unnest(array[one::text, other::text])::text[] as key, one as pair, is_far
      from matches
      where at = (select at from matches group by at order by count(*) desc, at limit 1)
    )
    select key, before, after, is_unread, coalesce(4 + is_far, kind) as kind, pair
    from keys left join paired using (key)`;
}

function defineMixedRows(input: number, read: HistoryRead): Sql[] {
  const moving = movingRows(read);
  return [
    sql`
      create temp table ${moving} as
      select change.position as annals_position, touched.*
      from ${touchedRows(read)} as touched
      join pg_temp.annals_changes as change on (change.input, change.key) = (${input}, touched.annals_key)`,
    sql`analyze ${moving}`,
    read.define(sql`
      ${untouchedBetween(read.history, read.step.batch, read.batch, optionsOf(read))}
      union all
      select ${join(columnNamesOf(read).map(ident))}
      from ${moving}
      where (annals_position <= (select current_setting(${APPLIED})::integer)) = annals_is_new`),
  ];
}
