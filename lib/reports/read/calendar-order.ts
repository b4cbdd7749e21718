import type { Period } from './periods.js';
import { timesMeantBy } from './written-times.js';

/** Oldest first, if every period is a month in words or figures, such as `January 2022`, `Jan-22` or `2022-01`. */
export function inCalendarOrder(periods: readonly Period[]): Period[] | undefined {
  const dated = periods.flatMap((period) => {
    const [name, another] = period.values;
    if (!name || another !== undefined) return [];
    const start = monthStart(name);
    return start === undefined ? [] : { period, start };
  });
  if (dated.length < periods.length) return undefined;
  return dated.sort((one, other) => one.start.localeCompare(other.start)).map(({ period }) => period);
}

export function monthStart(name: string): string | undefined {
  return timesMeantBy(/^\d{4}-/.test(name) ? `${name}-01` : `1 ${name}`)[0];
}
