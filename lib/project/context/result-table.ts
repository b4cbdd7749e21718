import type { Cell, Table } from '../../database/database.js';
import { Dict, Tuple, type Value } from '../../jinja/index.js';
import { agateTable } from '../python/agate.js';
import { Moment } from '../python/datetime.js';
import { Decimal } from '../python/decimal.js';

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
  const fields = columns.map(({ name, type }) => ({ name, kind: kindOf(type) }));
  const read = (cell: Cell, index: number): Value =>
    cell === null ? null : (READERS[fields[index]?.kind ?? 'Text'](cell) ?? cell);
  const data = rows.map((row) => row.map(read));
  const response = columns.length > 0 ? { code: 'SELECT', rows_affected: BigInt(rows.length) } : {};
  return new Dict([
    ['table', agateTable(fields, data, print)],
    ['data', data.map((row) => new Tuple(row))],
    ['response', new Dict(Object.entries(response))],
  ]);
}
