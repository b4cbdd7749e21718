import { anyOf, join, raw, type Sql, sql } from '../../database/sql.js';
import type { ValueTests } from '../../project/contract.js';
import { translatePattern } from '../pattern.js';
import { isDecimal } from '../ranges.js';
import { accepts, FLOATS, hasZone, INTEGERS, logicalTypeOf, plainName } from '../types.js';
import type { ResolvedType } from './columns.js';
import { SODA_FORMATS } from './soda-formats.js';

/** An expression and its type: a column, or a part of one. */
export interface Value {
  readonly sql: Sql;
  readonly type: ResolvedType;
}

/** Thrown while a rule is compiled. The rule ends as an error with this message. */
export class CannotRun extends Error {}

const ENDS_IN_ZONE = /\d:\d\d(:[\d.]+)?\s*(z|utc|[-+]\d\d?(:?\d\d)?)$/i;

export function textOf({ sql: value, type }: Value): Sql {
  // The cast would add a mask to a host's address.
  return plainName(type) === 'inet' ? sql`abbrev(${value})` : sql`${value}::text`;
}

/** A float goes through its text, so that a `real` 0.1 is not above 0.1. */
export function numberOf({ sql: value, type }: Value): Sql {
  if (!accepts('number', type)) throw new CannotRun(`It needs a number, and the column is ${type.base}.`);
  return FLOATS.includes(plainName(type)) ? sql`${value}::text::numeric` : value;
}

export function instantOf({ sql: value, type }: Value, zone = 'UTC'): Sql {
  if (!accepts('date', type) && !accepts('timestamp', type)) {
    throw new CannotRun(`It needs a date or a timestamp, and the column is ${type.base}.`);
  }
  return hasZone(plainName(type)) ? value : sql`(${value}::timestamp at time zone ${zone})`;
}

/** In a form that can be grouped. */
export function comparable({ sql: value, type }: Value): Sql {
  if (/^json(\[\])?$/.test(type.base)) return sql`to_jsonb(${value})`;
  return (type.kind === 'plain' && logicalTypeOf(type) === undefined) || type.base === 'xml'
    ? sql`${value}::text`
    : value;
}

/** True when `value operator bound` holds. NaN is beyond every bound. */
export function isBeyond(value: Value, operator: '<' | '<=' | '>' | '>=', bound: string, zone = 'UTC'): Sql {
  const name = plainName(value.type);
  const is = raw(operator);
  if (accepts('time', value.type)) return sql`${value.sql} ${is} ${bound}::${raw(name)}`;
  if (accepts('date', value.type) || accepts('timestamp', value.type)) {
    const moment = ENDS_IN_ZONE.test(bound)
      ? sql`${bound}::timestamptz`
      : sql`(${bound}::timestamp at time zone ${zone})`;
    return sql`${instantOf(value, zone)} ${is} ${moment}`;
  }
  return anyOf([
    sql`${numberOf(value)} ${is} ${bound}::numeric`,
    !INTEGERS.includes(name) && sql`${value.sql} = 'NaN'`,
  ]);
}

export function matches(value: Value, pattern: string, isNative = false): Sql {
  const translated = isNative ? { regex: pattern } : translatePattern(pattern);
  if ('problem' in translated) throw new CannotRun(`Its pattern cannot be used. ${translated.problem}`);
  return sql`${textOf(value)} ~ ${translated.regex}`;
}

function hasFormat(value: Value, format: string): Sql {
  return matches(value, SODA_FORMATS.get(format)?.pattern ?? '', true);
}

/** A text in a valid format of numbers as that number, or as null if it does not fit. Any other value as it is. */
export function inValidFormat(value: Value, { validFormat = '' }: ValueTests): Value {
  const marks = SODA_FORMATS.get(validFormat)?.decimalMarks;
  if (marks === undefined || accepts('number', value.type)) return value;
  const digits = sql`replace(regexp_replace(${textOf(value)}, ${`[^-0-9${marks}]`}, '', 'g'), ',', '.')`;
  return {
    sql: sql`(case when ${hasFormat(value, validFormat)} then ${digits}::numeric end)`,
    type: { base: 'numeric', kind: 'plain' },
  };
}

export function isMissing(value: Value, tests: ValueTests): Sql {
  const { missingValues, missingPattern, missingFormat, nativePatterns } = tests;
  return anyOf([
    isNull(value),
    missingValues && isAmong(value, missingValues),
    missingPattern !== undefined && matches(value, missingPattern, nativePatterns),
    missingFormat !== undefined && hasFormat(value, missingFormat),
  ]);
}

/** Unlike `is null`, false for a composite value whose fields are all null. */
export function isNull(value: Value): Sql {
  return value.type.kind === 'composite' ? sql`num_nulls(${value.sql}) = 1` : sql`${value.sql} is null`;
}

export function isInvalid(value: Value, tests: ValueTests): Sql {
  const { validValues, validPattern, invalidValues, invalidPattern, nativePatterns } = tests;
  const { validMin, validMax, validMinLength, validMaxLength, validFormat, invalidFormat } = tests;
  const breaks = anyOf([
    validValues && sql`not ${isAmong(value, validValues)}`,
    validPattern !== undefined && sql`not ${matches(value, validPattern, nativePatterns)}`,
    invalidValues && isAmong(value, invalidValues),
    invalidPattern !== undefined && matches(value, invalidPattern, nativePatterns),
    validFormat !== undefined && sql`not ${hasFormat(value, validFormat)}`,
    invalidFormat !== undefined && hasFormat(value, invalidFormat),
    validMin !== undefined && isBeyond(inValidFormat(value, tests), '<', validMin),
    validMax !== undefined && isBeyond(inValidFormat(value, tests), '>', validMax),
    validMinLength !== undefined && sql`char_length(${textOf(value)}) < ${validMinLength}::numeric`,
    validMaxLength !== undefined && sql`char_length(${textOf(value)}) > ${validMaxLength}::numeric`,
  ]);
  return anyOf([sql`(not ${isMissing(value, tests)} and ${breaks})`, tests.includesNull && isNull(value)]);
}

/** Items that the type cannot hold, such as "N/A" for a number, match nothing. */
function isAmong(value: Value, items: readonly string[]): Sql {
  const among = (left: Sql, kept: readonly string[], type: string): Sql =>
    sql`${left} = any(array[${join(kept.map((item) => sql`${item}`))}]::${raw(type)}[])`;
  const name = plainName(value.type);
  if (accepts('number', value.type)) {
    const numbers = items.filter((item) => isDecimal(item) || /^(NaN|-?Infinity)$/.test(item));
    return among(numberOf(value), numbers, 'numeric');
  }
  if (name === 'date' || name.startsWith('time')) {
    const times = items.filter((item) => /^(\d+[-:]\d|-?infinity$)/.test(item));
    return among(value.sql, times, name);
  }
  const isCaseless = name === 'uuid' || name === 'boolean' || name === 'citext';
  if (!isCaseless) return among(textOf(value), items, 'text');
  const lowered = items.map((item) => item.toLowerCase());
  return among(sql`lower(${textOf(value)})`, lowered, 'text');
}
