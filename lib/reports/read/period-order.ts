/** The order in which people read periods: by time, whichever columns hold it, and then by name. */
import type { Cell } from '../../database/database.js';
import { monthNumber } from '../../files/cells/dates.js';
import { monthStart } from './calendar-order.js';

type Key = string | number;

/** A column whose every value is a time, or a part of one. Parts with a lower `rank` are longer, and sort first. */
interface TimePart {
  readonly rank: number;
  readonly keys: ReadonlyMap<string, Key>;
}

const RANKS = { date: 0, year: 0, quarter: 1, month: 2, period: 2, week: 3, day: 4, hour: 5 } as const;

const NUMBER = /^-?\d+(\.\d+)?$/;
const YEAR = /^(?:fy ?)?((?:19|20)\d\d)(?:[-/]\d{2,4})?$|^fy ?(\d\d)$/i;
const PART_OF_YEAR = /^([hqpmw]) ?(\d\d?)$/i;
const PART_THEN_YEAR = /^[hqpmw]?(\d\d?)[-/ ]+(?:fy ?)?(\d{4}|\d\d)$/i;
const YEAR_THEN_PART = /^(?:fy ?)?(\d{4}|\d\d)(?:[-/ ]*[hqpmw]|[-/ ])(\d\d?)$/i;

const readingOrder = new Intl.Collator('en', { numeric: true });

/**
 * Newest first. Where no column tells the time, numbers go by value and other periods by when they first appeared.
 * NULL goes last.
 */
export function newestFirst<T extends { readonly values: readonly Cell[]; readonly firstAt: string }>(
  periods: readonly T[],
  columns: readonly string[],
): T[] {
  const described = columns.map((name, index) => {
    const texts = [...new Set(periods.flatMap(({ values }) => values[index] ?? []))];
    return { index, time: timePart(name, texts), numbers: keysOf(texts, asNumber) };
  });
  const times = described.flatMap(({ index, time }) => (time ? { index, ...time } : []));
  const numbers = described.flatMap(({ index, numbers: keys }) => (keys ? { index, keys } : []));
  const leading = times.length > 0 ? times.sort((one, other) => one.rank - other.rank) : numbers;
  const keyed = periods.map((period) => ({
    period,
    keys: leading.length > 0 ? leading.map(({ index, keys }) => keyOf(period.values[index], keys)) : [period.firstAt],
  }));
  keyed.sort(
    (one, other) =>
      firstDifference(one.keys, other.keys, (left, right) => (left < right ? 1 : -1)) ||
      firstDifference(one.period.values, other.period.values, readingOrder.compare),
  );
  return keyed.map(({ period }) => period);
}

function timePart(column: string, texts: readonly string[]): TimePart | undefined {
  const named = Object.entries(RANKS).find(([word]) => new RegExp(`(^|_)${word}(_|$)`, 'i').test(column))?.[1];
  const letter = PART_OF_YEAR.exec(texts[0] ?? '')?.[1]?.toLowerCase() ?? '';
  const readings: readonly (readonly [rank: number | undefined, read: (text: string) => Key | undefined])[] = [
    [RANKS.date, (text) => (/^\d{4}-\d\d-\d\d/.test(text) ? text : undefined)],
    [named, asNumber],
    [RANKS.date, monthStart],
    [RANKS.year, (text) => YEAR.exec(text)?.slice(1).join('')],
    [RANKS.date, (text) => yearAndPart(YEAR_THEN_PART.exec(text)?.slice(1))],
    [RANKS.date, (text) => yearAndPart(PART_THEN_YEAR.exec(text)?.slice(1).reverse())],
    [RANKS.month, (text) => monthNumber(text.toLowerCase()) || undefined],
    [
      { h: 0.5, q: RANKS.quarter, w: RANKS.week }[letter] ?? RANKS.month,
      (text) => asNumber(PART_OF_YEAR.exec(text)?.[2]),
    ],
    [named === undefined && texts.every((text) => /^(0?[1-9]|1[0-2])$/.test(text)) ? 9 : undefined, asNumber],
  ];
  for (const [rank, read] of readings) {
    const keys = rank === undefined ? undefined : keysOf(texts, read);
    if (rank !== undefined && keys) return { rank, keys };
  }
  return undefined;
}

/** Undefined unless every text can be read. */
function keysOf(texts: readonly string[], read: (text: string) => Key | undefined): Map<string, Key> | undefined {
  const keys = new Map<string, Key>();
  for (const text of texts) {
    const key = read(text.trim());
    if (key === undefined) return undefined;
    keys.set(text, key);
  }
  return keys;
}

function keyOf(value: Cell | undefined, keys: ReadonlyMap<string, Key>): Key | null {
  return typeof value === 'string' ? (keys.get(value) ?? null) : null;
}

function asNumber(text = ''): number | undefined {
  return NUMBER.test(text) ? Number(text) : undefined;
}

function yearAndPart([year, part]: readonly string[] = []): number | undefined {
  return year === undefined ? undefined : Number(year) * 100 + Number(part);
}

function firstDifference<K>(
  one: readonly (K | null)[],
  other: readonly (K | null)[],
  compare: (left: K, right: K) => number,
): number {
  const index = one.findIndex((key, at) => key !== other[at]);
  if (index < 0) return 0;
  const [left = null, right = null] = [one[index], other[index]];
  return left === null || right === null ? Number(left === null) - Number(right === null) : compare(left, right);
}
