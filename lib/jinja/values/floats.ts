import { TemplateFault } from '../fault.js';
import { charge, intTooLarge, MAX_DIGITS } from '../limits.js';

export function floatRepr(value: number): string {
  if (Number.isNaN(value)) return 'nan';
  if (isNegative(value)) return `-${floatRepr(-value)}`;
  if (value === Number.POSITIVE_INFINITY) return 'inf';
  if (value !== 0 && (value >= 1e16 || value < 1e-4)) return value.toExponential().replace(/e([-+])(\d)$/, 'e$10$2');
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

export function isNegative(value: number | bigint): boolean {
  return value < 0 || Object.is(value, -0);
}

export function toFloat(value: number | bigint): number {
  const float = Number(value);
  if (typeof value === 'bigint' && !Number.isFinite(float))
    throw new TemplateFault('the integer is too large for a float');
  return float;
}

export function truncate(value: number | bigint): bigint {
  if (typeof value === 'bigint') return value;
  if (!Number.isFinite(value)) throw new TemplateFault(`cannot make an integer of ${floatRepr(value)}`);
  return BigInt(Math.trunc(value));
}

/** The magnitude times 10^places, rounded half to even on the exact binary value. `toFixed` rounds ties up. */
function scaled(value: number | bigint, places: number): bigint {
  if (Math.abs(places) > MAX_DIGITS) throw intTooLarge();
  let whole = value;
  let doublings = 0;
  for (; typeof whole === 'number' && !Number.isInteger(whole); doublings++) whole *= 2;
  charge(5 + (doublings + Math.abs(places)) / 16);
  const power = 10n ** BigInt(Math.abs(places));
  const top = BigInt(whole < 0 ? -whole : whole) * (places > 0 ? power : 1n);
  const bottom = (1n << BigInt(doublings)) * (places > 0 ? 1n : power);
  const quotient = top / bottom;
  const twiceRest = (top % bottom) * 2n;
  return twiceRest > bottom || (twiceRest === bottom && quotient % 2n === 1n) ? quotient + 1n : quotient;
}

/** Python's `round(value, places)`. */
export function roundTo(value: number | bigint, places: number): number | bigint {
  const sign = isNegative(value) ? -1 : 1;
  if (typeof value === 'number')
    return Number.isFinite(value) ? sign * Number(`${scaled(value, places)}e${-places}`) : value;
  return places >= 0 ? value : BigInt(sign) * scaled(value, places) * 10n ** BigInt(-places);
}

export function fixedDigits(magnitude: number, places: number): string {
  const digits = String(scaled(magnitude, places)).padStart(places + 1, '0');
  return places === 0 ? digits : `${digits.slice(0, -places)}.${digits.slice(-places)}`;
}

/** The first `count` significant digits, and the power of ten of the first. */
export function significantDigits(magnitude: number, count: number): { digits: string; exponent: number } {
  const exponent = Number(magnitude.toExponential(30).split('e')[1]);
  const digits = String(scaled(magnitude, count - 1 - exponent)).padStart(count, '0');
  return digits.length > count ? { digits: digits.slice(0, count), exponent: exponent + 1 } : { digits, exponent };
}

/** Python's `float(text)`. */
export function parseFloatText(text: string): number | undefined {
  const bare = text.trim().replace(/(?<=\d)_(?=\d)/g, '');
  if (/^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(bare)) return Number(bare);
  if (/^[-+]?inf(inity)?$/i.test(bare))
    return bare.startsWith('-') ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY;
  return /^[-+]?nan$/i.test(bare) ? Number.NaN : undefined;
}
