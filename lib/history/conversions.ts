import { raw, type Sql, sql } from '../database/sql.js';
import type { Operation } from '../ledger/batches.js';

export type Retype = Pick<Extract<Operation, { op: 'retype' }>, 'from' | 'to' | 'timezone'>;

const WHOLE = /^(smallint|integer|bigint)(\[\])?$/;
const FRACTIONAL = /^(numeric|real|double precision)\b/;
const LIMIT = /\([-\d,]+\)/;

export function hasZone(type: string): boolean {
  return /^timestamp(\(\d\))? with time zone$/.test(type);
}

export function isMoment(type: string): boolean {
  return type === 'date' || /^timestamp(\(\d\))? with(out)? time zone$/.test(type);
}

export function gainsZone({ from, to }: Pick<Retype, 'from' | 'to'>): boolean {
  return isMoment(from) && !hasZone(from) && hasZone(to);
}

/** Such a type, which carries its schema, may be altered or dropped once no column has it. The past must not need it. */
export function isUsersType(type: string): boolean {
  return type.includes('.');
}

/** A value's text as another type, or NULL if that cannot read it. */
export function readAs(value: Sql, type: string): Sql {
  return sql`annals.read_as((${value})::text, null::${raw(type)})`;
}

/** A value in a column's wider type. It goes through text, so that 0.1::real stays 0.1. */
export function widened(value: Sql, { from, to, timezone }: Retype): Sql {
  if (from === to) return value;
  if (gainsZone({ from, to })) {
    return sql`(${value}::timestamp at time zone ${timezone})::${raw(to)}`;
  }
  // The text of a zoned time must not depend on the session that happens to write it.
  if (hasZone(from) && !isMoment(to)) {
    const zone = sql`case when isfinite(${value}) then '+00' else '' end`;
    return sql`((${value} at time zone 'UTC')::text || ${zone})::${raw(to)}`;
  }
  return converted(value, from, to);
}

/** The inverse of {@link widened}, for a value that was there before the retype. */
export function narrowed(value: Sql, { from, to, timezone }: Retype): Sql {
  if (isUsersType(from)) return value;
  if (gainsZone({ from, to })) return sql`(${value} at time zone ${timezone})::${raw(from)}`;
  return converted(value, to, from);
}

/** Through text, unless a number type cannot read that: `1.00`, `true` and `$1.00` are no integers. */
function converted(value: Sql, from: string, to: string): Sql {
  // PostgreSQL can raise a length or a precision without rewriting the table. A rewritten one looks empty to older transactions.
  if (from.replace(LIMIT, '') === to.replace(LIMIT, '')) return sql`${value}::${raw(to)}`;
  const isToNumber = WHOLE.test(to) || FRACTIONAL.test(to);
  if (from === 'boolean' && isToNumber) return sql`${value}::integer::${raw(to)}`;
  if (from === 'money' && isToNumber) return sql`${value}::numeric::${raw(to)}`;
  if (FRACTIONAL.test(from) && WHOLE.test(to)) return sql`${value}::${raw(to)}`;
  return sql`${value}::text::${raw(to)}`;
}
