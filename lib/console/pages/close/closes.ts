/** Gathers the periods of all reports that are closed together. */
import type { Cell } from '../../../database/database.js';
import { monthStart } from '../../../reports/read/calendar-order.js';
import { newestFirst } from '../../../reports/read/period-order.js';
import { localValues } from '../../../reports/read/periods.js';
import { configOf } from '../../../reports/report-table.js';
import { periodTitle } from '../../frame/format.js';
import type { ReportStandings, Standing } from '../reports/standings.js';

export interface Close {
  /** A month as `2026-01`, or else the values that its periods share. */
  readonly values: readonly Cell[];
  readonly title: string;
  readonly firstAt: string;
  readonly periods: Standing[];
}

const DAY_MS = 86_400_000;
const monthNames = new Intl.DateTimeFormat('en-GB', { month: 'long', year: 'numeric', timeZone: 'UTC' });

/** Months come first, however each report spells them. All are newest first. */
export function closesOf(reports: readonly ReportStandings[], timezone: string): Close[] {
  const closes = new Map<string, Close>();
  const kinds = new Map<number, { columns: readonly string[]; closes: Close[] }>();
  for (const { report, periods } of reports) {
    const months = monthsOf(periods.map(({ values }) => localValues(values, timezone)));
    for (const [index, period] of periods.entries()) {
      const month = months?.[index];
      const values = month ? [month] : period.values;
      let close = closes.get(JSON.stringify(values));
      if (!close) {
        const title = month ? monthNames.format(new Date(`${month}-01`)) : titleOf(values, timezone);
        close = { values, title, firstAt: period.firstAt, periods: [] };
        closes.set(JSON.stringify(values), close);
        // Only periods of one shape can be put in order.
        const shape = month ? -1 : values.length;
        const kind = kinds.get(shape) ?? { columns: month ? ['month'] : configOf(report.last).period, closes: [] };
        kinds.set(shape, kind);
        kind.closes.push(close);
      }
      close.periods.push(period);
    }
  }
  return [...kinds].sort(([one], [other]) => one - other).flatMap(([, kind]) => newestFirst(kind.closes, kind.columns));
}

function titleOf(values: readonly Cell[], timezone: string): string {
  return values.length === 0 ? 'Reports without periods' : periodTitle(values, timezone);
}

/** The month of each period, by the first column that has nothing but months and NULLs. */
function monthsOf(periods: readonly (readonly Cell[])[]): (string | null | undefined)[] | undefined {
  for (const index of periods[0]?.keys() ?? []) {
    for (const read of [monthByName, monthByFirstDay, monthByLastDay]) {
      const monthOf = ({ [index]: text = null }: readonly Cell[]): string | null | undefined =>
        text === null ? null : read(text);
      if (periods.every((period) => monthOf(period) !== undefined)) return periods.map(monthOf);
    }
  }
  return undefined;
}

function monthByName(text: string): string | undefined {
  return /^\d{4}-\d\d-/.test(text) ? undefined : monthStart(text)?.slice(0, 7);
}

function monthByFirstDay(text: string): string | undefined {
  return /^(\d{4}-(?:0[1-9]|1[0-2]))-01(?: 00:00:00[-+][\d:]+)?$/.exec(text)?.[1];
}

function monthByLastDay(text: string): string | undefined {
  const isLast = /^\d{4}-\d\d-\d\d$/.test(text) && new Date(Date.parse(text) + DAY_MS).getUTCDate() === 1;
  return isLast ? text.slice(0, 7) : undefined;
}
