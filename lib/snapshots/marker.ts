import { raw, type Sql, sql } from '../database/sql.js';
import { family, widerType } from '../history/column-types.js';
import { hasZone, isMoment } from '../history/conversions.js';
import type { SnapshotOptions } from '../project/manifest.js';

export function markerExpression({ validToCurrent }: SnapshotOptions): Sql | undefined {
  return validToCurrent === undefined ? undefined : raw(validToCurrent);
}

export function markerLookup(options: SnapshotOptions): Sql | undefined {
  const marker = markerExpression(options);
  return marker && sql`select (${marker}\n)::text`;
}

/** The type of `dbt_valid_to`, as PostgreSQL would unite the two. A bare literal takes the time's type. */
export function validToType(timeType: string, markerType: string | undefined): string {
  if (markerType === undefined || markerType === timeType || !isMoment(timeType)) return timeType;
  return family(isMoment(markerType) ? widerType(timeType, markerType) : timeType);
}

/** The marker's text, meaning the same value in a session of any zone. */
export function markerText(value: string | null, columnType: string, timezone: string): string | null {
  const lacksZone = value !== null && /^\d{4,}-\d\d-\d\d([ T][\d:.]+)?$/.test(value);
  return lacksZone && hasZone(columnType) ? `${value} ${timezone}` : value;
}
