import { TemplateFault } from '../fault.js';
import { charge, chargeItems, chargeText, checkItemCount } from '../limits.js';
import { Dict, HostObject, Tuple, Undefined, undefinedFault, type Value, ValueSet } from './values.js';

const SURROGATE = /[\ud800-\udfff]/;

export function typeName(value: Value): string {
  switch (typeof value) {
    case 'string':
      return 'str';
    case 'bigint':
      return 'int';
    case 'number':
      return 'float';
    case 'boolean':
      return 'bool';
    case 'function':
      return 'function';
  }
  if (value === null) return 'NoneType';
  if (Array.isArray(value)) return 'list';
  if (value instanceof Tuple) return 'tuple';
  if (value instanceof Dict) return 'dict';
  if (value instanceof ValueSet) return 'set';
  return value instanceof Undefined ? 'Undefined' : value.typeName;
}

/** The fault for a value of the wrong type; an undefined one is named instead. */
export function wrongType(expected: string, value: Value): TemplateFault {
  if (value instanceof Undefined) return undefinedFault(value);
  return new TemplateFault(`expected ${expected}, found ${value === null ? 'None' : `'${typeName(value)}'`}`);
}

export function truthy(value: Value): boolean {
  if (typeof value === 'number') return value !== 0;
  if (typeof value !== 'object' || value === null) return Boolean(value);
  if (value instanceof HostObject && value.truthy) return value.truthy();
  return sizeOf(value) !== 0;
}

/** Something to index and measure by code point, as Python does. */
export function codePoints(text: string): string | string[] {
  charge(text.length / 512);
  if (!SURROGATE.test(text)) return text;
  charge(text.length / 4);
  return [...text];
}

export function sizeOf(value: Value): number | undefined {
  if (typeof value === 'string') return codePoints(value).length;
  if (Array.isArray(value)) return value.length;
  if (value instanceof Tuple) return value.items.length;
  if (value instanceof Dict || value instanceof ValueSet) return value.size;
  if (value instanceof Undefined) return 0;
  return value instanceof HostObject ? value.length?.() : undefined;
}

export function isIterable(value: Value): boolean {
  if (value instanceof HostObject) return value.iterate !== undefined;
  return typeof value === 'string' || (typeof value === 'object' && value !== null);
}

/** A list gives itself, not a copy. */
export function iterate(value: Value): readonly Value[] {
  if (Array.isArray(value)) return value;
  if (value instanceof Tuple) return value.items;
  if (value instanceof Dict) return value.keys();
  if (value instanceof ValueSet) return value.values();
  if (value instanceof Undefined) return [];
  if (value instanceof HostObject && value.iterate) return value.iterate();
  if (typeof value !== 'string') throw wrongType('something iterable, such as a list', value);
  checkItemCount(value.length);
  charge(value.length / 4);
  return [...value];
}

export function toList(value: Value): Value[] {
  const items = iterate(value);
  chargeItems(items.length);
  return items.slice();
}

/** The items, for a caller that does some work on each. */
export function eachItem(value: Value): readonly Value[] {
  const items = iterate(value);
  charge(items.length);
  return items;
}

export function mappingOf(value: Value): Dict | undefined {
  if (value instanceof Dict) return value;
  return value instanceof HostObject ? value.toDict?.() : undefined;
}

/** The entries of a mapping, or else the items of an iterable, each of which must be a pair. */
export function keyValuePairs(value: Value): (readonly Value[])[] {
  return mappingOf(value)?.entries() ?? eachItem(value).map((pair) => unpack(pair, 2));
}

export function asMapping(value: Value): Dict {
  const mapping = mappingOf(value);
  if (!mapping) throw wrongType('a dict', value);
  return mapping;
}

export function primitiveNumber(value: Value): bigint | number | undefined {
  if (typeof value === 'boolean') return BigInt(value);
  return typeof value === 'bigint' || typeof value === 'number' ? value : undefined;
}

export function numberOf(value: Value): bigint | number | undefined {
  return value instanceof HostObject ? value.toNumber?.() : primitiveNumber(value);
}

export function asNumber(value: Value): bigint | number {
  const number = numberOf(value);
  if (number === undefined) throw wrongType('a number', value);
  return number;
}

export function asInt(value: Value): bigint {
  const number = primitiveNumber(value);
  if (typeof number !== 'bigint') throw wrongType('an integer', value);
  return number;
}

/** An integer that serves as a position or a count. */
export function asIndex(value: Value): number {
  return Number(asInt(value));
}

export function asText(value: Value): string {
  if (typeof value !== 'string') throw wrongType('a string', value);
  chargeText(value.length);
  return value;
}

export function unpack(value: Value, count: number): readonly Value[] {
  const items = iterate(value);
  if (items.length !== count) throw new TemplateFault(`expected ${count} values to unpack, found ${items.length}`);
  return items;
}
