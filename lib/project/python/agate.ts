import { didYouMean } from '../../files/text/suggest.js';
import {
  type Call,
  compare,
  Dict,
  equals,
  HostObject,
  iterate,
  repr,
  str,
  TemplateFault,
  Tuple,
  toJson,
  truthy,
  type Value,
  ValueSet,
} from '../../jinja/index.js';
import { own } from '../data.js';
import { type Argument, asInteger, define, isNone, type Members, Module } from './objects.js';

interface Field {
  readonly name: string;
  /** agate's name for its type. */
  readonly kind: string;
}

type Row = readonly Value[];

const UNSUPPORTED_METHODS = ['aggregate', 'compute', 'join', 'pivot', 'normalize', 'denormalize', 'homogenize', 'bins'];

/** A row, a column or a list of either: read by position or by name. */
class Sequence extends HostObject {
  constructor(
    readonly typeName: string,
    private readonly values: readonly Value[],
    private readonly names: readonly Value[] = [],
    private readonly extras: Members = {},
  ) {
    super();
  }

  override item(key: Value): Value | undefined {
    if (typeof key === 'bigint') return this.values.at(Number(key));
    return this.values[
      typeof key === 'string' ? this.names.indexOf(key) : this.names.findIndex((name) => equals(name, key))
    ];
  }

  override attribute(name: string): Value | undefined {
    const pairs = (): [Value, Value][] => this.names.map((key, index) => [key, this.values[index] ?? null]);
    const members: Members = {
      values: () => new Tuple(this.values),
      keys: () => new Tuple(this.names),
      items: () => new Tuple(pairs().map((pair) => new Tuple(pair))),
      dict: () => new Dict(pairs()),
      get: ([key = null, fallback = null]) => {
        const found = this.item(key);
        return found === undefined ? fallback : found;
      },
      ...this.extras,
    };
    return own(members, name);
  }

  override iterate(): readonly Value[] {
    return this.values;
  }

  override length(): number {
    return this.values.length;
  }

  override equals(other: Value): boolean {
    return equals([...this.values], other instanceof Sequence ? [...other.values] : other);
  }

  override repr(): string {
    return `<agate.${this.typeName}: ${repr(new Tuple(this.values))}>`;
  }
}

/** A query's result, with the methods of the Python library agate that pick, order and show its rows. */
export function agateTable(fields: readonly Field[], data: readonly Row[], print: (text: string) => void): Value {
  const names = fields.map(({ name }) => name);
  const types = fields.map(({ kind }) => new Module(kind, {}));
  const rows = data.map((row) => new Sequence('Row', row, names));
  const columns = names.map((name, place) =>
    columnOf(
      name,
      types[place] ?? null,
      data.map((row) => row[place] ?? null),
    ),
  );
  const withRows = (kept: readonly Row[]): Value => agateTable(fields, kept, print);
  const withColumns = (places: readonly number[]): Value =>
    agateTable(
      places.flatMap((place) => fields[place] ?? []),
      data.map((row) => places.map((place) => row[place] ?? null)),
      print,
    );
  const placesOf = (key: Argument): number[] => (typeof key === 'object' && key ? iterate(key) : [key]).map(placeOf);
  const placeOf = (key: Argument): number => {
    const place = typeof key === 'bigint' ? Number(key) : names.indexOf(str(key ?? null));
    if (names[place] !== undefined) return place;
    throw new TemplateFault(`The result has no column ${repr(key ?? null)}.${didYouMean(str(key ?? null), names)}`);
  };
  /** Each row with what a macro returns for it, or with its values in the named columns. */
  const keyed = async (key: Argument, call: Call): Promise<{ row: Row; key: Row }[]> => {
    const isMacro = typeof key === 'function' || (key instanceof HostObject && key.call !== undefined);
    const places = isMacro ? [] : isNone(key) ? [...names.keys()] : placesOf(key);
    const found = [];
    for (const [index, row] of data.entries()) {
      const values = isMacro ? [await call.invoke(key, [rows[index] ?? null])] : places.map((at) => row[at] ?? null);
      found.push({ row, key: values });
    }
    return found;
  };
  const passing = async (test: Argument, call: Call): Promise<Row[]> =>
    (await keyed(test, call)).filter(({ key }) => truthy(key[0] ?? null)).map(({ row }) => row);
  const groups = async (by: Argument, call: Call): Promise<{ key: Row; members: Row[] }[]> => {
    const places = new Dict();
    const found: { key: Row; members: Row[] }[] = [];
    for (const { row, key } of await keyed(by, call)) {
      const group = found[Number(places.get(new Tuple(key)) ?? -1)];
      if (group) group.members.push(row);
      else places.set(new Tuple(key), found.push({ key, members: [row] }) - 1);
    }
    return found;
  };

  return new Sequence('Table', rows, [], {
    rows: new Sequence('MappedSequence', rows),
    columns: new Sequence('MappedSequence', columns, names),
    column_names: new Tuple(names),
    column_types: new Tuple(types),
    select: define('select', ['key'], ([key]) => withColumns(placesOf(key))),
    exclude: define('exclude', ['key'], ([key]) =>
      withColumns([...names.keys()].filter((at) => !placesOf(key).includes(at))),
    ),
    rename: define('rename', ['column_names'], ([given = null]) => {
      const renamed = fields.map(({ name, kind }, place) => ({
        name: str((given instanceof Dict ? given.get(name) : iterate(given)[place]) ?? name),
        kind,
      }));
      return agateTable(renamed, data, print);
    }),
    where: define('where', ['test'], async ([test], call) => withRows(await passing(test, call))),
    find: define('find', ['test'], async ([test], call) => {
      const [first] = await passing(test, call);
      return first ? new Sequence('Row', first, names) : null;
    }),
    order_by: define('order_by', ['key', 'reverse?'], async ([key, reverse], call) => {
      const direction = truthy(reverse ?? false) ? -1 : 1;
      const sorted = (await keyed(key, call)).sort((left, right) => direction * nullsLast(left.key, right.key));
      return withRows(sorted.map(({ row }) => row));
    }),
    limit: define('limit', ['start_or_stop?', 'stop?'], ([first, stop]) => {
      const [from, to] = isNone(stop) ? [null, first] : [first, stop];
      return withRows(data.slice(asInteger(from, 'the start', 0), asInteger(to, 'the end', data.length)));
    }),
    distinct: define('distinct', ['key?'], async ([key], call) =>
      withRows((await groups(key, call)).flatMap(({ members }) => members.slice(0, 1))),
    ),
    group_by: define('group_by', ['key'], async ([by], call) => {
      const found = await groups(by, call);
      const keys = found.map(({ key }) => key[0] ?? null);
      return new Sequence(
        'TableSet',
        found.map(({ members }) => withRows(members)),
        keys,
      );
    }),
    ...printers(names, data, print),
    ...Object.fromEntries(UNSUPPORTED_METHODS.map((name) => [name, unsupported(name)])),
  });
}

function printers(names: readonly string[], data: readonly Row[], print: (text: string) => void): Members {
  const printing =
    (text: () => string): Value =>
    (): Value => {
      print(text());
      return null;
    };
  const lines = (join: (cells: string[]) => string): string =>
    [names, ...data].map((row) => join(row.map((cell) => str(cell ?? '')))).join('\n');
  const csvCell = (text: string): string => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const jsonCell = (value: Argument): Value => (value instanceof HostObject ? str(value) : (value ?? null));
  return {
    print_table: printing(() => lines((cells) => `| ${cells.join(' | ')} |`)),
    print_csv: printing(() => lines((cells) => cells.map(csvCell).join(','))),
    print_json: printing(() => toJson(data.map((row) => new Dict(names.map((name, at) => [name, jsonCell(row[at])]))))),
  };
}

function columnOf(name: string, type: Value, values: readonly Value[]): Value {
  const withoutNulls = (): Value[] => values.filter((value) => value !== null);
  return new Sequence('Column', values, [], {
    name,
    data_type: type,
    values_distinct: () => new Tuple([...new ValueSet(values)]),
    values_without_nulls: () => new Tuple(withoutNulls()),
    values_sorted: () => values.toSorted((left, right) => nullsLast([left], [right])),
    values_without_nulls_sorted: () => withoutNulls().sort(compare),
  });
}

function nullsLast(left: Row, right: Row): number {
  for (const [place, one] of left.entries()) {
    const other = right[place] ?? null;
    const order = one === null || other === null ? Number(one === null) - Number(other === null) : compare(one, other);
    if (order !== 0) return order;
  }
  return 0;
}

function unsupported(name: string): Value {
  return () => {
    throw new TemplateFault(`annals does not support a result's ${name}(). Do that in the query.`, 'unsupported');
  };
}
