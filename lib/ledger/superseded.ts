import { ident, join, nothing, raw, type Sql, sql } from '../database/sql.js';
import { type HistoryColumn, type TableIdentity, thisBatch } from './batches.js';

/** Keeps tracked inputs' superseded rows from the ledger's readers. The first time, it locks the table. */
export const HIDE_TRACKED_ROWS: Sql = raw('select annals.hide_tracked_rows()::text');

/** The size of all tables' superseded rows on disk. */
export const SUPERSEDED_BYTES: Sql = raw("pg_relation_size('annals.superseded')");

/** A superseded row's value of a column. Its cells are texts, by the column's id. */
export function supersededCell({ id, type }: Pick<HistoryColumn, 'id' | 'type'>): Sql {
  return sql`(cells->>${String(id)})::${raw(type)}`;
}

/** A query of a table's superseded rows: these columns, `opened_by`, `closed_by`, and `batch` if asked for. */
export function supersededRows(
  tableId: string,
  columns: readonly HistoryColumn[],
  condition?: Sql,
  withBatch = false,
): Sql {
  return sql`
    select ${join(columns.map(supersededCell))}, opened_by, closed_by${withBatch ? sql`, batch` : nothing}
    from annals.superseded
    where table_id = ${tableId}::uuid${condition ? sql` and ${condition}` : nothing}`;
}

/** Copies `rows`, a from clause that calls them `stored`, as superseded by the batch that is being written. */
export function insertSuperseded(
  table: Pick<TableIdentity, 'id'>,
  columns: readonly HistoryColumn[],
  closedBy: Sql,
  rows: Sql,
): Sql {
  // A row that no batch has seen is opened and superseded at once, so it is kept but was never known.
  return sql`
    insert into annals.superseded (table_id, batch, opened_by, closed_by, cells)
    select ${table.id}::uuid, ${thisBatch(table)}, coalesce(stored.annals_opened_by, ${thisBatch(table)}), ${closedBy},
      jsonb_object(
        array[${join(columns.map(({ id }) => sql`${String(id)}`))}],
        array[${join(columns.map(({ name }) => sql`stored.${ident(name)}::text`))}]
      )
    from ${rows}`;
}

/** Sets one cell in all of a table's superseded rows. `value` may read the row's `cells`. */
export function updateSupersededCell(tableId: string, columnId: number, value: Sql): Sql {
  return sql`
    update annals.superseded
    set cells = cells || jsonb_build_object(${String(columnId)}, (${value})::text)
    where table_id = ${tableId}::uuid`;
}

/** A condition on these columns by their names, as one on a superseded row. */
export function isSupersededRow(columns: readonly HistoryColumn[], condition: Sql): Sql {
  const cells = columns.map((column) => sql`${supersededCell(column)} as ${ident(column.name)}`);
  return sql`(select ${condition} from (select ${join(cells)}) as typed)`;
}

export function deleteSuperseded(tableId: string, condition: Sql): Sql {
  return sql`delete from annals.superseded where table_id = ${tableId}::uuid and ${condition}`;
}

/** A query with a row for each that is already filed under the batch that is being written. */
export function supersededByThisBatch(table: Pick<TableIdentity, 'id'>): Sql {
  return sql`select from annals.superseded where table_id = ${table.id}::uuid and batch = ${thisBatch(table)}`;
}
