import { TemplateFault } from '../fault.js';
import { boundedInt, charge, intTooLarge, MAX_DIGITS } from '../limits.js';
import { arithmetic, negate } from '../operations/arithmetic.js';
import { defineMethods } from '../values/arguments.js';
import { fixedDigits, parseFloatText, roundTo, toFloat, truncate } from '../values/floats.js';
import { str } from '../values/printing.js';
import { asIndex, asNumber, asText, numberOf, truthy, wrongType } from '../values/protocols.js';
import { HostObject, Undefined, undefinedFault, type Value } from '../values/values.js';

const PREFIXES = new Map(Object.entries({ '0b': 2, '0o': 8, '0x': 16 }));

/** Python's `int(text, base)`. */
function parseIntText(text: string, base: number): bigint | undefined {
  const [, sign, body] = /^([-+]?)([\da-z]\w*)$/.exec(text.trim().toLowerCase()) ?? [];
  if (body === undefined || /__|_$/.test(body)) return undefined;
  const announced = PREFIXES.get(body.slice(0, 2));
  const radix = base || (announced ?? 10);
  const digits = (announced === radix ? body.slice(2) : body).replaceAll('_', '');
  if (digits === '' || radix < 2 || radix > 36) return undefined;
  charge(digits.length);
  let total = 0n;
  for (const [index, character] of [...digits].entries()) {
    const digit = Number.parseInt(character, radix);
    if (Number.isNaN(digit)) return undefined;
    if (index >= MAX_DIGITS) throw intTooLarge();
    total = total * BigInt(radix) + BigInt(digit);
  }
  return boundedInt(sign === '-' ? -total : total);
}

function readNumber(value: Value): bigint | number | undefined {
  if (value instanceof Undefined) throw undefinedFault(value);
  return typeof value === 'string' ? parseFloatText(asText(value)) : numberOf(value);
}

function toInt(value: Value, fallback: Value = 0n, base: Value = 10n): Value {
  // A decimal's own digits are exact where its float is not.
  const digits = value instanceof HostObject && value.toNumber ? /^(-?\d+)(\.\d*)?$/.exec(str(value))?.[1] : undefined;
  if (digits !== undefined) return BigInt(digits);
  const number =
    (typeof value === 'string' ? parseIntText(asText(value), asIndex(base)) : undefined) ?? readNumber(value);
  const isInfiniteText = typeof value === 'string' && typeof number === 'number' && !Number.isFinite(number);
  return number === undefined || Number.isNaN(number) || isInfiniteText ? fallback : truncate(number);
}

function round(value: Value, precision: Value = 0n, method: Value = 'common'): Value {
  const number = asNumber(value);
  if (method === 'common')
    return precision === null ? truncate(roundTo(number, 0)) : roundTo(number, asIndex(precision));
  if (method !== 'ceil' && method !== 'floor')
    throw new TemplateFault("the method must be 'common', 'ceil' or 'floor'");
  const scale = arithmetic('**', 10n, precision);
  const scaled = asNumber(arithmetic('*', number, scale));
  return arithmetic('/', typeof scaled === 'bigint' ? scaled : truncate(Math[method](scaled)), scale);
}

function fileSize(value: Value, binary: Value = false): string {
  const number = readNumber(value);
  if (number === undefined) throw wrongType('a number', value);
  const bytes = toFloat(number);
  const whole = truncate(bytes);
  const base = truthy(binary) ? 1024 : 1000;
  if (bytes < base) return bytes === 1 ? '1 Byte' : `${whole} Bytes`;
  let power = 1;
  while (power < 8 && bytes >= base ** (power + 1)) power++;
  const unit = base === 1024 ? `${'KMGTPEZY'[power - 1]}iB` : `${'kMGTPEZY'[power - 1]}B`;
  return `${fixedDigits((base * bytes) / base ** (power + 1), 1)} ${unit}`;
}

export const NUMBER_FILTERS = defineMethods<Value>({
  'abs()': (value) => {
    if (typeof value === 'number') return Math.abs(value);
    if (asNumber(value) < 0) return negate(value);
    return value instanceof HostObject ? value : asNumber(value);
  },
  'int(default?, base?)': toInt,
  'float(default?)': (value, fallback = 0) => {
    const number = readNumber(value);
    return number === undefined ? fallback : toFloat(number);
  },
  'round(precision?, method?)': round,
  'filesizeformat(binary?)': fileSize,
});
