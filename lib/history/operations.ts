import type { Column } from '../database/database.js';
import { ident, join, qualified, raw, type Sql, sql } from '../database/sql.js';
import { CLOSED_BY, type HistoryColumn, OPENED_BY, type Operation, type TableIdentity } from '../ledger/batches.js';
import { withViewsAside } from '../ledger/dependent-views.js';
import type { DescribedColumn } from '../ledger/describe.js';
import { refuseIf, run, type Step } from '../ledger/steps.js';
import { supersededCell, updateSupersededCell } from '../ledger/superseded.js';
import { hasRole } from './columns.js';
import { gainsZone, isUsersType, narrowed, type Retype, widened } from './conversions.js';
import type { HistoryTable } from './history-table.js';

/** The columns of our own that a history table has after the user's. */
export function ownColumnsOf({ kind }: Pick<TableIdentity, 'kind'>): Column[] {
  return (kind === 'snapshot' ? [OPENED_BY, CLOSED_BY] : [OPENED_BY]).map((name) => ({ name, type: 'integer' }));
}

export type Collations = readonly Pick<DescribedColumn, 'name' | 'collation'>[];

/** An empty history table: these columns, with the collations of those `described`, then our own. */
export function createHistoryTable(
  { relation, kind }: TableIdentity,
  columns: readonly HistoryColumn[],
  described: Collations = [],
): Step {
  const collations = new Map(described.map(({ name, collation }) => [name, collation]));
  const definitions = [...columns, ...ownColumnsOf({ kind })].map(
    ({ name, type }) => sql`${ident(name)} ${raw(type)}${collate(collations.get(name))}`,
  );
  return run(sql`create table ${qualified(relation)} (${join(definitions)})`);
}

export function collate(collation: string | undefined): Sql {
  return raw(collation === undefined ? '' : ` collate ${collation}`);
}

/**
 * The steps that bring the table and its superseded rows to its shape, by a batch's operations. A column that is added
 * or retyped takes the collation of the first of its name in `collations`.
 */
export function operationSteps(
  table: HistoryTable,
  operations: readonly Operation[],
  collations: Collations = [],
): Step[] {
  const { identity, name: target } = table;
  const { columns } = table.shape;
  const columnOf = (id: number): HistoryColumn => {
    const column = columns.find((candidate) => candidate.id === id);
    if (!column) throw new RangeError(`${identity.relation.name} has no column ${id}`);
    return column;
  };
  const typeOf = ({ name, type }: Column): Sql =>
    sql`${raw(type)}${collate(collations.find((column) => column.name === name)?.collation)}`;
  const renames: Step[] = [];
  const additions: Step[] = [];
  const checks: Step[] = [];
  const retypes: Sql[] = [];
  const markers: Step[] = [];

  for (const operation of operations) {
    if (operation.op === 'rename') {
      renames.push(run(sql`alter table ${target} rename ${ident(operation.from)} to ${ident(operation.to)}`));
    } else if (operation.op === 'add') {
      const column = columnOf(operation.column);
      additions.push(...addColumn(target, column.name, typeOf(column), operation.fill));
    } else if (operation.op === 'retype') {
      const column = { ...columnOf(operation.column), type: operation.to };
      const name = ident(column.name);
      if (gainsZone(operation)) checks.push(refuseSkippedTimes(table, column, operation));
      retypes.push(sql`alter ${name} type ${typeOf(column)} using ${widened(name, operation)}`);
    } else if (operation.op === 'marker') {
      const validTo = columns.filter((column) => hasRole(column, 'valid_to'));
      const assignments = validTo.map(({ name, type }) => sql`${ident(name)} = ${operation.to}::${raw(type)}`);
      markers.push(run(sql`update ${target} set ${join(assignments)} where ${ident(CLOSED_BY)} is null`));
    }
  }
  return [
    ...renames,
    ...additions,
    ...checks,
    // One statement, so that the table is rewritten once.
    ...(retypes.length > 0
      ? withViewsAside(identity.relation, [run(sql`alter table ${target} ${join(retypes)}`)])
      : []),
    ...markers,
    ...supersededSteps(identity, operations),
  ];
}

/** Keeps superseded rows in the shape that the table has now. */
export function supersededSteps(table: TableIdentity, operations: readonly Operation[]): Step[] {
  return operations.flatMap((operation) => {
    if (operation.op !== 'retype' && (operation.op !== 'add' || operation.fill === undefined)) return [];
    const id = operation.column;
    const value =
      operation.op === 'retype'
        ? widened(supersededCell({ id, type: isUsersType(operation.from) ? 'text' : operation.from }), operation)
        : sql`${operation.fill ?? null}`;
    return run(updateSupersededCell(table.id, id, value));
  });
}

/** A time in the hour that clocks skip in spring would become another, and could not be had back. */
function refuseSkippedTimes(table: HistoryTable, column: HistoryColumn, retype: Retype): Step {
  const { name } = column;
  const times = table.withSupersededRows({ columns: [{ ...column, type: retype.from }], nameOf: () => raw('stored') });
  const message = sql`
    ${`${name} must become a ${retype.to}, but the history of ${table.identity.relation.name} holds `} || stored ||
    ${`, a time that ${retype.timezone} never had. Cast the column to ${retype.from} in the query.`}`;
  return refuseIf(
    'time_skipped',
    sql`
      select ${message}
      from (${times}) as times
      where ${narrowed(widened(raw('stored'), retype), retype)} <> stored
      limit 1`,
  );
}

function addColumn(target: Sql, name: string, type: Sql, fill: string | undefined): Step[] {
  const addition = sql`alter table ${target} add ${ident(name)} ${type}`;
  if (fill === undefined) return [run(addition)];
  return [run(sql`${addition} default ${fill}`), run(sql`alter table ${target} alter ${ident(name)} drop default`)];
}
