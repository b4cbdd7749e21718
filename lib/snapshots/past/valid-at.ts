import { type Sql, sql } from '../../database/sql.js';
import type { HistoryTable } from '../../history/history-table.js';
import { isLocalTimestamp, isNearRepeatedHour, isReachedAt, type VersionBound } from '../../ledger/repeated-hour.js';

/** A query of those of `rows`, the versions of `table`, that were valid at `time`. */
export function validAt(table: HistoryTable, rows: Sql, time: string): Sql {
  const moment = sql`${time}::timestamptz`;
  const isReached = (role: VersionBound['role'], localTime: Sql): Sql => {
    const plainly = sql`(${localTime}::timestamptz <= ${moment})`;
    if (!isLocalTimestamp(table.timeType)) return plainly;
    // This costs a third more for each row.
    const exactly = isReachedAt({ snapshot: table.identity.relation, role, id: table.scdId, localTime }, moment);
    return sql`(case when ${isNearRepeatedHour(moment)} then ${exactly} else ${plainly} end)`;
  };
  return sql`
    select * from (${rows}) as versions
    where ${isReached('valid_from', table.validFrom)}
      and (${table.validTo} = ${table.shape.marker} or ${isReached('valid_to', table.validTo)} is not true)
      and ${table.isNotDeleted}`;
}
