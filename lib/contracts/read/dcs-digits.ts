import { compareValues, isDecimal } from '../ranges.js';
import type { DcsMapping, DcsReader } from './dcs-reader.js';
import { type Mapping, Numeral } from './document.js';

const MOST_DIGITS = 255;

/** A number's `precision` and `scale`, which ODCS has no keys for, as options and rules that admit the same values. */
export function digitLimits(field: DcsMapping, reader: DcsReader): { options: Mapping; rules: Mapping[] } {
  const [precision, scale] = ['precision', 'scale'].map((key) => {
    const given = field.take(key);
    if (given === undefined) return undefined;
    if (given instanceof Numeral && /^\d+$/.test(given.text) && Number(given.text) <= MOST_DIGITS)
      return Number(given.text);
    reader.report('error', [...field.path, key], `${key} must be a whole number from 0 to ${MOST_DIGITS}.`);
    return undefined;
  });
  const options: Mapping = {};
  const tighten = (key: string, bound: string, sign: number): void => {
    const own = field.peek(key);
    const isTighter = own === undefined || (isDecimal(String(own)) && compareValues(bound, String(own)) === sign);
    if (isTighter) options[key] = new Numeral(bound);
  };
  if (scale !== undefined && field.peek('multipleOf') === undefined)
    options.multipleOf = new Numeral(powerOfTen(-scale));
  if (precision !== undefined) {
    tighten('exclusiveMinimum', `-${powerOfTen(precision - (scale ?? 0))}`, 1);
    tighten('exclusiveMaximum', powerOfTen(precision - (scale ?? 0)), -1);
  }

  const fieldName = field.path
    .filter((step) => step !== 'fields')
    .slice(2)
    .join('.');
  const rule = (name: string, pattern: string): Mapping =>
    reader.converted(field, {
      metric: 'invalidValues',
      name: `${fieldName}.${name}`,
      arguments: { pattern },
      mustBe: new Numeral('0'),
    });
  const rules: Mapping[] = [];
  // Zeros that only pad a number are no digits of it.
  if (precision !== undefined && scale === undefined) {
    rules.push(rule('precision', String.raw`^-?0?(\.?\d){0,${precision}}\.?0*(e[-+]\d+)?$`));
  }
  if (scale !== undefined && !options.multipleOf) rules.push(rule('scale', String.raw`^[^.]*(\.\d{0,${scale}}0*)?$`));
  return { options, rules };
}

function powerOfTen(exponent: number): string {
  return exponent < 0 ? `0.${'1'.padStart(-exponent, '0')}` : '1'.padEnd(exponent + 1, '0');
}
