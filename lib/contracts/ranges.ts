import Big from 'big.js';
import type { Range } from '../project/contract.js';

export const ZERO: Range = { min: '0', max: '0' };

const DECIMAL = /^[-+]?(?=\.?\d)\d*\.?\d*(?:[eE][-+]?\d{1,3})?$/;

export function isDecimal(text: string): boolean {
  return DECIMAL.test(text);
}

/** The exact value. A text that is no decimal counts as 0. */
export function parseDecimal(text: string): Big {
  return new Big(isDecimal(text) ? text.replace(/^\+/, '') : 0);
}

/** Numbers by value, and times in order. */
export function compareValues(left: string, right: string): number {
  if (isDecimal(left) && isDecimal(right)) return parseDecimal(left).cmp(parseDecimal(right));
  const [a, b] = [left, right].map((text) => Date.parse(text.replace(/^(.{10})[ T]([\d:.]+)$/, '$1T$2Z')));
  return Math.sign((a ?? 0) - (b ?? 0)) || (a === b ? 0 : Number(left > right) - Number(left < right));
}

/** `sign` is as in SodaCL. `between` includes both ends, as in Soda and datacontract-cli, although ODCS's text does not. */
export function rangeOf(sign: string, first: string, second = first): Range {
  if (sign === '>' || sign === '>=') return { min: first, minOpen: sign === '>' };
  if (sign === '<' || sign === '<=') return { max: first, maxOpen: sign === '<' };
  return { min: first, max: second, negated: sign !== '=' && sign !== 'between' };
}

export function describeRange({ min, max, minOpen, maxOpen, negated }: Range, unit = ''): string {
  if (min !== undefined && max !== undefined) {
    if (min === max && !minOpen && !maxOpen) return `${negated ? '<>' : '='} ${min}${unit}`;
    const ends = `${minOpen ? '(' : ''}${min}${unit} and ${max}${unit}${maxOpen ? ')' : ''}`;
    return `${negated ? 'not ' : ''}between ${ends}`;
  }
  const isStrict = Boolean(min === undefined ? maxOpen : minOpen) !== Boolean(negated);
  return `${(min === undefined) !== Boolean(negated) ? '<' : '>'}${isStrict ? '' : '='} ${min ?? max}${unit}`;
}
