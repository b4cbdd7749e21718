import type { Column } from '../database/database.js';
import { ident, join, qualified, raw, type Sql, sql } from '../database/sql.js';
import {
  CLOSED_BY,
  type HistoryColumn,
  OPENED_BY,
  type Operation,
  type TableIdentity,
  thisBatch,
} from '../ledger/batches.js';
import { withViewsAside } from '../ledger/dependent-views.js';
import { refuseIf, run, type Step } from '../ledger/steps.js';
import { gainsZone, isUsersType, narrowed, type Retype, widened } from './conversions.js';

type Table = Pick<TableIdentity, 'id' | 'relation'>;

/** The columns of our own that a history table has after the user's. */
export function ownColumnsOf({ kind }: Pick<TableIdentity, 'kind'>): Column[] {
  return (kind === 'snapshot' ? [OPENED_BY, CLOSED_BY] : [OPENED_BY]).map((name) => ({ name, type: 'integer' }));
}

/** An empty history table: these columns, then our own. */
export function createHistoryTable(
  { relation, kind }: TableIdentity,
  columns: readonly HistoryColumn[],
  collations: ReadonlyMap<string, string | undefined> = new Map(),
): Step {
  const definitions = [...columns, ...ownColumnsOf({ kind })].map(
    ({ name, type }) => sql`${ident(name)} ${raw(type)}${collate(collations.get(name))}`,
  );
  return run(sql`create table ${qualified(relation)} (${join(definitions)})`);
}

export function collate(collation: string | undefined): Sql {
  return raw(collation === undefined ? '' : ` collate ${collation}`);
}

/** The steps that do a batch's operations to the table and its superseded rows. `columns` are those after them all. */
export function operationSteps(
  table: Table,
  columns: readonly HistoryColumn[],
  operations: readonly Operation[],
): Step[] {
  const target = qualified(table.relation);
  const columnOf = (id: number): HistoryColumn => {
    const column = columns.find((candidate) => candidate.id === id);
    if (!column) throw new RangeError(`${table.relation.name} has no column ${id}`);
    return column;
  };
  const renames: Step[] = [];
  const additions: Step[] = [];
  const checks: Step[] = [];
  const retypes: Sql[] = [];
  const markers: Step[] = [];

  for (const operation of operations) {
    if (operation.op === 'rename') {
      renames.push(run(sql`alter table ${target} rename ${ident(operation.from)} to ${ident(operation.to)}`));
    } else if (operation.op === 'add') {
      additions.push(...addColumn(target, columnOf(operation.column), operation.fill));
    } else if (operation.op === 'retype') {
      const name = ident(columnOf(operation.column).name);
      if (gainsZone(operation)) checks.push(refuseSkippedTimes(table, columnOf(operation.column), operation));
      retypes.push(sql`alter ${name} type ${raw(operation.to)} using ${widened(name, operation)}`);
    } else if (operation.op === 'marker') {
      const validTo = columns.filter(({ role }) => role === 'valid_to');
      const assignments = validTo.map(({ name, type }) => sql`${ident(name)} = ${operation.to}::${raw(type)}`);
      markers.push(run(sql`update ${target} set ${join(assignments)} where ${ident(CLOSED_BY)} is null`));
    }
  }
  return [
    ...renames,
    ...additions,
    ...checks,
    // One statement, so that the table is rewritten once.
    ...(retypes.length > 0 ? withViewsAside(table.relation, [run(sql`alter table ${target} ${join(retypes)}`)]) : []),
    ...markers,
    ...supersededSteps(table, operations),
  ];
}

/** Keeps superseded rows in the shape that the table has now. */
export function supersededSteps(table: Table, operations: readonly Operation[]): Step[] {
  return operations.flatMap((operation) => {
    if (operation.op !== 'retype' && (operation.op !== 'add' || operation.fill === undefined)) return [];
    const id = String(operation.column);
    const value =
      operation.op === 'retype'
        ? widened(sql`(cells->>${id})::${raw(isUsersType(operation.from) ? 'text' : operation.from)}`, operation)
        : sql`${operation.fill ?? null}`;
    return run(sql`
      update annals.superseded
      set cells = cells || jsonb_build_object(${id}, (${value})::text)
      where table_id = ${table.id}::uuid`);
  });
}

/**
 * Copies rows to `annals.superseded`, before this batch replaces or removes them.
 * `rows` is a from clause in which they are called `stored`.
 */
export function supersede(table: Table, columns: readonly HistoryColumn[], rows: Sql): Step {
  const closedBy = columns.some(({ role }) => role === 'valid_to') ? sql`stored.${ident(CLOSED_BY)}` : sql`null`;
  // A row that no batch has seen is opened and superseded at once, so it is kept but was never known.
  return run(
    sql`
      insert into annals.superseded (table_id, batch, opened_by, closed_by, cells)
      select ${table.id}::uuid, ${thisBatch(table)}, coalesce(stored.annals_opened_by, ${thisBatch(table)}), ${closedBy},
        jsonb_object(
          array[${join(columns.map(({ id }) => sql`${String(id)}`))}],
          array[${join(columns.map(({ name }) => sql`stored.${ident(name)}::text`))}]
        )
      from ${rows}`,
    { batchCounts: ['superseded'] },
  );
}

/** A time in the hour that clocks skip in spring would become another, and could not be had back. */
function refuseSkippedTimes(table: Table, { id, name }: HistoryColumn, retype: Retype): Step {
  const message = sql`
    ${`${name} must become a ${retype.to}, but the history of ${table.relation.name} holds `} || stored ||
    ${`, a time that ${retype.timezone} never had. Cast the column to ${retype.from} in the query.`}`;
  return refuseIf(
    'time_skipped',
    sql`
      select ${message}
      from (
        select ${ident(name)} as stored from ${qualified(table.relation)}
        union all
        select (cells->>${String(id)})::${raw(retype.from)} from annals.superseded where table_id = ${table.id}::uuid
      ) as times
      where ${narrowed(widened(raw('stored'), retype), retype)} <> stored
      limit 1`,
  );
}

function addColumn(target: Sql, { name, type }: HistoryColumn, fill: string | undefined): Step[] {
  const addition = sql`alter table ${target} add ${ident(name)} ${raw(type)}`;
  if (fill === undefined) return [run(addition)];
  return [run(sql`${addition} default ${fill}`), run(sql`alter table ${target} alter ${ident(name)} drop default`)];
}
