import { hasZone, isMoment } from './conversions.js';

const INTEGER_DIGITS = new Map([
  ['smallint', 5],
  ['integer', 10],
  ['bigint', 19],
]);
export const FLOATS = ['real', 'double precision'];

/**
 * The type that a history column needs in order to hold both its stored values and incoming ones exactly.
 * Columns only widen: within their family, then to numeric, or else to text.
 */
export function widerType(stored: string, incoming: string): string {
  if (stored === incoming || stored === 'text' || stored === 'character varying') return stored;
  if (stored.endsWith('[]') && incoming.endsWith('[]')) {
    return `${widerType(stored.slice(0, -2), incoming.slice(0, -2))}[]`;
  }
  if (isNumber(stored) && isNumber(incoming)) return widerNumber(stored, incoming);
  if (isMoment(stored) && isMoment(incoming)) return widerMoment(stored, incoming);
  if ([stored, incoming].every((type) => type === 'json' || type === 'jsonb')) return 'json';
  if (family(stored) === family(incoming) && /^(character|bit varying|time with)/.test(family(stored))) {
    return size(stored) >= size(incoming) ? stored : incoming;
  }
  return 'text';
}

export function isNumber(type: string): boolean {
  return INTEGER_DIGITS.has(type) || FLOATS.includes(type) || family(type) === 'numeric';
}

export function isWhole(type: string): boolean {
  return INTEGER_DIGITS.has(type);
}

export function isText(type: string): boolean {
  return ['text', 'character varying', 'character'].includes(family(type));
}

/** A type without its length, precision or scale. */
export function family(type: string): string {
  return type.replace(/\([-\d,]+\)/, '');
}

function size(type: string): number {
  return Number(/\((\d+)/.exec(type)?.[1] ?? Number.POSITIVE_INFINITY);
}

function scale(type: string): number {
  return Number(/,(-?\d+)\)/.exec(type)?.[1] ?? 0);
}

function widerNumber(stored: string, incoming: string): string {
  const storedDigits = INTEGER_DIGITS.get(stored);
  const incomingDigits = INTEGER_DIGITS.get(incoming);
  if (storedDigits && incomingDigits) return storedDigits > incomingDigits ? stored : incoming;
  if (FLOATS.includes(stored) && FLOATS.includes(incoming)) return 'double precision';
  if (stored === 'double precision' && incomingDigits && incoming !== 'bigint') return stored;
  if (stored.startsWith('numeric(')) {
    const wholeDigits = size(stored) - scale(stored);
    if (incomingDigits && scale(stored) >= 0 && wholeDigits >= incomingDigits) return stored;
    // Another scale would respell the stored values, or pad the new ones.
    if (incoming.startsWith('numeric(') && scale(stored) === scale(incoming)) {
      return size(stored) > size(incoming) ? stored : incoming;
    }
  }
  return 'numeric';
}

function widerMoment(stored: string, incoming: string): string {
  if (stored === 'date') return incoming;
  if (incoming === 'date') return stored;
  const precision = Math.max(size(stored), size(incoming));
  const zone = hasZone(stored) || hasZone(incoming) ? 'with' : 'without';
  return `timestamp${Number.isFinite(precision) ? `(${precision})` : ''} ${zone} time zone`;
}
