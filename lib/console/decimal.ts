const DECIMAL = /^(-?\d+)(?:\.(\d+))?$/;

/** False for NULL, NaN and the infinities. */
export function isDecimal(text: string | null | undefined): text is string {
  return typeof text === 'string' && DECIMAL.test(text);
}

export function isZero(text: string): boolean {
  return /^-?[0.]+$/.test(text);
}

/** The exact sum of `added` less that of `taken`, with the largest scale among them, as PostgreSQL gives it. */
export function balance(added: readonly string[], taken: readonly string[] = []): string {
  const scale = [...added, ...taken].reduce((most, text) => Math.max(most, text.split('.')[1]?.length ?? 0), 0);
  const sum = (terms: readonly string[]): bigint =>
    terms.reduce((total, text) => {
      const [whole = '', fraction = ''] = text.split('.');
      return total + BigInt(whole + fraction.padEnd(scale, '0'));
    }, 0n);
  const units = sum(added) - sum(taken);
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, '0');
  return (units < 0n ? '-' : '') + (scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`);
}
