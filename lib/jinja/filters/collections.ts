import { TemplateFault } from '../fault.js';
import { charge, checkItemCount, joinBounded } from '../limits.js';
import { missing, ownAttribute, pathGetter } from '../operations/access.js';
import { arithmetic } from '../operations/arithmetic.js';
import { pairsOf } from '../operations/collection-methods.js';
import { defineMethods } from '../values/arguments.js';
import { compare, equals, sortedBy } from '../values/comparison.js';
import { str } from '../values/printing.js';
import {
  asIndex,
  asMapping,
  asText,
  eachItem,
  iterate,
  sizeOf,
  toList,
  truthy,
  wrongType,
} from '../values/protocols.js';
import { GeneratorValue, Group } from '../values/sequences.js';
import { reverseText } from '../values/text.js';
import { Undefined, type Value, ValueSet } from '../values/values.js';

function keyGetter(attribute: Value, caseSensitive: Value, fallback: Value = null): (item: Value) => Value {
  const get = pathGetter(attribute, fallback);
  return (item) => {
    const key = get(item);
    return typeof key === 'string' && !truthy(caseSensitive) ? asText(key).toLowerCase() : key;
  };
}

function orUndefined(item: Value | undefined, which: string): Value {
  return item === undefined ? new Undefined(`there is no ${which} item, as the sequence is empty`) : item;
}

function extreme(sign: number, which: string) {
  return (value: Value, caseSensitive: Value = false, attribute: Value = null): Value => {
    const key = keyGetter(attribute, caseSensitive);
    let best: Value | undefined;
    for (const item of eachItem(value)) if (best === undefined || sign * compare(key(item), key(best)) > 0) best = item;
    return orUndefined(best, which);
  };
}

function positiveCount(value: Value): number {
  const count = asIndex(value);
  if (count < 1) throw new TemplateFault('the count must be at least 1');
  return count;
}

function batch(value: Value, size: Value, filler: Value = null): Value {
  const count = positiveCount(size);
  const items = eachItem(value);
  const batches: Value[][] = [];
  for (let at = 0; at < items.length; at += count) batches.push(items.slice(at, at + count));
  const last = batches.at(-1);
  if (last && filler !== null) {
    checkItemCount(count);
    charge(count);
    while (last.length < count) last.push(filler);
  }
  return new GeneratorValue(batches);
}

function slice(value: Value, slices: Value, filler: Value = null): Value {
  const count = positiveCount(slices);
  checkItemCount(count);
  charge(count * 2);
  const items = eachItem(value);
  const longer = items.length % count;
  const start = (index: number): number => index * Math.floor(items.length / count) + Math.min(index, longer);
  return new GeneratorValue(
    Array.from({ length: count }, (_, index) => {
      const part = items.slice(start(index), start(index + 1));
      return filler !== null && index >= longer ? [...part, filler] : part;
    }),
  );
}

function groupBy(value: Value, attribute: Value, fallback: Value = null, caseSensitive: Value = false): Value {
  const key = keyGetter(attribute, caseSensitive, fallback);
  const groups: [Value, ...Value[]][] = [];
  for (const item of sortedBy(iterate(value), key, false)) {
    const last = groups.at(-1);
    if (last && equals(key(last[0]), key(item))) last.push(item);
    else groups.push([item]);
  }
  const label = pathGetter(attribute, fallback);
  return groups.map((items) => new Group([label(items[0]), items]));
}

export const COLLECTION_FILTERS = defineMethods<Value>({
  'default|d(default_value?, boolean?)': (value, fallback = '', boolean = false) =>
    value instanceof Undefined || (truthy(boolean) && !truthy(value)) ? fallback : value,
  'attr(name)': (value, name) => {
    const attribute = ownAttribute(value, asText(name));
    return attribute === undefined ? missing(value, name) : attribute;
  },
  'length|count()': (value) => {
    if (value instanceof GeneratorValue)
      throw new TemplateFault("a generator has no length. Add '| list' before '| length'");
    const size = sizeOf(value);
    if (size === undefined) throw wrongType('something with a length', value);
    return BigInt(size);
  },
  'list()': toList,
  'items()': (value) => new GeneratorValue(value instanceof Undefined ? [] : pairsOf(asMapping(value))),
  'first()': (value) => orUndefined(value instanceof GeneratorValue ? value.next() : iterate(value)[0], 'first'),
  'last()': (value) => orUndefined(iterate(value).at(-1), 'last'),
  'random()': (value) => {
    const items = iterate(value);
    return orUndefined(items[Math.floor(Math.random() * items.length)], 'random');
  },
  'min(case_sensitive?, attribute?)': extreme(-1, 'smallest'),
  'max(case_sensitive?, attribute?)': extreme(1, 'largest'),
  'sum(attribute?, start?)': (value, attribute = null, start = 0n) =>
    eachItem(value)
      .map(pathGetter(attribute))
      .reduce((total, item) => arithmetic('+', total, item), start),
  'join(d?, attribute?)': (value, separator = '', attribute = null) => {
    const get = pathGetter(attribute);
    return joinBounded(iterate(value), str(separator), (item) => str(get(item)));
  },
  'reverse()': (value) => {
    if (typeof value === 'string') return reverseText(value);
    const reversed = toList(value).reverse();
    return value instanceof GeneratorValue || value instanceof ValueSet ? reversed : new GeneratorValue(reversed);
  },
  'sort(reverse?, case_sensitive?, attribute?)': (value, reverse = false, caseSensitive = false, attribute = null) => {
    const paths = typeof attribute === 'string' ? asText(attribute).split(',') : [attribute];
    const keys = paths.map((path) => keyGetter(path, caseSensitive));
    return sortedBy(iterate(value), (item) => keys.map((key) => key(item)), truthy(reverse));
  },
  'dictsort(case_sensitive?, by?, reverse?)': (value, caseSensitive = false, by = 'key', reverse = false) => {
    if (by !== 'key' && by !== 'value') throw new TemplateFault("dictsort sorts by 'key' or by 'value'");
    return sortedBy(pairsOf(asMapping(value)), keyGetter(by === 'key' ? 0n : 1n, caseSensitive), truthy(reverse));
  },
  'unique(case_sensitive?, attribute?)': (value, caseSensitive = false, attribute = null) => {
    const key = keyGetter(attribute, caseSensitive);
    const seen = new ValueSet();
    const firsts: Value[] = [];
    for (const item of iterate(value)) {
      const itemKey = key(item);
      if (!seen.has(itemKey)) firsts.push(item);
      seen.add(itemKey);
    }
    return new GeneratorValue(firsts);
  },
  'batch(linecount, fill_with?)': batch,
  'slice(slices, fill_with?)': slice,
  'groupby(attribute, default?, case_sensitive?)': groupBy,
});
