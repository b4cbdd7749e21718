/** A hash is of a value's text, which a retype changes. These are the ways back from a value to the text that it had. */
import { type Sql, sql } from '../database/sql.js';
import type { HashedColumn } from '../ledger/erased-keys.js';
import { FLOATS, family, isNumber, isText, isWhole } from './column-types.js';
import { hasZone, isMoment, isUsersType, readAs } from './conversions.js';

const MOST_DIGITS = 20;
const MOST_DECIMALS = 10;

/** A column's type in the table, and in the query that feeds it. */
export interface ColumnTypes {
  readonly type: string;
  readonly queryType: string;
}

/** The type in which `earlierValues` gives them. A user's type may have been dropped since. */
export function earlierType(earlier: HashedColumn, now: ColumnTypes): string {
  if (earlier.type === now.type) return now.type;
  return isUsersType(earlier.type) || isText(earlier.type) ? 'text' : family(earlier.type);
}

/**
 * What a value may have been before its column was retyped. One that it cannot have been, as 1.5 cannot have been an
 * integer, is NULL: rounding would make it someone else's key. `otherZone` is the project's zone then, if it has
 * changed since.
 */
export function earlierValues(value: Sql, earlier: HashedColumn, now: ColumnTypes, otherZone?: string): Sql[] {
  const type = earlierType(earlier, now);
  // A source that gives times without a zone had them read in the other one.
  if (otherZone !== undefined && hasZone(type) && hasZone(now.type) && !hasZone(now.queryType)) {
    return [value, sql`(${value}::timestamp at time zone ${otherZone})`];
  }
  if (earlier.type === now.type && earlier.queryType === now.queryType) return [value];

  const text = sql`(${value}::text collate "default")`;
  if (isText(type)) return [text, ...textsOf(text, now.queryType)];
  if (isNumber(type)) return numbersOf(text, earlier.type, now.queryType);
  if (!isMoment(type) || hasZone(type)) return [readAs(text, type)];

  const zone = hasZone(now.type) && hasZone(now.queryType) ? earlier.zonedIn : null;
  const local = zone === null ? readAs(text, 'timestamp') : sql`(${value} at time zone ${zone})`;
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
  if (isWhole(type) && isText(queryType)) {
    return [sql`case when ${readAs(text, type)}::text = ${text} then ${readAs(text, type)} end`];
  }
  if (isWhole(type)) return [readAs(sql`trim_scale(${number})::text`, type)];
  const scales = type === 'numeric' ? upTo(MOST_DECIMALS) : [Number(/,(-?\d+)\)/.exec(type)?.[1] ?? 0)];
  const rounded = scales.map((scale) => sql`round(${number}, ${scale})`);
  return [number, ...rounded.map((one) => sql`case when ${one} = ${number} then ${one} end`)];
}

function upTo(last: number): number[] {
  return Array.from({ length: last + 1 }, (_, index) => index);
}
