/** Local times in the hour that occurs twice when clocks go back. `functions/repeated-hour.sql` tells the two apart. */
import { type Relation, type Sql, sql } from '../database/sql.js';

/** The function's oid. It reads tables, but its answer for a version never changes, so a replay may call it. */
export const EARLIER_MOMENTS: Sql = sql`to_regproc('annals.earlier_moments')`;

/** The start or the end of a snapshot's version. */
export interface VersionBound {
  readonly snapshot: Relation;
  readonly role: 'valid_from' | 'valid_to';
  readonly id: Sql;
  readonly localTime: Sql;
}

export function isLocalTimestamp(type: string): boolean {
  return /^timestamp(\(\d\))? without time zone$/.test(type);
}

/** Whether clocks go back within three hours of a constant moment. It is worked out once a query. */
export function isNearRepeatedHour(moment: Sql): Sql {
  const clockAt = (hours: number): Sql => sql`(${moment} + ${`${hours} hours`}::interval)::timestamp`;
  return sql`(select ${clockAt(3)} < ${clockAt(-3)} + interval '6 hours')`;
}

/** True if the bound is at or before `moment`, and otherwise false or NULL. The ledger is asked at most once a query. */
export function isReachedAt({ snapshot, role, id, localTime }: VersionBound, moment: Sql): Sql {
  const moments = sql`(select annals.earlier_moments(${snapshot.schema}, ${snapshot.name}, ${role}))`;
  return sql`(${localTime} <= ${moment} or (
    ${localTime} <= ${moment} + interval '3 hours'
    and (${localTime} - interval '3 hours')::timestamptz + interval '3 hours' < ${localTime}
    and (${moments} ->> (${id} || ' ' || ${localTime}::timestamp))::timestamptz <= ${moment}
  ))`;
}
