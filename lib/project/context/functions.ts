import { UsageError } from '../../errors.js';
import { md5 } from '../../files/text/hash.js';
import {
  Dict,
  type HostFunction,
  iterate,
  str,
  TemplateFault,
  Tuple,
  toJson,
  truthy,
  type Value,
  ValueSet,
} from '../../jinja/index.js';
import { toValue } from '../data.js';
import { type Argument, asText, define, type Members } from '../python/objects.js';

/** dbt's conversions give their default, or None, for what they cannot convert. */
async function orDefault(fallback: Argument, convert: () => Value | Promise<Value>): Promise<Value> {
  try {
    return await convert();
  } catch (error) {
    // Any other error is a defect of ours, which must not pass for None.
    if (!(error instanceof TemplateFault || error instanceof UsageError || error instanceof SyntaxError)) throw error;
    return fallback ?? null;
  }
}

/** JSON.parse alone would round long integers and turn `1.0` into `1`. */
export function fromJson(text: string): Value {
  JSON.parse(text);
  const tagged = text.replace(/"(?:\\.|[^"\\])*"|-?\d[\d.eE+-]*/g, (token) =>
    token.startsWith('"') ? token : `{"$number":"${token}"}`,
  );
  return toValue(JSON.parse(tagged));
}

function zip(lists: readonly Value[]): Value {
  const columns = lists.map(iterate);
  const length = lists.length === 0 ? 0 : Math.min(...columns.map((column) => column.length));
  return Array.from({ length }, (_, index) => new Tuple(columns.map((column) => column[index] ?? null)));
}

/** Of a dict of lists, the items that another lacks under the same key. Letter case plays no part. */
function missingFrom(left: Argument, right: Argument): Value {
  if (!(left instanceof Dict && right instanceof Dict)) throw new TemplateFault('diff_of_two_dicts takes two dicts.');
  const folded = (value: Value): string => str(value).toLowerCase();
  const others = new Map([...right].map(([key, items]) => [folded(key), iterate(items).map(folded)]));
  const missing = [...left].map(([key, items]): [Value, Value[]] => [
    key,
    iterate(items).filter((item) => !others.get(folded(key))?.includes(folded(item))),
  ]);
  return new Dict(missing.filter(([key, items]) => items.length > 0 || !others.has(folded(key))));
}

/** The functions of dbt's context that depend on nothing but their arguments. */
export const pureFunctions: Members = {
  fromjson: define('fromjson', ['string', 'default?'], ([text, fallback]) =>
    orDefault(fallback, () => fromJson(asText(text, 'the JSON'))),
  ),
  // As in dbt, `default` does not stand in for what JSON cannot hold, such as a date.
  tojson: define('tojson', ['value', 'default?', 'sort_keys?'], ([value, , sortKeys]) =>
    toJson(value ?? null, { sortKeys: truthy(sortKeys ?? false) }),
  ),
  fromyaml: define('fromyaml', ['value', 'default?'], async ([text, fallback]) => {
    const { fromYaml } = await import('./yaml-functions.js');
    return orDefault(fallback, () => fromYaml(asText(text, 'the YAML')));
  }),
  toyaml: define('toyaml', ['value', 'default?', 'sort_keys?'], async ([value, fallback, sortKeys]) => {
    const { toYaml } = await import('./yaml-functions.js');
    return orDefault(fallback, () => toYaml(value ?? null, truthy(sortKeys ?? false)));
  }),
  set: define('set', ['value', 'default?'], ([value, fallback]) =>
    orDefault(fallback, () => new ValueSet(iterate(value ?? null))),
  ),
  set_strict: ([value = null]) => new ValueSet(iterate(value)),
  zip: (args, kwargs) => orDefault(kwargs.get('default'), () => zip(args)),
  zip_strict: zip,
  diff_of_two_dicts: define('diff_of_two_dicts', ['dict_a', 'dict_b'], ([left, right]) => missingFrom(left, right)),
  try_or_compiler_error: async ([message = '', callee = null, ...args], kwargs, call) => {
    try {
      return await call.invoke(callee, args, kwargs);
    } catch (error) {
      if (!(error instanceof TemplateFault || error instanceof UsageError)) throw error;
      throw new TemplateFault(str(message), 'compiler_error');
    }
  },
  local_md5: define('local_md5', ['value'], ([text]) => md5(asText(text, 'the value'))),
};

const keep: HostFunction = ([value = null]) => value;
const isList: HostFunction = ([value]) => Array.isArray(value);

/** In SQL these filters change nothing, as in dbt. */
export const sqlFilters: ReadonlyMap<string, HostFunction> = new Map([
  ['as_bool', keep],
  ['as_number', keep],
  ['as_native', keep],
  ['as_text', keep],
  ['is_list', isList],
]);

function toNative(value: Value): Value {
  if (typeof value !== 'string') return value;
  const words: Record<string, string> = { True: 'true', False: 'false', None: 'null' };
  const json = value.replace(/"(?:\\.|[^"\\])*"|'((?:\\.|[^'\\])*)'|True|False|None/g, (token, quoted?: string) =>
    quoted === undefined ? (words[token] ?? token) : JSON.stringify(quoted.replace(/\\(['\\])/g, '$1')),
  );
  try {
    return fromJson(json);
  } catch {
    return value;
  }
}

function nativeFilter(name: string, types: readonly string[]): [string, HostFunction] {
  return [
    name,
    ([value = null]) => {
      const native = toNative(value);
      if (types.includes(typeof native)) return native;
      throw new TemplateFault(`${name} cannot convert '${str(value)}'.`);
    },
  ];
}

/** In YAML they give a value its type. */
export const yamlFilters: ReadonlyMap<string, HostFunction> = new Map([
  nativeFilter('as_bool', ['boolean']),
  nativeFilter('as_number', ['bigint', 'number']),
  ['as_native', ([value = null]) => toNative(value)],
  ['as_text', ([value = null]) => str(value)],
  ['is_list', isList],
]);
