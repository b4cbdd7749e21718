import { TemplateFault } from '../fault.js';
import { charge, chargeText } from '../limits.js';
import type { ComparisonOperator } from '../syntax/syntax.js';
import { asText, iterate, primitiveNumber, typeName } from './protocols.js';
import { Dict, HostObject, Tuple, Undefined, undefinedFault, type Value, ValueSet } from './values.js';

export function equals(a: Value, b: Value): boolean {
  charge(1);
  if (typeof a === 'string' && typeof b === 'string') {
    if (a.length === b.length) chargeText(a.length);
    return a === b;
  }
  if (a === b) return true;
  if (a instanceof HostObject || b instanceof HostObject) return hostEquals(a, b) || hostEquals(b, a);
  const x = primitiveNumber(a);
  const y = primitiveNumber(b);
  // Unlike `===`, these compare a bigint with a number.
  if (x !== undefined && y !== undefined) return x <= y && x >= y;
  const lists = sequences(a, b);
  if (lists) return lists[0].length === lists[1].length && firstDifference(...lists) < 0;
  if (a instanceof Dict && b instanceof Dict) {
    return a.size === b.size && a.entries().every(([key, value]) => b.has(key) && equals(value, b.get(key) ?? null));
  }
  if (a instanceof ValueSet && b instanceof ValueSet) return a.size === b.size && isSubset(a, b);
  return a instanceof Undefined && b instanceof Undefined;
}

function hostEquals(a: Value, b: Value): boolean {
  return a instanceof HostObject && (a.equals ? a.equals(b) : a.compare?.(b) === 0);
}

function sequences(a: Value, b: Value): [readonly Value[], readonly Value[]] | undefined {
  if (Array.isArray(a) && Array.isArray(b)) return [a, b];
  return a instanceof Tuple && b instanceof Tuple ? [a.items, b.items] : undefined;
}

function firstDifference(a: readonly Value[], b: readonly Value[]): number {
  return a.findIndex((item, index) => index < b.length && !equals(item, b[index] ?? null));
}

export function isSubset(a: ValueSet, b: ValueSet): boolean {
  return a.values().every((member) => b.has(member));
}

/** Negative, zero or positive; NaN where neither comes first and they are not equal. */
export function compare(a: Value, b: Value): number {
  charge(1);
  if (typeof a === 'string' && typeof b === 'string') return compareText(a, b);
  const x = primitiveNumber(a);
  const y = primitiveNumber(b);
  if (x !== undefined && y !== undefined) return compareNumbers(x, y);
  const lists = sequences(a, b);
  if (lists) {
    const at = firstDifference(...lists);
    return at < 0 ? lists[0].length - lists[1].length : compare(lists[0][at] ?? null, lists[1][at] ?? null);
  }
  if (a instanceof ValueSet && b instanceof ValueSet)
    return isSubset(a, b) || isSubset(b, a) ? a.size - b.size : Number.NaN;
  for (const side of [a, b]) if (side instanceof Undefined) throw undefinedFault(side);
  const forward = a instanceof HostObject ? a.compare?.(b) : undefined;
  if (forward !== undefined) return forward;
  const backward = b instanceof HostObject ? b.compare?.(a) : undefined;
  if (backward !== undefined) return -backward;
  throw new TemplateFault(`cannot put '${typeName(a)}' and '${typeName(b)}' in order`);
}

function compareNumbers(a: bigint | number, b: bigint | number): number {
  if (Number.isNaN(a) || Number.isNaN(b)) return Number.NaN;
  if (a < b) return -1;
  return a > b ? 1 : 0;
}

/** By code point: JavaScript's own order is by UTF-16 unit. */
function compareText(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  chargeText(at);
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

function contains(container: Value, member: Value): boolean {
  if (typeof container === 'string') return asText(container).includes(asText(member));
  if (container instanceof Dict || container instanceof ValueSet) return container.has(member);
  if (container instanceof HostObject && container.contains) return container.contains(member);
  return iterate(container).some((item) => equals(item, member));
}

export const COMPARISONS: Readonly<Record<ComparisonOperator, (a: Value, b: Value) => boolean>> = {
  '==': equals,
  '!=': (a, b) => !equals(a, b),
  '<': (a, b) => compare(a, b) < 0,
  '<=': (a, b) => compare(a, b) <= 0,
  '>': (a, b) => compare(a, b) > 0,
  '>=': (a, b) => compare(a, b) >= 0,
  in: (a, b) => contains(b, a),
  'not in': (a, b) => !contains(b, a),
};

/** Stable in both directions, as Python's sort is. */
export function sortedBy<T>(items: readonly T[], key: (item: T) => Value, reverse: boolean): T[] {
  const sign = reverse ? -1 : 1;
  charge(items.length * 4);
  return items
    .map((item) => ({ item, key: key(item) }))
    .sort((a, b) => sign * compare(a.key, b.key))
    .map(({ item }) => item);
}
