import {
  charge,
  chargeText,
  currentBudget,
  joinBounded,
  limitFault,
  MAX_NESTING,
  repeatBounded,
  withBudget,
} from '../limits.js';
import { sortedBy } from './comparison.js';
import { floatRepr } from './floats.js';
import { repr, str } from './printing.js';
import { iterate, mappingOf, wrongType } from './protocols.js';
import { Dict, HostObject, Tuple, Undefined, type Value, ValueSet } from './values.js';

/** JSON-like data. Only an integer that a number cannot hold is a bigint. */
type Plain = null | boolean | number | bigint | string | Plain[] | { [key: string]: Plain };

interface JsonOptions {
  readonly sortKeys?: boolean;
  readonly indent?: number | string | undefined;
}

const VALUE_CLASSES = [Dict, ValueSet, Tuple, Undefined, HostObject];

/** Copies data deeply. A whole number becomes an int, `undefined` None, an object or Map a dict; values stay as they are. */
export function fromPlain(data: unknown): Value {
  if (data === undefined || data === null) return null;
  if (typeof data === 'number') return Number.isSafeInteger(data) ? BigInt(data) : data;
  if (Array.isArray(data)) return data.map(fromPlain);
  if (typeof data !== 'object' || VALUE_CLASSES.some((type) => data instanceof type)) return data as Value;
  const entries = data instanceof Map ? [...data] : Object.entries(data);
  return new Dict(entries.map(([key, value]) => [fromPlain(key), fromPlain(value)]));
}

/** Undefined becomes null, a tuple or set an array, and a dict's keys and a host object that is no mapping their `str`. */
export function toPlain(value: Value): Plain {
  return withBudget(currentBudget(), () => plainAt(value, 0));
}

function plainAt(value: Value, depth: number): Plain {
  checkDepth(depth);
  if (value === null || value instanceof Undefined) return null;
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (typeof value === 'function') throw wrongType('data', value);
  if (typeof value !== 'object') return value;
  const mapping = mappingOf(value);
  if (mapping) return Object.fromEntries(mapping.entries().map(([key, item]) => [str(key), plainAt(item, depth + 1)]));
  return value instanceof HostObject ? str(value) : iterate(value).map((item) => plainAt(item, depth + 1));
}

function checkDepth(depth: number): void {
  charge(1);
  if (depth > MAX_NESTING) throw limitFault(`the value contains itself, or nests deeper than ${MAX_NESTING} levels`);
}

/** Python's `json.dumps`. */
export function toJson(value: Value, { sortKeys = false, indent }: JsonOptions = {}): string {
  const unit = typeof indent === 'number' ? repeatBounded(' ', indent) : indent;
  const margin = (depth: number): string => (unit === undefined ? '' : `\n${repeatBounded(unit, depth)}`);

  function group<T>(brackets: string, items: readonly T[], depth: number, print: (item: T) => string): string {
    if (items.length === 0) return brackets;
    const inner = joinBounded(items, `,${margin(depth + 1) || ' '}`, print);
    return brackets[0] + margin(depth + 1) + inner + margin(depth) + brackets[1];
  }

  function write(item: Value, depth: number): string {
    checkDepth(depth);
    if (Array.isArray(item) || item instanceof Tuple)
      return group('[]', iterate(item), depth, (part) => write(part, depth + 1));
    const entries = mappingOf(item)?.entries();
    if (!entries) return scalarJson(item);
    return group('{}', sortKeys ? sortedBy(entries, ([key]) => key, false) : entries, depth, ([key, part]) => {
      return `${scalarJson(typeof key === 'string' ? key : scalarJson(key))}: ${write(part, depth + 1)}`;
    });
  }

  return write(value, 0);
}

function scalarJson(value: Value): string {
  if (typeof value === 'string') {
    chargeText(value.length);
    return JSON.stringify(value).replace(/[\x7f-\uffff]/g, unicodeEscape);
  }
  if (typeof value === 'number') return Number.isFinite(value) ? floatRepr(value) : String(value);
  if (typeof value === 'bigint') return repr(value);
  if (value === null || typeof value === 'boolean') return String(value);
  throw wrongType('a value that JSON can hold', value);
}

export function unicodeEscape(unit: string): string {
  charge(1);
  return `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
