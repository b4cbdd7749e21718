import type { Column } from '../database/database.js';
import { allOf, ident, join, qualified, type Relation, raw, type Sql, sql } from '../database/sql.js';
import { findColumn, isColumnName } from '../engine/expressions.js';
import { isText, widerType } from '../history/column-types.js';
import { isOwnColumn } from '../ledger/batches.js';
import type { IncrementalOptions } from '../project/manifest.js';
import type { PlannedRows } from './planned-relations.js';

/** dbt's aliases, which `incremental_predicates` use. */
const STORED = raw('dbt_internal_dest');
const SOURCE = raw('dbt_internal_source');

/** A query of the rows that an incremental model's table would have, once its strategy had written `incoming`. */
export function nextIncrementalRows(
  options: IncrementalOptions,
  stored: { readonly relation: Relation; readonly columns: readonly Column[] },
  incoming: PlannedRows,
): Sql {
  const columns = nextColumns(options, stored.columns, incoming.columns);
  const valueIn = (alias: Sql, { name, type }: Column): Sql => {
    const isThere = (alias === STORED ? stored : incoming).columns.some((column) => column.name === name);
    return sql`${isThere ? sql`${alias}.${ident(name)}` : sql`null`}::${raw(type)}`;
  };
  const select = (value: (column: Column) => Sql): Sql =>
    sql`select ${join(columns.map((column) => sql`${value(column)} as ${ident(column.name)}`))}`;
  const table = sql`${qualified(stored.relation)} as ${STORED}`;
  const source = sql`${qualified(incoming.relation)} as ${SOURCE}`;
  const kept = sql`${select((column) => valueIn(STORED, column))} from ${table}`;
  const added = sql`${select((column) => valueIn(SOURCE, column))} from ${source}`;
  if (options.strategy === 'append' || options.uniqueKey.length === 0) return sql`${kept} union all ${added}`;

  // As in a run, a NULL matches a NULL.
  const keyIn = (alias: Sql): Sql[] =>
    options.uniqueKey.map((entry) => {
      const column = isColumnName(entry.trim()) ? findColumn(entry.trim(), columns) : undefined;
      return sql`array[${column ? valueIn(alias, column) : sql`(select ${raw(entry)}\n from (select ${alias}.*) as one)`}]`;
    });
  const matches = allOf([
    sql`(${join(keyIn(STORED))}) = (${join(keyIn(SOURCE))})`,
    ...options.predicates.map((predicate) => sql`(${raw(predicate)}\n)`),
  ]);
  const untouched = sql`${kept} where not exists (select from ${source} where ${matches})`;
  if (options.strategy !== 'merge') return sql`${untouched} union all ${added}`;

  const isNamed = (names: readonly string[], column: Column): boolean =>
    names.some((name) => findColumn(name, [column]));
  const isUpdated = (column: Column): boolean =>
    incoming.columns.some(({ name }) => name === column.name) &&
    (options.mergeUpdateColumns.length > 0
      ? isNamed(options.mergeUpdateColumns, column)
      : !isNamed(options.mergeExcludeColumns, column));
  return sql`
    ${untouched}
    union all
    ${select((column) => valueIn(isUpdated(column) ? SOURCE : STORED, column))} from ${table} join ${source} on ${matches}
    union all
    ${added} where not exists (select from ${table} where ${matches})`;
}

function nextColumns(
  { onSchemaChange }: IncrementalOptions,
  stored: readonly Column[],
  incoming: readonly Column[],
): Column[] {
  const syncs = onSchemaChange === 'sync_all_columns';
  const kept = stored.flatMap((column) => {
    const type = incoming.find(({ name }) => name === column.name)?.type;
    if (type === undefined) return syncs && !isOwnColumn(column) ? [] : column;
    const areStrings = isText(column.type) && isText(type);
    return { name: column.name, type: areStrings ? widerType(column.type, type) : syncs ? type : column.type };
  });
  const added = incoming.filter(({ name }) => !stored.some((column) => column.name === name));
  return [...kept, ...(onSchemaChange === 'ignore' ? [] : added)];
}
