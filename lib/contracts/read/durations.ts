import Big from 'big.js';
import { isDecimal } from '../ranges.js';

const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(s|secs?|seconds?)$/, 1],
  [/^(m|mins?|minutes?)$/, 60],
  [/^(h|hrs?|hours?)$/, 3600],
  [/^(d|days?)$/, 86_400],
  [/^(w|weeks?)$/, 7 * 86_400],
  [/^(mo|months?)$/, 30 * 86_400],
  [/^(y|yrs?|years?)$/, 365 * 86_400],
];

const AMOUNT = String.raw`\d+(?:\.\d+)?`;
const ISO = new RegExp(`^p(?=.)((?:${AMOUNT}[ymwd])*)(?:t((?:${AMOUNT}[hms])+))?$`);
const PARTS = new RegExp(`^(?:${AMOUNT}\\s*[a-z]+\\s*)+$`);

/** Exactly, from `1.5` and `h`, from `1d12h` or `25 hours`, or from an ISO 8601 duration. */
export function secondsOf(value: string, unit?: string): string | undefined {
  const text = value.trim().toLowerCase().replace(',', '.');
  const [isIso, days = '', times = ''] = ISO.exec(text) ?? [];
  const written = isIso ? days.replace('m', 'mo') + times : isDecimal(text) ? `${text}${unit?.toLowerCase()}` : text;
  if (!PARTS.test(written)) return undefined;
  const parts = [...written.matchAll(/([\d.]+)\s*([a-z]+)/g)];
  const sizes = parts.map(([, , name = '']) => UNITS.find(([names]) => names.test(name))?.[1]);
  if (sizes.includes(undefined)) return undefined;
  return parts
    .reduce((sum, [, amount = ''], at) => sum.plus(new Big(amount).times(sizes[at] ?? 0)), new Big(0))
    .toFixed();
}
