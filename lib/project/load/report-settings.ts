/** The shapes of a report's `materiality`, `figures` and `grants` in annals.yml. */
import { z } from 'zod';
import type { Threshold } from '../manifest.js';
import { hasOnlyKeys, withFormShown, word, words } from './schemas.js';

const AMOUNT = /^\d{1,40}(?:\.\d{1,40})?$/;
const PERCENT = /^(\d{1,3})(?:\.(\d{1,40}))?\s?%$/;
const FRACTION = /^0(?:\.\d{1,40})?$/;
const MOST_EXACT_DIGITS = 15;

type Limits = Omit<Threshold, 'column'>;

/** The reader of YAML gives `100.0` and long integers as `{ $number }`. */
function unwrapNumbers(given: unknown): unknown {
  if (typeof given !== 'object' || given === null || Array.isArray(given)) return given;
  if ('$number' in given) return /^\d+$/.test(`${given.$number}`) ? given.$number : Number(given.$number);
  return Object.fromEntries(Object.entries(given).map(([key, value]) => [key, unwrapNumbers(value)]));
}

/** YAML reads a number as a float, whose shortest text is what was written only up to 15 digits. */
const written = z
  .union([z.number(), z.string()])
  .refine(
    (given) => typeof given === 'string' || Number(given.toPrecision(MOST_EXACT_DIGITS)) === given,
    'has more digits than a number in YAML keeps: put it in quotes',
  )
  .transform((given) =>
    typeof given === 'string'
      ? given.trim()
      : given.toLocaleString('en', { useGrouping: false, maximumSignificantDigits: MOST_EXACT_DIGITS }),
  );

const amount = written.refine((text) => AMOUNT.test(text), 'must be an amount such as 1000.50, without separators');

const share = written
  .refine((text) => PERCENT.test(text) || FRACTION.test(text), 'must be a share such as 2% or 0.02')
  .transform(asFraction);

const amountOrShare = written
  .refine(
    (text) => AMOUNT.test(text) || PERCENT.test(text),
    'must be an amount such as 1000.50, without separators, or a share such as 2%',
  )
  .refine(
    (text) => !FRACTION.test(text) || Number(text) === 0,
    'is below 1, and could be a share or an amount. Write a share as 5%, and an amount as {amount: 0.05}',
  )
  .transform((text) => (AMOUNT.test(text) ? { amount: text } : { share: asFraction(text) }));

const limits = { amount: amount.optional(), share: share.optional() };

function asFraction(text: string): string {
  const [, whole, decimals = ''] = PERCENT.exec(text) ?? [];
  if (whole === undefined) return text;
  const digits = whole.padStart(3, '0');
  return `${digits.slice(0, 1)}.${digits.slice(1)}${decimals}`;
}

function thresholdOf(column: string | null, given: Partial<Record<keyof Limits, string | undefined>>): Threshold {
  return { column, amount: given.amount ?? null, share: given.share ?? null };
}

const thresholds = z
  .union([
    amountOrShare,
    z.strictObject({ ...limits, columns: z.record(word, z.union([amountOrShare, z.strictObject(limits)])).optional() }),
  ])
  .transform((given): Threshold[] => [
    thresholdOf(null, given),
    ...Object.entries(('columns' in given && given.columns) || {}).map(([column, own]) => thresholdOf(column, own)),
  ]);

export const materiality = z.preprocess(
  unwrapNumbers,
  withFormShown(
    thresholds,
    (given) => ['number', 'string'].includes(typeof given) || hasOnlyKeys(given, ['amount', 'share', 'columns']),
    'must be an amount such as 1000, a share such as 2%, or any keys of {amount: 1000, share: 2%, columns: {units: 10}}',
  ),
);

export const figures = withFormShown(
  words,
  (given) => [given].flat().every((name) => typeof name === 'string'),
  'must name the columns whose totals stand for a period, such as [revenue, cost]',
);

export const reportGrants = withFormShown(
  z.strictObject({ select: words }).transform(({ select }) => [...new Set(select)]),
  (given) => hasOnlyKeys(given, ['select']),
  "must be written as {select: [dashboards]}. A report's views can only be read, so there is no other privilege",
);
