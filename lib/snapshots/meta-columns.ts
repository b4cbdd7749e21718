import { join, raw, type Sql, sql } from '../database/sql.js';
import { hasZone, isMoment } from '../history/conversions.js';
import type { MetaColumns } from '../project/manifest.js';

export function rolesOf(meta: MetaColumns): Map<string, string> {
  return new Map([
    [meta.scdId, 'scd_id'],
    [meta.updatedAt, 'updated_at'],
    [meta.validFrom, 'valid_from'],
    [meta.validTo, 'valid_to'],
    [meta.isDeleted, 'is_deleted'],
  ]);
}

/** The run's clock in the type of the validity columns; NULL where that is no time, such as a version number. */
export function clockAs(type: string, clock: string): Sql {
  return clockOf(type, hasZone(type) ? sql`${clock}` : sql`${clock}::timestamptz`);
}

/** The same for a clock that is an expression of type timestamptz. */
export function clockOf(type: string, clock: Sql): Sql {
  if (hasZone(type)) return sql`${clock}::${raw(type)}`;
  if (isMoment(type) || /^(text|character)/.test(type)) return sql`${clock}::timestamp::${raw(type)}`;
  return sql`null::${raw(type)}`;
}

/** dbt's id: the md5 of the parts' texts joined by `|`, NULL counting as empty. */
export function scdIdOf(parts: readonly Sql[]): Sql {
  return sql`md5(${join(
    parts.map((part) => sql`coalesce(${part}::varchar, '') collate "default"`),
    " || '|' || ",
  )})`;
}
