import Big from 'big.js';

const DECIMAL = /^(-?\d+)(?:\.(\d+))?$/;

/** False for NULL, NaN and the infinities. */
export function isDecimal(text: string | null | undefined): text is string {
  return typeof text === 'string' && DECIMAL.test(text);
}

export function isZero(text: string): boolean {
  return /^-?[0.]+$/.test(text);
}

/** The exact sum of `added` less that of `taken`, with the largest scale among them, as PostgreSQL gives it. */
export function exactSum(added: readonly string[], taken: readonly string[] = []): string {
  const scale = [...added, ...taken].reduce((most, text) => Math.max(most, text.split('.')[1]?.length ?? 0), 0);
  const sum = (terms: readonly string[]): Big => terms.reduce((total, text) => total.plus(text), new Big(0));
  return sum(added).minus(sum(taken)).toFixed(scale);
}
