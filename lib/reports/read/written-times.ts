import { type Sql, sql } from '../../database/sql.js';
import { findDateOrder, fullYear, MONTHS, type Moment, monthNumber, readMoment } from '../../files/cells/dates.js';
import { moveToZone, readSpacedTimestamp } from '../../files/cells/iso-times.js';

/** How a label spells its time. */
export const LABEL_TIME = 'MM/DD/YY HH24:MI:SS';

const TIME_IN_UTC = /(?<=^|, )([12]\d{3}-\d\d-\d\d \d\d:\d\d:\d\d)(\.\d+)?\+00(?=$|, )/g;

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
  const found = findDateOrder([text]);
  const orders = 'order' in found ? [found.order] : (['mdy', 'dmy'] as const);
  return [...new Set(orders.flatMap((order) => timeText(readMoment(text, order)) ?? []))];
}

/**
 * A period's id has its times in UTC, where January in Berlin starts on 31 December. This gives them on the clocks of
 * `timezone`, as `annals.local_period_name` does. Midnight in UTC stays, since such a period was cut by UTC's days.
 */
export function withLocalTimes(text: string, timezone: string): string {
  return text.replace(TIME_IN_UTC, (found, time: string, fraction = '') => {
    const local = readSpacedTimestamp(time) && moveToZone(time, 'Z', timezone);
    if (!local || found.endsWith(' 00:00:00+00')) return found;
    const offset = Date.parse(`${local}Z`) - Date.parse(`${time}Z`);
    const hours = new Date(Math.abs(offset))
      .toISOString()
      .slice(11, 19)
      .replace(/(:00)+$/, '');
    return `${local}${fraction}${offset < 0 ? '-' : '+'}${hours}`;
  });
}

/** The months that a spreadsheet saves as `Jan-22`, in lower case. */
export function monthsMeantBy(text: string): string[] {
  const [, name = '', digits = ''] = /^([a-z]{3})-(\d\d)$/.exec(normalizeText(text)) ?? [];
  const month = monthNumber(name);
  const year = fullYear(digits);
  if (month === 0 || year === '') return [];
  return [`${MONTHS[month - 1]} ${year}`, `${name} ${year}`, `${year}-${String(month).padStart(2, '0')}`];
}

function timeText(moment: Moment | undefined): string | undefined {
  if (!moment) return undefined;
  const { date, time = '00:00:00', zone } = moment;
  if (zone === '') return `${date} ${time}`;
  const inUtc = /^(?:Z$|[-+])/.test(zone) ? moveToZone(`${date} ${time}`, zone, 'UTC') : undefined;
  return inUtc && `${inUtc}+00`;
}
