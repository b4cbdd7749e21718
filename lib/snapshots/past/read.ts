import type { Database, Row } from '../../database/database.js';
import { sessionSettings } from '../../database/settings.js';
import { ident, join, qualified, raw, type Sql, sql } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { batchOf, knownAt } from '../../history/known-at.js';
import type { Session } from '../../history/session.js';
import { type Batch, type History, listHistoryTables, loadHistory } from '../../ledger/batches.js';

export interface Rows {
  readonly columns: readonly string[];
  readonly rows: readonly Row[];
}

/** A snapshot as it is, or as it was known at some time. */
export interface SnapshotState {
  readonly name: string;
  readonly shape: Batch;
  readonly rows: Sql;
  /** The number of the last batch that it includes; 0 when nothing was known yet. */
  readonly batch: number;
}

export async function snapshotState(
  { database, scope }: Session,
  name: string,
  knownAtTime?: string,
): Promise<SnapshotState> {
  const snapshots = (await listHistoryTables(database, scope.id)).filter(({ kind }) => kind === 'snapshot');
  const table = snapshots.find((snapshot) => snapshot.name === name);
  if (!table) {
    const names = snapshots.map((snapshot) => snapshot.name);
    const longer = names.find((known) => known.includes(name));
    const hint = didYouMean(name, names) || (longer && ` Did you mean ${longer}?`);
    throw new UsageError(
      'unknown_snapshot',
      `No snapshot ${name} has been recorded.${hint || ' Run annals snapshot first.'}`,
    );
  }
  if (knownAtTime === undefined) {
    const columns = join(table.last.columns.map((column) => ident(column.name)));
    return {
      name,
      shape: table.last,
      batch: table.last.number,
      rows: sql`select ${columns} from ${qualified(table.relation)}`,
    };
  }
  const history = await loadHistory(database, table);
  const batch = await lastBatchBy(database, history, knownAtTime);
  return { name, shape: batchOf(history, Math.max(batch, 1)), batch, rows: knownAt(history, batch) };
}

/** Every version of some keys, oldest first. `values` are the parts of one key after another. */
export function versionsOfKeys(session: Session, state: SnapshotState, values: readonly string[]): Promise<Rows> {
  const key = keyOf(state);
  if (values.length % key.length !== 0) {
    const parts = state.shape.key.join(', ');
    throw new UsageError(
      'bad_key',
      `The key of ${state.name} has ${key.length} parts (${parts}). Give a value for each, in that order.`,
    );
  }
  const matches = (part: Sql, value = ''): Sql =>
    value === 'null' ? sql`coalesce(${part}::text, 'null') = 'null'` : sql`${part} = ${value}`;
  const wanted = Array.from({ length: values.length / key.length }, (_, index) =>
    join(
      key.map((part, at) => matches(part, values[index * key.length + at])),
      ' and ',
    ),
  );
  const order = [...key, meta(state, 'valid_from'), meta(state, 'valid_to')];
  return readRows(
    session,
    sql`select * from (${state.rows}) as versions where ${join(wanted, ' or ')} order by ${join(order)}`,
  );
}

export function rowsAsOf(session: Session, state: SnapshotState, time: string): Promise<Rows> {
  return readRows(session, sql`${validAt(state, time)} order by ${join(keyOf(state))}`);
}

/** What differs between two times: a row for each key and column. */
export function differences(session: Session, state: SnapshotState, from: string, to: string): Promise<Rows> {
  const key = keyOf(state);
  const parts = key.map((_, index) => raw(`annals_key_${index + 1}`));
  const values = state.shape.columns.filter(({ role, name }) => !role && !state.shape.key.includes(ident(name).text));
  const side = (time: string): Sql => sql`
    select ${join(key.map((part, index) => sql`array[${part}] as annals_key_${index + 1}, ${part} as part_${index}`))},
      ${meta(state, 'scd_id')} as id,
      array[${join(values.map(({ name }) => sql`${ident(name)}::text collate "default"`))}]::text[] as cells
    from (${validAt(state, time)}) as valid`;
  const keyNames = state.shape.key.map(
    (text) => state.shape.columns.find(({ name }) => ident(name).text === text)?.name ?? text,
  );
  return readRows(
    session,
    sql`
      select ${join(keyNames.map((name, index) => sql`coalesce(later.part_${index}, earlier.part_${index}) as ${ident(name)}`))},
        case when earlier.id is null then 'added' when later.id is null then 'removed' else 'changed' end as change,
        cell.name as "column", cell.was as "from", cell.became as "to"
      from (${side(from)}) as earlier
      full join (${side(to)}) as later using (${join(parts)})
      left join lateral unnest(array[${join(values.map(({ name }) => sql`${name}`))}]::text[], earlier.cells, later.cells)
        with ordinality as cell(name, was, became, place) on cell.was is distinct from cell.became
      where earlier.id is distinct from later.id and (cell.name is not null or earlier.id is null or later.id is null)
      order by ${join(parts)}, cell.place`,
  );
}

function validAt(state: SnapshotState, time: string): Sql {
  const validTo = meta(state, 'valid_to');
  const isDeleted = state.shape.columns.some(({ role }) => role === 'is_deleted')
    ? sql`${meta(state, 'is_deleted')} is not distinct from 'True'`
    : sql`false`;
  return sql`
    select * from (${state.rows}) as versions
    where ${meta(state, 'valid_from')}::timestamptz <= ${time}::timestamptz
      and (${validTo} is null or ${validTo} = ${state.shape.marker} or ${validTo}::timestamptz > ${time}::timestamptz)
      and not ${isDeleted}`;
}

function keyOf({ shape }: SnapshotState): Sql[] {
  const isJson = (text: string): boolean =>
    shape.columns.some(({ name, type }) => type === 'json' && ident(name).text === text);
  return shape.key.map((text) => raw(isJson(text) ? `(${text}::jsonb)` : `(${text}\n)`));
}

function meta({ shape }: SnapshotState, wanted: string): Sql {
  return ident(shape.columns.find(({ role }) => role === wanted)?.name ?? `dbt_${wanted}`);
}

/** Batches count only up to the first that came later, since a pinned clock may follow a later one. */
async function lastBatchBy(database: Database, history: History, time: string): Promise<number> {
  const [row] = await database.query(sql`
    select (min(number) - 1)::text from annals.batches where table_id = ${history.id}::uuid and clock > ${time}::timestamptz`);
  return Math.min(Number(row?.[0] ?? history.last.number), history.last.number);
}

async function readRows({ database, project }: Session, query: Sql): Promise<Rows> {
  let columns: string[] = [];
  const rows: Row[] = [];
  for await (const page of database.read(query.text, { settings: sessionSettings(project.manifest.timezone) })) {
    columns = page.columns.map(({ name }) => name);
    for (const row of page.rows) rows.push(row);
  }
  return { columns, rows };
}
