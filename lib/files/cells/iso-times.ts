const DATE = /^(\d{4})-(\d\d?)-(\d\d?)$/;
const SPACED = /^(\S+)\s+(\d\d?):(\d\d?):(\d\d?)$/;
const ISO = /^(\d{4})-?(\d\d)-?(\d\d)T(\d\d)(?::?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?)?(Z|[-+]\d\d(?::?\d\d)?)?$/;
const DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

/** What needs neither rewriting nor a calendar, as most cells do not: any day but 29 February. */
const PLAIN_DATE =
  /^[1-9]\d{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)$/;
const PLAIN_TIMESTAMP = new RegExp(`${PLAIN_DATE.source.slice(0, -1)} (?:[01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d$`);
/** The same with a fraction or an offset, which PostgreSQL reads as written. */
export const ZONED_TIMESTAMP = new RegExp(
  `${PLAIN_TIMESTAMP.source.slice(0, -1).replace(' ', '[ T]')}(?:\\.\\d{1,9})?(?:Z|[-+](?:0\\d|1[0-4])(?::[0-5]\\d)?)?$`,
);

const zoneFormats = new Map<string, Intl.DateTimeFormat>();

/** `2026-01-31`, if it is a day of the calendar. */
export function readDate(cell: string): string | undefined {
  if (PLAIN_DATE.test(cell)) return cell;
  const [, year, month = '', day = ''] = DATE.exec(cell.trim()) ?? [];
  const y = Number(year);
  const leap = Number(month) === 2 && y % 4 === 0 && (y % 100 !== 0 || y % 400 === 0);
  const days = (DAYS[Number(month) - 1] ?? 0) + Number(leap);
  if (!(y > 0 && Number(day) > 0 && Number(day) <= days)) return undefined;
  return `${year}-${twoDigits(month)}-${twoDigits(day)}`;
}

/** `2026-01-31 10:00:00`, without a fraction or an offset. */
export function readSpacedTimestamp(cell: string): string | undefined {
  if (PLAIN_TIMESTAMP.test(cell)) return cell;
  const [, date = '', hour = '', minute = '', second = ''] = SPACED.exec(cell.trim()) ?? [];
  return timestamp(date, hour, minute, second);
}

/** ISO 8601 with a `T`. A time with an offset becomes the wall-clock time of `timezone`. */
export function readIsoTimestamp(cell: string, timezone: string): string | undefined {
  const match = ISO.exec(cell.trim());
  if (!match) return undefined;
  const [, year, month, day, hour = '', minute = '00', second = '00', fraction, offset] = match;
  const written = timestamp(`${year}-${month}-${day}`, hour, minute, second);
  const local = written && offset ? moveToZone(written, offset, timezone) : written;
  return local && fraction ? `${local}.${fraction.slice(0, 6)}` : local;
}

export function timestamp(date: string, hour: string, minute: string, second: string): string | undefined {
  const day = readDate(date);
  if (!day || Number(hour) > 23 || Number(minute) > 59 || Number(second) > 59) return undefined;
  return `${day} ${twoDigits(hour)}:${twoDigits(minute)}:${twoDigits(second)}`;
}

/** Only whole seconds go through the calendar, where they are exact; the fraction stays text. */
export function moveToZone(written: string, offset: string, timezone: string): string | undefined {
  if (Math.abs(offsetSeconds(offset)) >= 86_400) return undefined;
  const instant = Date.parse(`${written.replace(' ', 'T')}Z`) - offsetSeconds(offset) * 1000;
  const moved = new Date(instant + offsetSeconds(zoneOffset(timezone, instant)) * 1000).toISOString();
  return moved.replace(/^\+0*/, '').slice(0, -5).replace('T', ' ');
}

function zoneOffset(timeZone: string, instant: number): string {
  if (timeZone === 'UTC') return 'Z';
  const format = zoneFormats.get(timeZone) ?? new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  zoneFormats.set(timeZone, format);
  return format.format(instant).split('GMT')[1] ?? 'Z';
}

function offsetSeconds(offset: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = (offset.match(/\d\d/g) ?? []).map(Number);
  return (hours * 3600 + minutes * 60 + seconds) * (/^[-−]/.test(offset) ? -1 : 1);
}

function twoDigits(digits: string): string {
  return digits.padStart(2, '0');
}
