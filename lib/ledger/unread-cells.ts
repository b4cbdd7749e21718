/**
 * The current rows of a snapshot whose key was not in the source in a run that changed a column. They are known by their
 * ids. Without `earlierType` they have not been given the column, and with it they have its value as that type spelt it.
 */
import { type Sql, sql } from '../database/sql.js';

export interface UnreadCells {
  readonly tableId: string;
  readonly columnId: number;
  readonly earlierType?: string | undefined;
}

/** A query of the rows' ids. */
export function unreadIds(cells: UnreadCells): Sql {
  return sql`select scd_id from ${cellsOf(cells)}`;
}

/** `ids` is a query. A row that has missed several changes of type keeps the first. */
export function insertUnread({ tableId, columnId, earlierType }: UnreadCells, ids: Sql): Sql {
  return sql`
    insert into annals.unread_cells (table_id, column_id, earlier_type, scd_id)
    select distinct ${tableId}::uuid, ${columnId}, ${earlierType ?? null}::text, id
    from (
      ${ids}
    ) as unread (id)
    on conflict (table_id, column_id, scd_id) do update
    set earlier_type = coalesce(unread_cells.earlier_type, excluded.earlier_type)`;
}

/** Without `ids`, a query, all of them. */
export function deleteUnread(cells: UnreadCells, ids?: Sql): Sql {
  const deletion = sql`delete from ${cellsOf(cells)}`;
  return ids ? sql`${deletion} and scd_id in (${ids})` : deletion;
}

export function deleteUnreadOfVersions(tableId: string, ids: Sql): Sql {
  return sql`delete from annals.unread_cells where table_id = ${tableId}::uuid and scd_id in (${ids})`;
}

function cellsOf({ tableId, columnId, earlierType }: UnreadCells): Sql {
  const ofType = earlierType === undefined ? sql`earlier_type is null` : sql`earlier_type = ${earlierType}`;
  return sql`annals.unread_cells where table_id = ${tableId}::uuid and column_id = ${columnId} and ${ofType}`;
}
