import { FLOATS, family, isNumber, isWhole } from '../../history/column-types.js';
import { hasZone, isMoment, type Retype } from '../../history/conversions.js';
import { encodingOf } from '../format/parquet.js';

// The SQL in this folder keeps to what Athena (Trino) and DuckDB both take, and mean alike.

/** An expression with its type, as Trino spells it. */
interface Value {
  readonly sql: string;
  readonly type: string;
}

export const STORED_TYPES = { boolean: 'boolean', int32: 'integer', int64: 'bigint', string: 'varchar' } as const;
const MOST_DECIMAL_DIGITS = 38;

/** The type that holds every value of a PostgreSQL type. */
export function storedType(postgresType: string): string {
  return STORED_TYPES[encodingOf(postgresType)];
}

/** Neither engine gives a backslash any meaning. */
export function literal(text: string | null | undefined): string {
  return `cast(${typeof text === 'string' ? `'${text.replaceAll("'", "''")}'` : 'null'} as varchar)`;
}

/**
 * A query of `found`, which is the pattern's group wherever it matches in a table of JSON lines, and of that `line`.
 * The engines share no JSON functions. A pattern with a key in it is safe: within a string, quotes are escaped.
 */
export function matchesIn(lines: string, pattern: string): string {
  return `select found, line from ${lines} cross join unnest(regexp_extract_all(line, '${pattern}', 1)) as hits (found)`;
}

/** A stored value in Athena's nearest type: times to the millisecond, and NULL for what that type lacks, such as NaN. */
export function typed(stored: string, postgresType: string): Value {
  const as = (type: string, text = stored): Value => ({ sql: `try_cast(${text} as ${type})`, type });
  if (postgresType === 'date') return as('date', `regexp_extract(${stored}, '^[0-9-]{10}$')`);
  if (isMoment(postgresType)) {
    return as('timestamp', `regexp_extract(${stored}, '^([0-9-]{10} [0-9:]{8}([.][0-9]{1,3})?)[0-9+]*$', 1)`);
  }
  if (FLOATS.includes(postgresType)) return as('double');
  const { digits, scale } = decimalOf(postgresType) ?? {};
  if (digits && scale !== undefined && scale <= digits && digits <= MOST_DECIMAL_DIGITS) {
    return as(`decimal(${digits},${scale})`);
  }
  return { sql: stored, type: storedType(postgresType) };
}

/** The text that a value has in the database after a retype, from its text before. */
export function respelt(text: string, retype: Retype): string {
  const { from, to } = retype;
  if (isMoment(from) && isMoment(to)) return respeltMoment(text, retype);
  if (from === 'real' && to === 'double precision') {
    return `case when regexp_extract(${text}, 'e[+](0[6-9]|1[0-4])$') <> '' then ${withoutExponent(text)} else ${text} end`;
  }
  const isToWhole = isWhole(to) && !isWhole(from);
  if (!isNumber(from) || !(isToWhole || family(to) === 'numeric')) return text;
  const plain = FLOATS.includes(from)
    ? `case when strpos(${text}, 'e') > 0 then ${withoutExponent(text)} else ${text} end`
    : text;
  const scale = isToWhole ? 0 : decimalOf(to)?.scale;
  if (scale === undefined || scale === decimalOf(from)?.scale || scale >= MOST_DECIMAL_DIGITS) return plain;
  // The cast rounds as PostgreSQL does. NaN and the largest numbers do not fit, and stay as they are.
  return `coalesce(cast(try_cast(${plain} as decimal(${MOST_DECIMAL_DIGITS},${scale})) as varchar), ${plain})`;
}

/** The list of a value's letters and digits other than 0, which most changes of type leave as it is. */
export function roughly(value: string): string {
  return `regexp_extract_all(lower(cast(${value} as varchar)), '[a-z1-9]')`;
}

function decimalOf(type: string): { digits: number; scale: number } | undefined {
  const found = /^numeric\((\d+),(\d+)\)$/.exec(type);
  return found ? { digits: Number(found[1]), scale: Number(found[2]) } : undefined;
}

/** Infinity stays as it is, and so does a time outside the years 1 to 9999. */
function respeltMoment(text: string, { from, to, timezone }: Retype): string {
  const gainsTime = from === 'date' && to !== 'date';
  const gainsZone = !hasZone(from) && hasZone(to);
  if (!gainsTime && !gainsZone) return text;
  const local = gainsTime ? `(${text} || ' 00:00:00')` : text;
  // The fraction is kept as text, because the engine would round it.
  const second = `cast(substr(${local}, 1, 19) as timestamp)`;
  const utc = `substr(cast(${wallClock(momentOf(second, timezone), 'UTC')} as varchar), 1, 19) || substr(${local}, 20)`;
  const moment = gainsZone ? `${timezone === 'UTC' ? local : utc} || '+00'` : local;
  return `case when regexp_extract(${text}, '^[0-9]{4}-[0-9 :.-]+$') <> '' then ${moment} else ${text} end`;
}

/** Of a time that occurs twice as clocks go back, PostgreSQL takes the later moment. Athena takes the earlier. */
function momentOf(time: string, timezone: string): string {
  const zoned = (value: string): string =>
    `cast(cast(${value} as varchar) || ${literal(` ${timezone}`)} as timestamp with time zone)`;
  const later = `(${zoned(`${time} + interval '3' hour`)} - interval '3' hour)`;
  return `(case when ${wallClock(later, timezone)} = ${time} then ${later} else ${zoned(time)} end)`;
}

/** The time that a zone's clocks show at a moment. */
export function wallClock(moment: string, timezone: string): string {
  return `cast(${moment} at time zone '${timezone.replaceAll("'", "''")}' as timestamp)`;
}

/** `-1.5e+07` as `-15000000`, by moving the point, since no number type of the engines holds every float's digits. */
function withoutExponent(text: string): string {
  const digits = `replace(replace(split_part(${text}, 'e', 1), '.', ''), '-', '')`;
  const point = `(cast(split_part(${text}, 'e', 2) as integer) + 1)`;
  return `(case when ${text} like '-%' then '-' else '' end || case
    when ${point} <= 0 then rpad('0.', 2 - ${point}, '0') || ${digits}
    when ${point} >= length(${digits}) then rpad(${digits}, ${point}, '0')
    else substr(${digits}, 1, ${point}) || '.' || substr(${digits}, ${point} + 1)
  end)`;
}
