import { TemplateFault } from '../../jinja/index.js';
import { floorDivide } from './objects.js';

/** Times are counted in microseconds from 1970, as bigints. A Date serves only to find the calendar's day. */
export const SECOND = 1_000_000n;
export const DAY = 86_400n * SECOND;

export const FIELD_NAMES = ['year', 'month', 'day', 'hour', 'minute', 'second', 'microsecond'] as const;
export type Fields = Record<(typeof FIELD_NAMES)[number], number>;

const MONTHS = 'January February March April May June July August September October November December'.split(' ');
const WEEKDAYS = 'Monday Tuesday Wednesday Thursday Friday Saturday Sunday'.split(' ');
const SHORTHANDS: Readonly<Record<string, string>> = {
  F: '%Y-%m-%d',
  T: '%H:%M:%S',
  X: '%H:%M:%S',
  R: '%H:%M',
  D: '%m/%d/%y',
  x: '%m/%d/%y',
  c: '%a %b %e %H:%M:%S %Y',
};

export function toFields(wall: bigint): Fields {
  const seconds = floorDivide(wall, SECOND);
  const date = new Date(Number(seconds) * 1000);
  return {
    year: date.getUTCFullYear(),
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
    microsecond: Number(wall - seconds * SECOND),
  };
}

export function fromFields(given: Partial<Fields>): bigint {
  const fields = { year: 1900, month: 1, day: 1, hour: 0, minute: 0, second: 0, microsecond: 0, ...given };
  const date = new Date(0);
  date.setUTCFullYear(fields.year, fields.month - 1, fields.day);
  date.setUTCHours(fields.hour, fields.minute, fields.second);
  const wall =
    BigInt(date.getTime() || 0) * 1000n + BigInt(Number.isFinite(fields.microsecond) ? fields.microsecond : 0);
  const found = toFields(wall);
  const wrong = FIELD_NAMES.findLast((name) => found[name] !== fields[name]);
  if (wrong) throw new TemplateFault(`${fields[wrong]} is out of range for the ${wrong}.`);
  return wall;
}

/** Python has the years 1 to 9999. */
export function inRange(wall: bigint): bigint {
  const { year } = toFields(wall);
  if (year >= 1 && year <= 9999) return wall;
  throw new TemplateFault('The date is out of range.');
}

/** Monday is 0. */
export function weekday(wall: bigint): number {
  return (((Number(floorDivide(wall, DAY)) + 3) % 7) + 7) % 7;
}

export function isoWeek(wall: bigint): { year: number; week: number } {
  const thursday = wall + BigInt(3 - weekday(wall)) * DAY;
  return { year: toFields(thursday).year, week: Math.ceil(dayOfYear(thursday) / 7) };
}

export function dayOfYear(wall: bigint): number {
  return Number((wall - fromFields({ year: toFields(wall).year })) / DAY) + 1;
}

export function pad(number: number, width = 2): string {
  return `${number}`.padStart(width, '0');
}

export function formatOffset(offset: bigint, separator: string): string {
  const seconds = Math.abs(Number(offset / SECOND));
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, ...(seconds % 60 ? [seconds % 60] : [])];
  return (offset < 0n ? '-' : '+') + parts.map((part) => pad(part)).join(separator);
}

export function parseOffset(text: string): bigint {
  const [hours = 0, minutes = 0, seconds = 0] = (text.match(/\d\d/g) ?? []).map(Number);
  return BigInt((text.startsWith('-') ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds)) * SECOND;
}

function expand(format: string): string {
  return format.replace(/%(.)/g, (whole, code: string) => SHORTHANDS[code] ?? whole);
}

export function strftime(format: string, wall: bigint, zone?: { offset: bigint; abbreviation: string }): string {
  const { year, month, day, hour, minute, second, microsecond } = toFields(wall);
  const [monthName = '', dayName = ''] = [MONTHS[month - 1], WEEKDAYS[weekday(wall)]];
  const week = (dayInWeek: number): string => pad(Math.floor((dayOfYear(wall) + 6 - dayInWeek) / 7));
  const codes: Record<string, string> = {
    Y: `${year}`,
    y: pad(year % 100),
    m: pad(month),
    d: pad(day),
    e: `${day}`.padStart(2),
    H: pad(hour),
    I: pad(hour % 12 || 12),
    M: pad(minute),
    S: pad(second),
    f: pad(microsecond, 6),
    p: hour < 12 ? 'AM' : 'PM',
    B: monthName,
    b: monthName.slice(0, 3),
    A: dayName,
    a: dayName.slice(0, 3),
    j: pad(dayOfYear(wall), 3),
    u: `${weekday(wall) + 1}`,
    w: `${(weekday(wall) + 1) % 7}`,
    U: week((weekday(wall) + 1) % 7),
    W: week(weekday(wall)),
    G: `${isoWeek(wall).year}`,
    V: pad(isoWeek(wall).week),
    s: `${floorDivide(wall - (zone?.offset ?? 0n), SECOND)}`,
    z: zone ? formatOffset(zone.offset, '') : '',
    Z: zone?.abbreviation ?? '',
    '%': '%',
  };
  return expand(format).replace(/%(-?)(.)/g, (whole, unpadded: string, code: string) => {
    const text = codes[code] ?? whole;
    return unpadded ? text.replace(/^[0 ]+(?=\d)/, '') : text;
  });
}

const shortNames = (names: readonly string[]): string => names.map((name) => name.slice(0, 3)).join('|');
const PATTERNS: Readonly<Record<string, string>> = {
  Y: '\\d{4}',
  y: '\\d\\d',
  m: '1[0-2]|0?[1-9]',
  d: '3[01]|[12]\\d|0?[1-9]',
  H: '2[0-3]|[01]?\\d',
  I: '1[0-2]|0?[1-9]',
  M: '[0-5]?\\d',
  S: '[0-5]?\\d',
  f: '\\d{1,6}',
  j: '\\d{1,3}',
  p: 'am|pm',
  B: MONTHS.join('|'),
  b: shortNames(MONTHS),
  A: WEEKDAYS.join('|'),
  a: shortNames(WEEKDAYS),
  z: 'Z|[+-]\\d\\d:?\\d\\d',
  Z: 'UTC|GMT',
};

export function strptime(text: string, format: string): { wall: bigint; offset: bigint | undefined } {
  const seen = new Set<string>();
  const pattern = expand(format).replace(/%(.)|\s+|[^\w\s]/g, (whole, code: string | undefined) => {
    if (code === undefined || code === '%') return whole.trim() ? `\\${whole[0]}` : '\\s+';
    if (!PATTERNS[code]) throw new TemplateFault(`strptime does not support %${code}.`);
    if (seen.has(code)) throw new TemplateFault(`The format '${format}' has %${code} twice.`);
    seen.add(code);
    return `(?<${code}>${PATTERNS[code]})`;
  });
  const match = new RegExp(`^${pattern}$`, 'i').exec(text);
  if (!match) throw new TemplateFault(`The time '${text}' does not match the format '${format}'.`);
  const { Y, y, m, d, H, I, M, S, f, j, p, B, b, z } = match.groups ?? {};
  const monthName = (B ?? b)?.toLowerCase();
  const wall = fromFields({
    year: y ? Number(y) + (Number(y) < 69 ? 2000 : 1900) : Number(Y ?? 1900),
    month: monthName ? MONTHS.findIndex((name) => name.toLowerCase().startsWith(monthName)) + 1 : Number(m ?? 1),
    day: Number(d ?? 1),
    hour: I ? (Number(I) % 12) + (p?.toLowerCase() === 'pm' ? 12 : 0) : Number(H ?? 0),
    minute: Number(M ?? 0),
    second: Number(S ?? 0),
    microsecond: Number((f ?? '').padEnd(6, '0')),
  });
  return { wall: wall + BigInt(Number(j ?? 1) - 1) * DAY, offset: z === undefined ? undefined : parseOffset(z) };
}
