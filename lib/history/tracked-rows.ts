import { ident, join, qualified, quoteIdent, type Relation, type Sql, sql } from '../database/sql.js';
import type { HistoryColumn, Shape, TableRecord } from '../ledger/batches.js';
import { isDataColumn, isInQuery } from './columns.js';
import { widened } from './conversions.js';
import { HistoryTable } from './history-table.js';
import { BAG_KEY, inputColumnsSchema, inputValues } from './tracked.js';

/** A column of the history, with its value in a row of the input. */
interface InputColumn extends HistoryColumn {
  readonly queryType: string;
  readonly value: Sql;
}

/**
 * A query of an input's rows as they were last tracked. The history passes over erased keys, and a figure must not lose
 * their rows for that, so these come from the input itself.
 */
export function rowsAsTracked(
  history: TableRecord,
  input: Relation,
  isErased: ((columns: readonly InputColumn[]) => Sql) | undefined,
  timezone: string,
): Sql {
  const table = HistoryTable.of(history);
  const kept = sql`select ${join(inputValues({ columnsOf: table.shape, timezone }))} from ${table.name} where ${table.isCurrent}`;
  if (!isErased) return kept;

  const columns = inputColumnsSchema
    .parse(table.shape.config.input)
    .flatMap(([id, from]) =>
      table.dataColumns.filter((column) => column.id === id).map((column) => ({ ...column, from })),
    );
  const names = columns.map(({ name }) => name);
  const inTableTypes = table.dataColumns.flatMap((column) => {
    const queryType = column.name === BAG_KEY ? column.type : columns.find(({ id }) => id === column.id)?.from;
    if (queryType === undefined || !isInQuery(column)) return [];
    return { ...column, queryType, value: widened(ident(column.name), { from: queryType, to: column.type, timezone }) };
  });
  const selected = [
    ...names.map(ident),
    ...(table.shape.key.includes(quoteIdent(BAG_KEY)) ? [bagKey(names, table.shape)] : []),
  ];
  return sql`
    ${kept}
    union all
    select ${join(names.map(ident))} from (select ${join(selected)} from ${qualified(input)}) as input
    where ${isErased(inTableTypes)}`;
}

/** Columns that came after the key are left out of its hash, so that a new one does not give every row another key. */
export function bagKey(names: readonly string[], last: Shape | undefined): Sql {
  const stored = last?.columns.filter(isDataColumn).map(({ name }) => name) ?? [];
  const first = stored.includes(BAG_KEY) ? stored.slice(0, stored.indexOf(BAG_KEY)) : undefined;
  const hashed = (first ?? [...new Set([...stored, ...names])]).filter((name) => names.includes(name));
  const textOf = (some: readonly string[]): Sql => sql`row(${join(some.map(ident))})::text collate "C"`;
  const hash = sql`md5(${textOf(hashed)})`;
  const order = textOf(names.filter((name) => !hashed.includes(name)));
  return sql`(${hash} || '-' || row_number() over (partition by ${hash} order by ${order})) as ${ident(BAG_KEY)}`;
}
