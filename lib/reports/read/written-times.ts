import { type Sql, sql } from '../../database/sql.js';

/** How a label spells its time. */
export const LABEL_TIME = 'MM/DD/YY HH24:MI:SS';

const YEAR_FIRST = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(.*)$/;
const YEAR_LAST = /^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(.*)$/;
const TIME_OF_DAY = /^(?:(?:t|,? )(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d(?::?\d\d)?)?)?$/;

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const NAMED_MONTH = /^(?:(\d\d?)\.?[ -]([a-z]{3,9})\.?|([a-z]{3,9})\.? (\d\d?),?)[ -](\d{4}|\d\d)/;

/** Text without the differences that editors and spreadsheets bring: letter case, kinds of space, Unicode forms. */
export function normalizeText(text: string): string {
  return text.normalize('NFC').replace(/\s+/g, ' ').trim().toLowerCase();
}

/** A moment to the second, in the two spellings of {@link timesMeantBy}: on the clocks of `timezone`, and in UTC. */
export function timeTexts(moment: Sql, timezone: string): Sql[] {
  return [
    sql`to_char(${moment} at time zone ${timezone}, 'YYYY-MM-DD HH24:MI:SS')`,
    sql`to_char(${moment} at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS"+00"')`,
  ];
}

/**
 * What a person may mean by a time, to the second: `02/10/22 08:00` is in February or in October. One that names
 * its zone comes back in UTC, ending in `+00`. Text that is no time gives none.
 */
export function timesMeantBy(text: string): string[] {
  const normalized = withMonthNumber(normalizeText(text));
  const iso = YEAR_FIRST.exec(normalized);
  const [, first = '', second = '', third = '', rest = ''] = iso ?? YEAR_LAST.exec(normalized) ?? [];
  const clock = TIME_OF_DAY.exec(rest);
  if (!first || !clock) return [];
  const [, hour = '0', minute = '00', seconds = '00', half, zone] = clock;
  if (half && Number(hour) > 12) return [];
  const hours = half ? (Number(hour) % 12) + (half === 'pm' ? 12 : 0) : Number(hour);
  const time = `${twoDigits(hours)}:${minute}:${seconds}`;
  const year = fullYear(third);
  const days = iso ? [day(first, second, third)] : [day(year, first, second), day(year, second, first)];
  return [...new Set(days)].flatMap((date) => (zone ? inUtc(`${date}T${time}`, zone) : `${date} ${time}`));
}

/** The months that a spreadsheet saves as `Jan-22`, in lower case. */
export function monthsMeantBy(text: string): string[] {
  const [, name = '', digits = ''] = /^([a-z]{3})-(\d\d)$/.exec(normalizeText(text)) ?? [];
  const month = monthNumber(name);
  const year = fullYear(digits);
  return month === 0 ? [] : [`${MONTHS[month - 1]} ${year}`, `${name} ${year}`, `${year}-${twoDigits(month)}`];
}

/** `10 Feb 2022` and `February 10, 2022` become `2022-02-10`. */
function withMonthNumber(normalized: string): string {
  const [date, dayFirst, nameSecond, nameFirst, daySecond, year = ''] = NAMED_MONTH.exec(normalized) ?? [];
  const month = monthNumber(nameSecond ?? nameFirst ?? '');
  if (!date || month === 0) return normalized;
  return day(fullYear(year), String(month), dayFirst ?? daySecond ?? '') + normalized.slice(date.length);
}

/** From 1, or 0 for no month. */
function monthNumber(name: string): number {
  return name === '' ? 0 : MONTHS.findIndex((month) => month.startsWith(name)) + 1;
}

function fullYear(digits: string): string {
  return digits.length === 2 ? `${Number(digits) < 70 ? 20 : 19}${digits}` : digits;
}

function day(year: string, month: string, dayOfMonth: string): string {
  return `${year}-${twoDigits(month)}-${twoDigits(dayOfMonth)}`;
}

function twoDigits(value: string | number): string {
  return String(value).padStart(2, '0');
}

function inUtc(local: string, zone: string): string[] {
  const offset = /\d/.test(zone) ? `${zone.slice(0, 3)}:${zone.slice(3).replace(':', '') || '00'}` : 'Z';
  const moment = new Date(local + offset);
  // Date would roll 30 February over into March.
  if (Number.isNaN(moment.getTime()) || !new Date(`${local}Z`).toISOString().startsWith(local)) return [];
  return [`${moment.toISOString().slice(0, 19).replace('T', ' ')}+00`];
}
