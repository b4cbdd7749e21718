import { cronOf, FIELDS, type Field, WEEKDAYS } from '../../aws/cron.js';
import { CRON, ONCE, RATE } from '../../aws/schedule.js';

const NICKNAMES = new Map([
  ['hourly', '0 * * * *'],
  ['daily', '0 0 * * *'],
  ['midnight', '0 0 * * *'],
  ['weekly', '0 0 * * 0'],
  ['monthly', '0 0 1 * *'],
  ['yearly', '0 0 1 1 *'],
  ['annually', '0 0 1 1 *'],
]);

const SPELLINGS = 'Write cron(0 2 * * ? *), rate(6 hours) or at(2030-01-31T02:00:00).';

/** Why EventBridge Scheduler would refuse a schedule or never fire it, with the right spelling. */
export function scheduleFault(schedule: string, timezone: string): string | undefined {
  if (RATE.test(schedule)) return undefined;
  const [, once] = ONCE.exec(schedule) ?? [];
  if (once) return isOnCalendar(once) ? undefined : 'names a time that is not on the calendar.';
  if (/^rate\b/i.test(schedule))
    return 'is not a rate. Write a whole number and minutes, hours or days: rate(6 hours).';

  const inside = CRON.exec(schedule.toLowerCase())?.[1] ?? NICKNAMES.get(schedule.replace(/^@/, '')) ?? schedule;
  const fields = inside.toUpperCase().trim().split(/\s+/);
  if (fields.length === 5) return unixFault(fields);
  if (fields.length !== 6) return `is not a schedule. ${SPELLINGS}`;

  const corrected = withOneDayField(fields);
  const fault = corrected ? fieldFault(corrected) : 'sets both the day of the month and of the week. One must be "?".';
  if (fault || !corrected) return fault;
  const canonical = `cron(${corrected.join(' ')})`;
  if (!CRON.test(schedule) || canonical !== schedule.replace(/\(.*/, (rest) => rest.toUpperCase())) {
    return `is not as EventBridge spells it (exactly one of the two day fields is "?"). Write ${canonical}.`;
  }
  const everFires = cronOf(corrected.join(' '), timezone).nextRun(new Date(0)) !== null;
  return everFires ? undefined : 'names no day that is on the calendar, so it would never fire.';
}

function unixFault(unix: readonly string[]): string {
  const [minute = '', hour = '', day = '', month = '', weekday = ''] = unix;
  // With a question mark it is EventBridge's spelling less the year, and its weekdays are already EventBridge's.
  const isUnix = !unix.includes('?');
  const corrected = withOneDayField([minute, hour, day, month, isUnix ? namedWeekdays(weekday) : weekday, '*']);
  const what = isUnix ? 'is a Unix cron line, and EventBridge has six fields, with 1 for Sunday' : 'lacks the year';
  if (!corrected) return `${what}. It cannot set both the day of the month and of the week: make two jobs.`;
  return fieldFault(corrected) ? `is not a schedule. ${SPELLINGS}` : `${what}. Write cron(${corrected.join(' ')}).`;
}

/** Unix counts from 0 for Sunday, and has 7 for it too. Names mean the same everywhere. */
function namedWeekdays(field: string): string {
  const parts = field.split(',').map((part) => {
    const [, from, to, step] = /^(?:\*|([0-7])(?:-([0-7]))?)(?:\/([1-7]))?$/.exec(part) ?? [];
    if (!from && !step) return part;
    const [first, last] = [Number(from ?? 0), Number(to ?? (step ? 6 : from))];
    if (!step && first < last && last < 7) return `${WEEKDAYS[first]}-${WEEKDAYS[last]}`;
    const days = [0, 1, 2, 3, 4, 5, 6, 7].filter(
      (n) => n >= first && n <= last && (n - first) % Number(step ?? 1) === 0,
    );
    return [...new Set(days.map((n) => WEEKDAYS[n % 7]))].join(',');
  });
  return parts.join(',');
}

function withOneDayField(fields: readonly string[]): string[] | undefined {
  const [day, weekday] = [fields[2], fields[4]];
  if (weekday === '?') return fields.with(2, day === '?' ? '*' : (day ?? ''));
  if (day === '?') return [...fields];
  if (weekday === '*') return fields.with(4, '?');
  return day === '*' ? fields.with(2, '?') : undefined;
}

function fieldFault(fields: readonly string[]): string | undefined {
  const index = FIELDS.findIndex((field, position) => !fits(fields[position] ?? '', field));
  const field = FIELDS[index];
  if (!field) return undefined;
  const words = field.words ? ` or ${field.words[0]} to ${field.words.at(-1)}` : '';
  return `has "${fields[index]}" as its ${field.name}, which takes ${field.least} to ${field.most}${words}.`;
}

function fits(text: string, { least, most, words, special, noSteps }: Field): boolean {
  const isValue = (value: string): boolean =>
    /^\d+$/.test(value) ? Number(value) >= least && Number(value) <= most : Boolean(words?.includes(value));
  const specialMatch = special?.exec(text);
  if (specialMatch && (specialMatch[1] === undefined || isValue(specialMatch[1]))) return true;
  return text.split(',').every((part) => {
    const match = /^(?:\*|(\w+)(?:-(\w+))?)(?:\/([1-9]\d*))?$/.exec(part);
    if (!match) return false;
    const [, from, to, step] = match;
    const stepFits = step === undefined || (!noSteps && Number(step) <= most);
    return stepFits && [from, to].every((value) => value === undefined || isValue(value));
  });
}

function isOnCalendar(time: string): boolean {
  return new Date(`${time}Z`).toJSON()?.startsWith(time) ?? false;
}
