/** The current rows of a snapshot that missed the run which began to compare a column. They are known by their ids. */
import { type Sql, sql } from '../database/sql.js';

/** A query of the ids of the rows that have not been given the column. */
export function unreadIds(tableId: string, columnId: number): Sql {
  return sql`select scd_id from ${cellsOf(tableId, columnId)}`;
}

/** `ids` is a query. */
export function insertUnread(tableId: string, columnId: number, ids: Sql): Sql {
  return sql`
    insert into annals.unread_cells (table_id, column_id, scd_id)
    select ${tableId}::uuid, ${columnId}, id
    from (
      ${ids}
    ) as unread (id)
    on conflict do nothing`;
}

/** Without `ids`, a query, all of the column's. */
export function deleteUnread(tableId: string, columnId: number, ids?: Sql): Sql {
  const deletion = sql`delete from ${cellsOf(tableId, columnId)}`;
  return ids ? sql`${deletion} and scd_id in (${ids})` : deletion;
}

export function deleteUnreadOfVersions(tableId: string, ids: Sql): Sql {
  return sql`delete from annals.unread_cells where table_id = ${tableId}::uuid and scd_id in (${ids})`;
}

function cellsOf(tableId: string, columnId: number): Sql {
  return sql`annals.unread_cells where table_id = ${tableId}::uuid and column_id = ${columnId}`;
}
