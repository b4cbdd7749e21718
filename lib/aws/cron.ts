import { Cron } from 'croner';

const MONTHS = ['JAN', 'FEB', 'MAR', 'APR', 'MAY', 'JUN', 'JUL', 'AUG', 'SEP', 'OCT', 'NOV', 'DEC'];
export const WEEKDAYS = ['SUN', 'MON', 'TUE', 'WED', 'THU', 'FRI', 'SAT'];

export interface Field {
  readonly name: string;
  readonly least: number;
  readonly most: number;
  readonly words?: readonly string[];
  /** Spellings that stand alone. The group, if any, is a value of the field. */
  readonly special?: RegExp;
  readonly noSteps?: true;
}

export const FIELDS: readonly Field[] = [
  { name: 'minute', least: 0, most: 59 },
  { name: 'hour', least: 0, most: 23 },
  { name: 'day of the month', least: 1, most: 31, special: /^(?:\?|LW?|(\d+)W)$/ },
  { name: 'month', least: 1, most: 12, words: MONTHS },
  {
    name: 'day of the week',
    least: 1,
    most: 7,
    words: WEEKDAYS,
    special: /^(?:\?|L|(\w+?)(?:L|#[1-5]))$/,
    noSteps: true,
  },
  { name: 'year', least: 1970, most: 2199 },
];

/** EventBridge's six fields, which croner would read as starting with seconds. */
export function cronOf(expression: string, timezone: string): Cron {
  const written = expression.toUpperCase().replace('?', '*').split(' ');
  const fields = FIELDS.map((field, index) => unwrapped(written[index] ?? '', field));
  return new Cron(`0 ${fields.join(' ')}`, { timezone, alternativeWeekdays: true, sloppyRanges: true });
}

/** Lists the values of a range that wraps around, such as the hours 20-2, which croner refuses. */
function unwrapped(text: string, { least, most, words = [] }: Field): string {
  const numberOf = (value: string): number => (words.includes(value) ? least + words.indexOf(value) : Number(value));
  return text.replace(/(\w+)-(\w+)(?:\/(\d+))?/g, (range, from: string, to: string, step = '1') => {
    const [first, last, size] = [numberOf(from), numberOf(to), most - least + 1];
    if (first <= last) return range;
    const length = Math.floor((last + size - first) / Number(step)) + 1;
    return Array.from({ length }, (_, index) => least + ((first - least + index * Number(step)) % size)).join(',');
  });
}
