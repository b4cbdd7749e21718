/** The shapes of a report's `materiality` and `grants` in annals.yml. */
import { z } from 'zod';
import type { Threshold } from '../manifest.js';
import { word, words } from './schemas.js';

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

export const materiality = z.preprocess(unwrapNumbers, thresholds);

/** The views of a report can only be read, so `select` is the one privilege. */
export const reportGrants = z.strictObject({ select: words }).transform(({ select }) => [...new Set(select)]);
