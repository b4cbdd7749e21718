import { TemplateFault } from '../fault.js';
import { charge, chargeItems, checkItemCount } from '../limits.js';
import { defineMethods, type Method } from '../values/arguments.js';
import { equals, isSubset, sortedBy } from '../values/comparison.js';
import { repr } from '../values/printing.js';
import { asIndex, eachItem, keyValuePairs, toList, truthy } from '../values/protocols.js';
import { DictView } from '../values/sequences.js';
import { Dict, type Kwargs, Tuple, type Value, ValueSet } from '../values/values.js';

/** A method that changes its object and gives None. */
function mutator<Self>(run: (self: Self, ...args: Value[]) => void): (self: Self, ...args: Value[]) => null {
  return (self, ...args) => {
    run(self, ...args);
    return null;
  };
}

function throwNotFound(value: Value, container: string): never {
  throw new TemplateFault(`${repr(value)} is not in the ${container}`);
}

function positionOf(items: readonly Value[], value: Value, start = 0, end = items.length): number {
  const from = start < 0 ? start + items.length : start;
  const to = end < 0 ? end + items.length : end;
  const index = items.findIndex((item, at) => equals(item, value) && at >= from && at < to);
  return index < 0 ? throwNotFound(value, 'list') : index;
}

/** Moving items in place costs far less than copying them. */
function splice(list: Value[], at: number, count: number, ...added: Value[]): Value[] {
  charge(list.length / 1024);
  checkItemCount(list.length + added.length);
  return list.splice(at, count, ...added);
}

export const TUPLE_METHODS = defineMethods<readonly Value[]>({
  'count(value)': (items, value) => BigInt(items.filter((item) => equals(item, value)).length),
  'index(value, start?, stop?)': (items, value, start = 0n, stop = BigInt(items.length)) =>
    BigInt(positionOf(items, value, asIndex(start), asIndex(stop))),
});

export const LIST_METHODS = defineMethods<Value[]>(
  {
    'append(value)': mutator((list, value) => checkItemCount(list.push(value))),
    'extend(iterable)': mutator((list, items) => {
      for (const item of toList(items)) checkItemCount(list.push(item));
    }),
    'insert(index, value)': mutator((list, index, value) => splice(list, asIndex(index), 0, value)),
    'remove(value)': mutator((list, value) => splice(list, positionOf(list, value), 1)),
    'pop(index?)': (list, index = -1n) => {
      const at = asIndex(index);
      if (list.at(at) === undefined) throw new TemplateFault(`cannot pop item ${at} of a list of ${list.length}`);
      return splice(list, at, 1)[0] ?? null;
    },
    'clear()': mutator((list) => list.splice(0)),
    'copy()': toList,
    'reverse()': mutator((list) => chargeItems(list.reverse().length)),
    'sort(reverse?)': mutator((list, reverse = false) =>
      Object.assign(
        list,
        sortedBy(list, (item) => item, truthy(reverse)),
      ),
    ),
  },
  Object.fromEntries(TUPLE_METHODS),
);

/** Python's `dict.update`, which `dict(…)` and `namespace(…)` share. */
export function updateDict(dict: Dict, args: readonly Value[], kwargs: Kwargs): Dict {
  if (args.length > 1) throw new TemplateFault(`expected at most 1 positional argument, found ${args.length}`);
  for (const source of args) {
    for (const [key = null, value = null] of keyValuePairs(source)) dict.set(key, value);
  }
  for (const [key, value] of kwargs) dict.set(key, value);
  return dict;
}

export function pairsOf(dict: Dict): Tuple[] {
  return dict.entries().map((entry) => new Tuple(entry));
}

export const DICT_METHODS = defineMethods<Dict>(
  {
    'get(key, default?)': (dict, key, fallback = null) => (dict.has(key) ? (dict.get(key) ?? null) : fallback),
    'keys()': (dict) => new DictView('dict_keys', dict.keys()),
    'values()': (dict) => new DictView('dict_values', dict.values()),
    'items()': (dict) => new DictView('dict_items', pairsOf(dict)),
    'copy()': (dict) => new Dict(dict),
    'clear()': mutator((dict) => dict.clear()),
    'fromkeys(iterable, value?)': (_, keys, value = null) => new Dict(eachItem(keys).map((key) => [key, value])),
    'setdefault(key, default?)': (dict, key, fallback = null) =>
      (dict.has(key) ? dict : dict.set(key, fallback)).get(key) ?? null,
    'pop(key, default?)': (dict, key, fallback?: Value) => {
      const value = dict.has(key) ? dict.get(key) : fallback;
      dict.delete(key);
      return value === undefined ? throwNotFound(key, 'dict') : value;
    },
    'popitem()': (dict) => {
      const last = dict.entries().at(-1);
      if (!last) throw new TemplateFault('cannot pop from an empty dict');
      dict.delete(last[0]);
      return new Tuple(last);
    },
  },
  {
    update: (dict, args, kwargs) => {
      updateDict(dict, args, kwargs);
      return null;
    },
  },
);

function setOf(value: Value): ValueSet {
  return new ValueSet(eachItem(value));
}

/** A set operation in both its forms: the one that makes a new set, and the one that changes the set. */
function setOperation(
  name: string,
  inPlace: string,
  combine: (a: ValueSet, b: ValueSet) => Value[],
): Record<string, Method<ValueSet>> {
  const apply = (set: ValueSet, others: readonly Value[]): ValueSet =>
    others.reduce<ValueSet>((result, other) => new ValueSet(combine(result, setOf(other))), new ValueSet(set));
  return {
    [name]: apply,
    [inPlace]: (set, others) => {
      const result = apply(set, others);
      set.clear();
      for (const member of result) set.add(member);
      return null;
    },
  };
}

function without(a: ValueSet, b: ValueSet): Value[] {
  return a.values().filter((member) => !b.has(member));
}

export const SET_METHODS = defineMethods<ValueSet>(
  {
    'add(value)': mutator((set, value) => set.add(value)),
    'discard(value)': mutator((set, value) => set.delete(value)),
    'remove(value)': mutator((set, value) => set.delete(value) || throwNotFound(value, 'set')),
    'pop()': (set) => {
      const [first] = set;
      if (first === undefined) throw new TemplateFault('cannot pop from an empty set');
      set.delete(first);
      return first;
    },
    'clear()': mutator((set) => set.clear()),
    'copy()': (set) => new ValueSet(set),
    'issubset(other)': (set, other) => isSubset(set, setOf(other)),
    'issuperset(other)': (set, other) => isSubset(setOf(other), set),
    'isdisjoint(other)': (set, other) => !eachItem(other).some((member) => set.has(member)),
  },
  {
    ...setOperation('union', 'update', (a, b) => [...a, ...b]),
    ...setOperation('intersection', 'intersection_update', (a, b) => a.values().filter((member) => b.has(member))),
    ...setOperation('difference', 'difference_update', without),
    ...setOperation('symmetric_difference', 'symmetric_difference_update', (a, b) => [
      ...without(a, b),
      ...without(b, a),
    ]),
  },
);
