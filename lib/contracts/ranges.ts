import type { Range } from '../project/contract.js';

export const ZERO: Range = { min: '0', max: '0' };

const DECIMAL = /^([-+]?)(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([-+]?\d{1,3}))?$/;

export function isDecimal(text: string): boolean {
  return DECIMAL.test(text);
}

/** Exactly, as integers at one scale. */
export function scaled(...decimals: string[]): { readonly integers: bigint[]; readonly scale: number } {
  const parts = decimals.map((text) => {
    const [, sign = '', whole = '', fraction = '', exponent = '0'] = DECIMAL.exec(text) ?? [];
    return { digits: BigInt(`${sign}0${whole}${fraction}`), scale: fraction.length - Number(exponent) };
  });
  const scale = Math.max(0, ...parts.map((part) => part.scale));
  return { integers: parts.map((part) => part.digits * 10n ** BigInt(scale - part.scale)), scale };
}

/** Numbers by value, and times in order. */
export function compareValues(left: string, right: string): number {
  if (isDecimal(left) && isDecimal(right)) {
    const [a = 0n, b = 0n] = scaled(left, right).integers;
    return Number(a > b) - Number(a < b);
  }
  const [a, b] = [left, right].map((text) => Date.parse(text.replace(/^(.{10})[ T]([\d:.]+)$/, '$1T$2Z')));
  return Math.sign((a ?? 0) - (b ?? 0)) || (a === b ? 0 : Number(left > right) - Number(left < right));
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
