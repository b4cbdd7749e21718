/**
 * What a template can do with a value. This file looks up attributes, items and slices; the others hold the
 * operators, the methods of Python's types, string formatting and the global functions.
 */

import { TemplateFault } from '../fault.js';
import { charge, chargeItems } from '../limits.js';
import { defineMethods, type Method } from '../values/arguments.js';
import { repr } from '../values/printing.js';
import { asIndex, asMapping, asText, codePoints, iterate, typeName, wrongType } from '../values/protocols.js';
import { Group } from '../values/sequences.js';
import { sliceText } from '../values/text.js';
import {
  Dict,
  type HostFunction,
  HostObject,
  Tuple,
  Undefined,
  undefinedFault,
  type Value,
  ValueSet,
} from '../values/values.js';
import { bitLength } from './arithmetic.js';
import { DICT_METHODS, LIST_METHODS, SET_METHODS, TUPLE_METHODS } from './collection-methods.js';
import { formatBraces, indexOrKey } from './formatting.js';
import { STRING_METHODS } from './string-methods.js';

// Every name that a template can reach is a key of a Map, so a template can never read a JavaScript property.
const TEXT_METHODS = defineMethods<string>(
  {
    'format_map(mapping)': (text, mapping) =>
      formatBraces(text, [], (name) => asMapping(mapping).get(name), followStep),
  },
  {
    ...Object.fromEntries(STRING_METHODS),
    format: (text, args, kwargs) => formatBraces(text, args, (name) => kwargs.get(name), followStep),
  },
);
const INT_METHODS = defineMethods<bigint>({ 'bit_length()': (value) => BigInt(bitLength(value)) });
const FLOAT_METHODS = defineMethods<number>({ 'is_integer()': (value) => Number.isInteger(value) });

function followStep(target: Value, key: string | bigint, dotted: boolean): Value {
  return dotted ? getAttribute(target, String(key)) : getItem(target, key);
}

function bind<Self>(methods: ReadonlyMap<string, Method<Self>>, self: Self, name: string): HostFunction | undefined {
  const method = methods.get(name);
  return method && ((args, kwargs) => method(self, args, kwargs));
}

export function ownAttribute(target: Value, name: string): Value | undefined {
  if (target instanceof HostObject) return target.attribute?.(name);
  if (target instanceof Dict) return bind(DICT_METHODS, target, name) ?? target.attribute?.(name);
  if (typeof target === 'string') return bind(TEXT_METHODS, asText(target), name);
  if (Array.isArray(target)) return bind(LIST_METHODS, target, name);
  if (target instanceof Group && (name === 'grouper' || name === 'list')) return target.items[name === 'list' ? 1 : 0];
  if (target instanceof Tuple) return bind(TUPLE_METHODS, target.items, name);
  if (target instanceof ValueSet) return bind(SET_METHODS, target, name);
  if (typeof target === 'bigint') return bind(INT_METHODS, target, name);
  return typeof target === 'number' ? bind(FLOAT_METHODS, target, name) : undefined;
}

function ownItem(target: Value, key: Value): Value | undefined {
  if (target instanceof HostObject) return target.item?.(key);
  if (target instanceof Dict) return Array.isArray(key) || key instanceof Dict ? undefined : target.get(key);
  if (typeof key !== 'bigint' && typeof key !== 'boolean') return undefined;
  if (typeof target === 'string') return codePoints(target).at(Number(key));
  return Array.isArray(target) || target instanceof Tuple ? iterate(target).at(Number(key)) : undefined;
}

export function missing(target: Value, key: Value): Undefined {
  if (target instanceof Undefined) {
    if (target.chainable) return target;
    throw undefinedFault(target);
  }
  const owner = target === null ? 'None' : `${typeName(target)} object`;
  return new Undefined(`'${owner}' has no ${typeof key === 'string' ? 'attribute' : 'element'} ${repr(key)}`);
}

/** `target.name`: an attribute, or else an item. */
export function getAttribute(target: Value, name: string): Value {
  const attribute = ownAttribute(target, name);
  const value = attribute === undefined ? ownItem(target, name) : attribute;
  return value === undefined ? missing(target, name) : value;
}

/** `target[key]`: an item, or else an attribute. */
export function getItem(target: Value, key: Value): Value {
  const item = ownItem(target, key);
  const value = item === undefined && typeof key === 'string' ? ownAttribute(target, key) : item;
  return value === undefined ? missing(target, key) : value;
}

export function getSlice(target: Value, bounds: readonly Value[]): Value {
  if (target instanceof Undefined) return missing(target, null);
  const [start, stop, step = 1] = bounds.map((bound) => (bound === null ? undefined : asIndex(bound)));
  if (step === 0) throw new TemplateFault('the step of a slice cannot be zero');
  if (typeof target === 'string') {
    return step === 1 ? sliceText(target, start ?? 0, stop) : pick(codePoints(target), start, stop, step).join('');
  }
  const sliceable = Array.isArray(target) || target instanceof Tuple || (target instanceof HostObject && target.length);
  if (!sliceable) throw wrongType('a list or string to slice', target);
  const items = pick(iterate(target), start, stop, step);
  return target instanceof Tuple ? new Tuple(items) : items;
}

function pick<T>(items: ArrayLike<T>, start: number | undefined, stop: number | undefined, step: number): T[] {
  const [low, high] = step > 0 ? [0, items.length] : [-1, items.length - 1];
  const clamp = (index: number): number => Math.min(high, Math.max(low, index < 0 ? index + items.length : index));
  const from = start === undefined ? (step > 0 ? low : high) : clamp(start);
  const to = stop === undefined ? (step > 0 ? high : low) : clamp(stop);
  chargeItems(Math.max(0, (to - from) / step));
  const picked: T[] = [];
  for (let at = from; step > 0 ? at < to : at > to; at += step) picked.push(items[at] as T);
  return picked;
}

/** Reads the `attribute` argument of a filter: a dotted path, an index, or None for the item itself. */
export function pathGetter(path: Value, fallback: Value = null): (item: Value) => Value {
  const steps = stepsOf(path);
  return (item) => {
    charge(steps.length);
    return steps.reduce<Value>((target, step) => {
      const value = getItem(target, step);
      return value instanceof Undefined && fallback !== null ? fallback : value;
    }, item);
  };
}

function stepsOf(path: Value): Value[] {
  if (path === null) return [];
  return typeof path === 'string' ? asText(path).split('.').map(indexOrKey) : [path];
}
