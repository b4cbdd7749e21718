/** A hash is of a value's text, which a retype changes. These are the ways back from a value to the text that it had. */
import { raw, type Sql, sql } from '../database/sql.js';
import type { HashedColumn } from '../ledger/erased-keys.js';
import { FLOATS, family, isNumber, isText } from './column-types.js';
import { hasZone, isMoment, isUsersType } from './conversions.js';

const WHOLE = ['smallint', 'integer', 'bigint'];
const MOST_DIGITS = 20;
const MOST_DECIMALS = 10;

/** A column's type in the table, and in the query that feeds it. */
export interface ColumnTypes {
  readonly type: string;
  readonly queryType: string;
}

export interface Zones {
  readonly now: string;
  readonly earlier: string;
}

/** The type in which `earlierValues` gives them. A user's type may have been dropped since. */
export function earlierType(earlier: HashedColumn, now: ColumnTypes): string {
  if (earlier.type === now.type) return now.type;
  return isUsersType(earlier.type) || isText(earlier.type) ? 'text' : family(earlier.type);
}

/**
 * What a value may have been before its column was retyped. One that it cannot have been, as 1.5 cannot have been an
 * integer, is NULL: rounding would make it someone else's key.
 */
export function earlierValues(value: Sql, earlier: HashedColumn, now: ColumnTypes, zones: Zones): Sql[] {
  const type = earlierType(earlier, now);
  const isReadInOtherZone = hasZone(now.type) && !hasZone(now.queryType) && zones.now !== zones.earlier;
  if (hasZone(type) && isReadInOtherZone)
    return [value, sql`(${value} at time zone ${zones.now} at time zone ${zones.earlier})`];
  if (earlier.type === now.type && earlier.queryType === now.queryType) return [value];

  const text = sql`(${value}::text collate "default")`;
  if (isText(type)) return [text, ...textsOf(text, now.queryType)];
  if (isNumber(type)) return numbersOf(text, earlier.type, now.queryType);
  if (!isMoment(type) || hasZone(type)) return [readAs(text, type)];

  const zone = hasZone(now.queryType) ? (earlier.zonedIn ?? zones.now) : zones.now;
  const local = hasZone(now.type) ? sql`(${value} at time zone ${zone})` : readAs(text, 'timestamp');
  return [type === 'date' ? sql`case when ${local} = ${local}::date then ${local}::date end` : local];
}

/** How a source that had text may have spelt what it now gives in another type. */
function textsOf(text: Sql, queryType: string): Sql[] {
  if (queryType === 'uuid') {
    return [text, sql`replace(${text}, '-', '')`].flatMap((one) => [one, sql`upper(${one})`]).slice(1);
  }
  if (!isNumber(queryType)) return [];
  const digits = sql`trim_scale(${readAs(text, 'numeric')})::text`;
  return upTo(MOST_DIGITS).map((width) => sql`repeat('0', ${width} - length(${digits})) || ${digits}`);
}

function numbersOf(text: Sql, type: string, queryType: string): Sql[] {
  if (FLOATS.includes(type)) return [readAs(text, type)];
  const number = readAs(text, 'numeric');
  // As text, 007 is another key than 7.
  if (WHOLE.includes(type) && isText(queryType)) {
    return [sql`case when ${readAs(text, type)}::text = ${text} then ${readAs(text, type)} end`];
  }
  if (WHOLE.includes(type)) return [readAs(sql`trim_scale(${number})::text`, type)];
  const scales = type === 'numeric' ? upTo(MOST_DECIMALS) : [Number(/,(-?\d+)\)/.exec(type)?.[1] ?? 0)];
  const rounded = scales.map((scale) => sql`round(${number}, ${scale})`);
  return [number, ...rounded.map((one) => sql`case when ${one} = ${number} then ${one} end`)];
}

function upTo(last: number): number[] {
  return Array.from({ length: last + 1 }, (_, index) => index);
}

function readAs(text: Sql, type: string): Sql {
  return sql`annals.read_as(${text}, null::${raw(type)})`;
}
