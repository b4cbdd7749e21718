import type { Table } from '../../database/database.js';
import { sessionSettings } from '../../database/settings.js';
import { ident, join, qualified, raw, type Sql, sql } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { HistoryTable } from '../../history/history-table.js';
import { batchOf, knownAt } from '../../history/known-at.js';
import { withEarlierLabels } from '../../history/renamed-labels.js';
import type { Session } from '../../history/session.js';
import { snapshotCalled, trackingNodeOf } from '../../history/tracked.js';
import { listHistoryTables, loadHistory } from '../../ledger/batches.js';
import { awaitCommits, firstBatchLearntAfter } from '../../ledger/clocks.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import { validAt } from './valid-at.js';

const MOST_LISTED = 20;

/** A page at a time. */
export type Rows = AsyncIterable<Table>;

/** A snapshot as it is, or as it was known at some time. */
export interface SnapshotState {
  readonly name: string;
  /** In the shape that it had then. */
  readonly table: HistoryTable;
  readonly rows: Sql;
  /** It is the tracked copy of a snapshot that dbt builds. */
  readonly isOfDbtSnapshot: boolean;
  /** If nothing was known yet, when annals learnt the first batch. */
  readonly unknownUntil?: string | undefined;
}

export async function snapshotState(
  { database, scope }: Pick<Session, 'database' | 'scope'>,
  name: string,
  knownAtTime?: string,
): Promise<SnapshotState> {
  const snapshots = (await listHistoryTables(database, scope.id)).filter(({ kind }) => kind === 'snapshot');
  const table = snapshotCalled(snapshots, name);
  if (!table) {
    const names = snapshots.map((snapshot) => snapshot.name);
    const longer = names.find((known) => known.includes(name));
    const hint = didYouMean(name, names) || (longer && ` Did you mean ${longer}?`);
    const others = ` There is history of: ${[...new Set(names)].slice(0, MOST_LISTED).join(', ')}.`;
    const advice = hint || (names.length > 0 ? others : ' Run annals snapshot first.');
    throw new UsageError('unknown_snapshot', `No snapshot ${name} has been recorded.${advice}`);
  }
  const isOfDbtSnapshot = table.node.startsWith(trackingNodeOf('snapshot.'));
  if (knownAtTime === undefined) {
    const { stored } = await withEarlierLabels(database, table);
    const columns = join(table.last.columns.map((column) => ident(column.name)));
    const rows = sql`select ${columns} from ${stored ? sql`(${stored}) as stored` : qualified(table.relation)}`;
    return { name, table: HistoryTable.of(table), rows, isOfDbtSnapshot };
  }
  await awaitCommits(database, table.id);
  // Batches count only up to the first that came later, since a pinned clock may follow a later one.
  const later = await firstBatchLearntAfter(database, table.id, knownAtTime);
  const current = (await listHistoryTables(database, scope.id)).find(({ id }) => id === table.id) ?? table;
  const history = await withEarlierLabels(database, await loadHistory(database, current));
  const batch = later ? later.number - 1 : history.last.number;
  const shape = batchOf(history, Math.max(batch, 1));
  const unknownUntil = batch === 0 ? later?.learntAt : undefined;
  return { name, table: new HistoryTable(table, shape), rows: knownAt(history, batch), isOfDbtSnapshot, unknownUntil };
}

/** Every version of some keys, oldest first. `values` are the parts of one key after another. */
export function versionsOfKeys(session: Session, state: SnapshotState, values: readonly string[]): Rows {
  const whole = keyOf(state);
  // The key of a tracked snapshot of dbt ends in `dbt_valid_from`, which names one version and not the row.
  const key = state.isOfDbtSnapshot && whole.length > 1 ? whole.slice(0, -1) : whole;
  if (values.length % key.length !== 0) {
    const parts = state.table.shape.key.slice(0, key.length).join(', ');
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
  const order = [...whole, state.table.validFrom, state.table.validTo];
  return readRows(
    session,
    sql`select * from (${state.rows}) as versions where ${join(wanted, ' or ')} order by ${join(order)}`,
  );
}

export function rowsAsOf(session: Session, state: SnapshotState, time: string): Rows {
  return readRows(session, sql`${validAt(state.table, state.rows, time)} order by ${join(keyOf(state))}`);
}

/** What differs between two times: a row for each key and column. */
export function differences(session: Session, state: SnapshotState, from: string, to: string): Rows {
  const key = keyOf(state);
  const parts = key.map((_, index) => raw(`annals_key_${index + 1}`));
  const values = state.table.dataColumns.filter(({ name }) => !state.table.shape.key.includes(ident(name).text));
  const side = (time: string): Sql => sql`
    select ${join(key.map((part, index) => sql`array[${part}] as annals_key_${index + 1}, ${part} as part_${index}`))},
      ${state.table.scdId} as id,
      array[${join(values.map(({ name }) => sql`${ident(name)}::text collate "default"`))}]::text[] as cells
    from (${validAt(state.table, state.rows, time)}) as valid`;
  const keyNames = state.table.shape.key.map(
    (text) => state.table.shape.columns.find(({ name }) => ident(name).text === text)?.name ?? text,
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

/** The key's parts, in a form that can be compared and sorted. */
export function keyOf({ table: { shape } }: Pick<SnapshotState, 'table'>): Sql[] {
  const isJson = (text: string): boolean =>
    shape.columns.some(({ name, type }) => type === 'json' && ident(name).text === text);
  return shape.key.map((text) => raw(isJson(text) ? `(${text}::jsonb)` : `(${text}\n)`));
}

async function* readRows({ database, project }: Session, query: Sql): Rows {
  const text = await secretsOf(project).revealStored(query.text);
  yield* database.read(text, { settings: sessionSettings(project.manifest.timezone) });
}
