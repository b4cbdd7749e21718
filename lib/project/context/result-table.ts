import type { Cell, Table } from '../../database/database.js';
import { Dict, equals, HostObject, repr, str, Tuple, type Value, ValueSet } from '../../jinja/index.js';
import { own } from '../data.js';
import { Moment } from '../python/datetime.js';
import { Decimal } from '../python/decimal.js';
import { type Members, Module } from '../python/objects.js';

/** A row, a column or a list of either: read by position or by name. */
class Sequence extends HostObject {
  constructor(
    readonly typeName: string,
    private readonly values: readonly Value[],
    private readonly names: readonly string[] = [],
    private readonly extras: Members = {},
  ) {
    super();
  }

  override item(key: Value): Value | undefined {
    if (typeof key === 'bigint') return this.values.at(Number(key));
    return typeof key === 'string' ? this.values[this.names.indexOf(key)] : undefined;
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

function kindOf(type: string): 'Integer' | 'Number' | 'Boolean' | 'Date' | 'DateTime' | 'Text' {
  if (/^(?:smallint|integer|bigint)$/.test(type)) return 'Integer';
  if (/^(?:numeric(?:\(.*\))?|real|double precision)$/.test(type)) return 'Number';
  if (/^timestamp.*zone$/.test(type)) return 'DateTime';
  if (type === 'date') return 'Date';
  return type === 'boolean' ? 'Boolean' : 'Text';
}

/** What Python has no value for, such as `infinity`, stays text. */
const READERS: Readonly<Record<ReturnType<typeof kindOf>, (cell: string) => Value | undefined>> = {
  Integer: BigInt,
  Number: Decimal.parse,
  Boolean: (cell) => cell.startsWith('t'),
  Date: (cell) => Moment.parse(cell)?.date,
  DateTime: Moment.parse,
  Text: (cell) => cell,
};

/** What `load_result` gives: the table in agate's shape, its rows as tuples, and the response. */
export function queryResult({ columns, rows }: Table, print: (line: string) => void): Dict {
  const kinds = columns.map((column) => kindOf(column.type));
  const read = (cell: Cell, index: number): Value =>
    cell === null ? null : (READERS[kinds[index] ?? 'Text'](cell) ?? cell);
  const data = rows.map((row) => row.map(read));
  const names = columns.map((column) => column.name);
  const types = kinds.map((kind) => new Module(kind, {}));
  const rowValues = data.map((row) => new Sequence('Row', row, names));
  const columnValues = names.map((name, index) => {
    const values = data.map((row) => row[index] ?? null);
    return new Sequence('Column', values, [], {
      name,
      data_type: types[index] ?? null,
      values_distinct: () => new Tuple([...new ValueSet(values)]),
      values_without_nulls: () => new Tuple(values.filter((value) => value !== null)),
    });
  });
  const table = new Sequence('Table', rowValues, [], {
    rows: new Sequence('MappedSequence', rowValues),
    columns: new Sequence('MappedSequence', columnValues, names),
    column_names: new Tuple(names),
    column_types: new Tuple(types),
    print_table: () => {
      print([names, ...data].map((row) => `| ${row.map((cell) => str(cell ?? '')).join(' | ')} |`).join('\n'));
      return null;
    },
  });
  const response = columns.length > 0 ? { code: 'SELECT', rows_affected: BigInt(rows.length) } : {};
  return new Dict([
    ['table', table],
    ['data', data.map((row) => new Tuple(row))],
    ['response', new Dict(Object.entries(response))],
  ]);
}
