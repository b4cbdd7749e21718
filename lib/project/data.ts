import { Dict, str, Tuple, Undefined, type Value, ValueSet } from '../jinja/index.js';

/**
 * A value from YAML or a template, as JSON. A number that JSON would change is `{ $number: text }`: `100.0` must not
 * reach SQL as `100`, nor a long integer lose digits.
 */
export type Data = null | boolean | number | string | readonly Data[] | DataMap;

export interface DataMap {
  readonly [key: string]: Data;
}

export function isList(data: unknown): data is readonly Data[] {
  return Array.isArray(data);
}

export function isDataMap(data: unknown): data is DataMap {
  return typeof data === 'object' && data !== null && !Array.isArray(data) && !Object.hasOwn(data, '$number');
}

/** Users choose the keys, so `constructor` must not be found on the prototype. */
export function own<T>(record: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}

export function mapOf(data: Data | undefined): DataMap {
  return isDataMap(data) ? data : {};
}

/** dbt takes one item wherever it takes a list. */
export function listOf(data: Data | undefined): readonly Data[] {
  if (data === undefined || data === null) return [];
  return isList(data) ? data : [data];
}

/** A bigint is an integer. A whole number is one too, unless `numbers` says that all numbers are floats. */
export function toData(input: unknown, numbers: 'floats' | 'plain' = 'floats'): Data {
  if (input === undefined || input === null || input instanceof Undefined) return null;
  if (typeof input === 'string' || typeof input === 'boolean') return input;
  if (typeof input === 'bigint') return Number.isSafeInteger(Number(input)) ? Number(input) : { $number: `${input}` };
  if (typeof input === 'number') {
    const survives = Number.isInteger(input) ? numbers === 'plain' : Number.isFinite(input);
    return survives ? input : { $number: Number.isInteger(input) ? input.toExponential() : `${input}` };
  }
  const convert = (item: unknown): Data => toData(item, numbers);
  if (Array.isArray(input) || input instanceof ValueSet) return [...input].map(convert);
  if (input instanceof Tuple) return input.items.map(convert);
  if (input instanceof Dict) return Object.fromEntries([...input].map(([key, item]) => [str(key), convert(item)]));
  if (![Object.prototype, null].includes(Object.getPrototypeOf(input))) return str(input as Value);
  return Object.fromEntries(Object.entries(input).map(([key, item]) => [key, convert(item)]));
}

export function toValue(data: Data): Value {
  if (typeof data === 'number') return Number.isInteger(data) ? BigInt(data) : data;
  if (data === null || typeof data !== 'object') return data;
  if (isList(data)) return data.map(toValue);
  const digits = own(data, '$number');
  if (typeof digits === 'string') return /^-?\d+$/.test(digits) ? BigInt(digits) : Number(digits);
  return new Dict(Object.entries(data).map(([key, item]) => [key, toValue(item)]));
}

/** As a template would print it. */
export function textOf(data: Data): string {
  return str(toValue(data));
}
