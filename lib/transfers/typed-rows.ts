import { ident, join, type Sql, sql } from '../database/sql.js';
import { run, type Step } from '../ledger/steps.js';
import { converted, refuseInexact } from './conversions.js';
import type { Job } from './job.js';
import { ROWS, refuseBadKeys } from './merge.js';
import { isCheckedKey, type Route } from './target-table.js';

/** Rows that have reached the target's database. */
export interface Arrival {
  readonly table: Sql;
  readonly routes: readonly Route[];
  /** A route's column in `table`: text if it is still to be converted. */
  readonly cell: (route: Route, index: number) => Sql;
}

export function typedRows({ table, routes, cell }: Arrival): Sql {
  const cells = routes.map((route, index) => {
    const value = cell(route, index);
    return sql`${route.isConverted ? converted(value, route.target) : value} as ${ident(route.name)}`;
  });
  return sql`select ${join(cells)} from ${table}`;
}

/** Makes `ROWS`, or fails on a value or a key that the target cannot take. */
export function defineRows(job: Job, arrival: Arrival, key: readonly string[]): Step[] {
  const { table, routes, cell } = arrival;
  const isKeyConverted = routes.some(({ name, isConverted }) => isConverted && key.includes(name));
  const needsTable = key.length === 0 || routes.some(({ isConverted }) => isConverted);
  return [
    ...routes.flatMap((route, index) =>
      route.isConverted ? refuseInexact(table, cell(route, index), route.target) : [],
    ),
    ...(needsTable
      ? [run(sql`create temp table annals_rows on commit drop as ${typedRows(arrival)}`), run(sql`analyze ${ROWS}`)]
      : [run(sql`create temp view annals_rows as ${typedRows(arrival)}`)]),
    ...(isCheckedKey(job, key) && !isKeyConverted ? [] : refuseBadKeys(ROWS, key)),
  ];
}
