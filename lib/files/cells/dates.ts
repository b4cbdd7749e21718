import type { DateOrder } from '../table/settings.js';
import { readDate, timestamp } from './iso-times.js';

/** A date, or a date and a time, as a person or a spreadsheet wrote it. */
export interface Moment {
  /** `2026-01-31`. */
  readonly date: string;
  /** `10:00:00`, or nothing for a date alone. */
  readonly time: string | undefined;
  /** The digits after the seconds. */
  readonly fraction: string;
  /** `Z`, an offset such as `+02:00`, or a zone's name. Empty if none is written. */
  readonly zone: string;
}

/** What a column's cells show of the order of day and month. The numbers are rows. */
type OrderFinding =
  | { readonly order: DateOrder | undefined }
  | { readonly inDoubt: number }
  | { readonly dayFirst: number; readonly monthFirst: number };

const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? /i;
const YEAR_LAST = /^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)/;
/** The forms whose order is never in doubt. */
const CERTAIN_FORMS = [
  /^(?<year>\d{4})([-/.])(?<month>\d\d?|[a-z]{3,9})\2(?<day>\d\d?)(?!\d)/i,
  /^(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)(?!\d)/,
  /^(?<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?<month>[a-z]{3,9})\.?,?[-/ ]?(?<year>\d{4}|\d\d)(?![\d:])/i,
  /^(?<month>[a-z]{3,9})\.?[-/ ](?<day>\d\d?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(?<year>\d{4}|\d\d)(?![\d:])/i,
];
const CLOCK =
  /^(?:(?:t|,? (?:at )?)(\d\d?):(\d\d?)(?::(\d\d?))?|t(\d\d)(\d\d)?(\d\d)?)(?:(?<=\d\d:?\d\d:?\d\d)[.,](\d+))? ?([ap]m\b)? ?(.*)$/i;
const ZONE = /^(?:|Z|[-+]\d\d(?::?\d\d){0,2}|[A-Z]{3,5}|[A-Z][A-Za-z]+(?:\/[\w+-]+)+)$/;
const LONGEST_MOMENT = 100;

export const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);

/** Nothing if `cell` is no date, or if it needs an order and has none. */
export function readMoment(cell: string, order: DateOrder | undefined): Moment | undefined {
  const text = tidy(cell);
  const { year = '', month = '', day = '', length = 0 } = splitDate(text, order) ?? {};
  const date = readDate(`${fullYear(year)}-${/\d/.test(month) ? month : monthNumber(month)}-${day}`);
  if (!date) return undefined;
  if (length === text.length) return { date, time: undefined, fraction: '', zone: '' };
  const clock = CLOCK.exec(text.slice(length));
  if (!clock) return undefined;
  const [hour = '', minute = '0', second = '0'] = clock[1] ? clock.slice(1, 4) : clock.slice(4, 7);
  const [fraction = '', half, writtenZone = ''] = clock.slice(7);
  const zone = writtenZone
    .replace(/^(?:z|utc|gmt)$/i, 'Z')
    .replace(/^([-+])(\d)(?=:|$)/, (_, sign, hours) => `${sign}0${hours}`);
  if ((half && Number(hour) > 12) || !ZONE.test(zone)) return undefined;
  const hours = half ? (Number(hour) % 12) + (half.toLowerCase() === 'pm' ? 12 : 0) : Number(hour);
  const time = timestamp(date, String(hours), minute, second)?.slice(11);
  return time === undefined ? undefined : { date, time, fraction, zone };
}

export function isDateLike(cell: string): boolean {
  return readMoment(cell, 'dmy') !== undefined || readMoment(cell, 'mdy') !== undefined;
}

/** Whether `cell` starts with a date such as `01/02/2026`, whose day and month are told apart only by their order. */
export function needsOrder(cell: string): boolean {
  return YEAR_LAST.test(tidy(cell));
}

/** One order for a whole column: dots mean day first, and a number over 12 is a day. */
export function findDateOrder(cells: readonly (string | null)[]): OrderFinding {
  let [dayFirst, monthFirst, inDoubt] = [-1, -1, -1];
  for (const [row, cell] of cells.entries()) {
    const [, first = '', separator, second = '', year = ''] = YEAR_LAST.exec(tidy(cell ?? '')) ?? [];
    if (!separator) continue;
    // 26-01-13 may as well start with its year.
    if (separator === '-' && year.length === 2) return { inDoubt: row };
    if (dayFirst < 0 && (separator === '.' || Number(first) > 12)) dayFirst = row;
    if (monthFirst < 0 && Number(second) > 12 && Number(first) <= 12) monthFirst = row;
    if (inDoubt < 0 && Number(first) !== Number(second)) inDoubt = row;
  }
  if (dayFirst >= 0 && monthFirst >= 0) return { dayFirst, monthFirst };
  if (dayFirst >= 0 || monthFirst >= 0) return { order: dayFirst >= 0 ? 'dmy' : 'mdy' };
  return inDoubt >= 0 ? { inDoubt } : { order: undefined };
}

/** `31/01/2026 08:00` as `2026-01-31 08:00`, or nothing if it is no date in that order. Other forms stay as they are. */
export function withYearFirst(cell: string, order: DateOrder): string | undefined {
  if (!needsOrder(cell)) return cell;
  const moment = readMoment(cell, order);
  return moment && tidy(cell).replace(YEAR_LAST, moment.date);
}

/** From 1, or 0 for no month. */
export function monthNumber(name: string): number {
  return name.length < 3 ? 0 : MONTHS.findIndex((month) => month.startsWith(name.toLowerCase())) + 1;
}

/** Excel takes 30 to 69 for the last century and PostgreSQL for this one, so those are no year. */
export function fullYear(digits: string): string {
  if (digits.length !== 2) return digits;
  return Number(digits) < 30 ? `20${digits}` : Number(digits) >= 70 ? `19${digits}` : '';
}

function tidy(cell: string): string {
  return cell.length > LONGEST_MOMENT ? '' : cell.replace(/\s+/g, ' ').trim().replace(WEEKDAY, '');
}

function splitDate(
  text: string,
  order: DateOrder | undefined,
): { year?: string; month?: string; day?: string; length: number } | undefined {
  const [written, first, , second, third] = YEAR_LAST.exec(text) ?? [];
  if (written !== undefined) {
    const { length } = written;
    if (order === 'ymd') return { year: first, month: second, day: third, length };
    if (order === 'mdy') return { year: third, month: first, day: second, length };
    return order || Number(first) === Number(second) ? { year: third, month: second, day: first, length } : undefined;
  }
  for (const form of CERTAIN_FORMS) {
    const match = form.exec(text);
    if (match) return { ...match.groups, length: match[0].length };
  }
  return undefined;
}
