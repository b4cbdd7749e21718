/** Jinja's built-in filters (`x | upper`) and tests (`x is defined`), looked up by name. */

import { TemplateFault } from '../fault.js';
import { checkTextSize } from '../limits.js';
import { pathGetter } from '../operations/access.js';
import { arithmetic } from '../operations/arithmetic.js';
import { isLower, isUpper } from '../operations/string-methods.js';
import type { Environment } from '../render/scope.js';
import { bindArguments, defineMethods } from '../values/arguments.js';
import { COMPARISONS, equals } from '../values/comparison.js';
import { str, textOf } from '../values/printing.js';
import { asText, eachItem, isIterable, mappingOf, numberOf, sizeOf, truthy } from '../values/protocols.js';
import { DictView, GeneratorValue } from '../values/sequences.js';
import { type Call, HostObject, type Kwargs, Undefined, type Value, ValueSet } from '../values/values.js';
import { COLLECTION_FILTERS } from './collections.js';
import { NUMBER_FILTERS } from './numbers.js';
import { TEXT_FILTERS } from './text.js';

/** A filter or test as the template wrote it. */
interface FilterOrTest {
  readonly name: string;
  readonly args: readonly Value[];
  readonly kwargs: Kwargs;
}

const FILTERS = new Map([...TEXT_FILTERS, ...NUMBER_FILTERS, ...COLLECTION_FILTERS]);
const SELECTORS = new Set(['select', 'reject', 'selectattr', 'rejectattr']);
const HTML_FILTERS = new Set(['striptags', 'urlize', 'xmlattr']);

const TESTS = defineMethods<Value>({
  'defined()': (value) => !(value instanceof Undefined),
  'undefined()': (value) => value instanceof Undefined,
  'none()': (value) => value === null,
  'boolean()': (value) => typeof value === 'boolean',
  'true()': (value) => value === true,
  'false()': (value) => value === false,
  'integer()': (value) => typeof value === 'bigint',
  'float()': (value) => typeof value === 'number',
  'number()': (value) => numberOf(value) !== undefined,
  'string()': (value) => typeof value === 'string',
  'mapping()': (value) => mappingOf(value) !== undefined,
  'iterable()': isIterable,
  'sequence()': (value) => sizeOf(value) !== undefined && !(value instanceof ValueSet || value instanceof DictView),
  'callable()': (value) =>
    typeof value === 'function' ||
    value instanceof Undefined ||
    (value instanceof HostObject && value.call !== undefined),
  'lower()': (value) => isLower(textOf(value)),
  'upper()': (value) => isUpper(textOf(value)),
  'odd()': (value) => equals(arithmetic('%', value, 2n), 1n),
  'even()': (value) => equals(arithmetic('%', value, 2n), 0n),
  'divisibleby(num)': (value, divisor) => equals(arithmetic('%', value, divisor), 0n),
  'sameas(other)': (value, other) => value === other,
  'in(seq)': COMPARISONS.in,
  '==|eq|equalto(other)': COMPARISONS['=='],
  '!=|ne(other)': COMPARISONS['!='],
  '<|lt|lessthan(other)': COMPARISONS['<'],
  '<=|le(other)': COMPARISONS['<='],
  '>|gt|greaterthan(other)': COMPARISONS['>'],
  '>=|ge(other)': COMPARISONS['>='],
});

export function applyTest(value: Value, { name, args, kwargs }: FilterOrTest, environment: Environment): boolean {
  const test = TESTS.get(name);
  if (test) return test(value, args, kwargs) === true;
  const askedName = typeof value === 'string' ? value : '';
  if (name === 'test') return TESTS.has(askedName) || askedName === 'test' || askedName === 'filter';
  if (name === 'filter')
    return askedName === 'map' || [FILTERS, SELECTORS, environment.filters].some((names) => names?.has(askedName));
  throw new TemplateFault(
    `there is no test named '${name}'${name === 'null' || name === 'None' ? ". Write 'none'" : ''}`,
  );
}

export function applyFilter(
  value: Value,
  use: FilterOrTest,
  environment: Environment,
  call: Call,
): Value | Promise<Value> {
  const { name, args, kwargs } = use;
  const fromHost = environment.filters?.get(name);
  if (fromHost) return fromHost([value, ...args], kwargs, call);
  const builtIn = FILTERS.get(name);
  if (builtIn) {
    const result = builtIn(value, args, kwargs);
    if (typeof result === 'string') checkTextSize(result.length);
    return result;
  }
  if (name === 'map') return map(truthy(value) ? eachItem(value) : [], use, environment, call);
  if (SELECTORS.has(name)) return select(truthy(value) ? eachItem(value) : [], use, environment);
  throw new TemplateFault(
    HTML_FILTERS.has(name) ? `the HTML filter '${name}' is not supported` : `there is no filter named '${name}'`,
  );
}

function map(
  items: readonly Value[],
  { args, kwargs }: FilterOrTest,
  environment: Environment,
  call: Call,
): Value | Promise<Value> {
  const [name, ...rest] = args;
  if (name === undefined) {
    const [attribute = null, fallback] = bindArguments('map', ['attribute', 'default?'], [], kwargs);
    return new GeneratorValue(items.map(pathGetter(attribute, fallback)));
  }
  const use = { name: asText(name), args: rest, kwargs };
  const results: Value[] = [];
  const resume = (): Value | Promise<Value> => {
    while (results.length < items.length) {
      const result = applyFilter(items[results.length] ?? null, use, environment, call);
      if (result instanceof Promise) {
        return result.then((settled) => {
          results.push(settled);
          return resume();
        });
      }
      results.push(result);
    }
    return new GeneratorValue(results);
  };
  return resume();
}

function select(items: readonly Value[], { name, args, kwargs }: FilterOrTest, environment: Environment): Value {
  const [attribute, test, ...rest] = name.endsWith('attr') ? args : [null, ...args];
  if (attribute === undefined) throw new TemplateFault(`${name} needs the name of an attribute`);
  const get = pathGetter(attribute);
  const use = test === undefined ? undefined : { name: str(test), args: rest, kwargs };
  const passes = (value: Value): boolean => (use ? applyTest(value, use, environment) : truthy(value));
  return new GeneratorValue(items.filter((item) => passes(get(item)) === name.startsWith('select')));
}
