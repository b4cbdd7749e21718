import { UsageError } from '../../errors.js';
import type { TableRecord } from '../../ledger/batches.js';
import { inCalendarOrder } from '../read/calendar-order.js';
import { type Period, periodName, pickPeriod } from '../read/periods.js';
import { periodColumns, timezoneOf } from '../report-table.js';

interface Choice {
  readonly periods: readonly Period[];
  /** It goes by what was written, so that a script finds one layout however many periods there are. */
  readonly isSeveral: boolean;
}

/** Each name is a period or a range, `FIRST..LAST`. No name stands for all periods. */
export function choosePeriods(report: TableRecord, known: readonly Period[], names: readonly string[]): Choice {
  if (names.length === 0 && (periodColumns(report.last).length === 0 || known.length === 0))
    return { periods: [pickPeriod(report, known, '')], isSeveral: false };
  const ordered = inCalendarOrder(known) ?? known;
  const isRange = (name: string): boolean =>
    /^[^.].*\.\..+$/.test(name) &&
    !known.some(({ id, values }) => id === name || periodName(values, timezoneOf(report)) === name);
  const chosen = new Set(
    names.flatMap((name) => {
      if (!isRange(name)) return pickPeriod(report, ordered, name);
      const ends = [name.slice(0, name.indexOf('..')), name.slice(name.indexOf('..') + 2)];
      const [first = 0, last = 0] = ends.map((end) => ordered.indexOf(pickPeriod(report, ordered, end.trim())));
      if (first <= last) return ordered.slice(first, last + 1);
      throw new UsageError(
        'unknown_period',
        `"${name}" holds no period, since ${report.name} lists ${ends[1]} before ${ends[0]}. Swap them, or name each period.`,
      );
    }),
  );
  return {
    periods: ordered.filter((period) => names.length === 0 || chosen.has(period)),
    isSeveral: names.length !== 1 || names.some(isRange),
  };
}
