import type { HistoryColumn } from '../ledger/batches.js';

/** What a column that does not come from the node's query is for: one of dbt's five, or one of a report's two. */
export type Role = 'scd_id' | 'updated_at' | 'valid_from' | 'valid_to' | 'is_deleted' | 'period' | 'version';

type WithRole = Pick<HistoryColumn, 'role'>;

export function hasRole(column: WithRole, role: Role): boolean {
  return column.role === role;
}

export function findRole<Column extends WithRole>(columns: readonly Column[], role: Role): Column | undefined {
  return columns.find((column) => hasRole(column, role));
}

/** The place of the column with this role, or -1. */
export function indexOfRole(columns: readonly WithRole[], role: Role): number {
  return columns.findIndex((column) => hasRole(column, role));
}

/** True of a column that came from the node's query, now or earlier. */
export function isDataColumn(column: WithRole): boolean {
  return column.role === undefined;
}

/** True if the query returned the column when its batch was written. */
export function isInQuery(column: HistoryColumn): boolean {
  return column.fed;
}

export function withInQuery(column: Omit<HistoryColumn, 'fed'>, inQuery: boolean): HistoryColumn {
  const { id, name, type, role } = column;
  return { id, name, type, fed: inQuery, ...(role ? { role } : {}) };
}
