import type { Cell, Table } from '../../database/database.js';
import { Dict, str, Tuple, toJson, type Value } from '../../jinja/index.js';
import { agateTable } from '../python/agate.js';
import { DAY, SECOND } from '../python/calendar.js';
import { Moment } from '../python/datetime.js';
import { Decimal } from '../python/decimal.js';
import { Timedelta } from '../python/timedelta.js';
import { fromJson } from './functions.js';

const JSON_SPELLINGS = new Map(Object.entries({ '{': '[', '}': ']', ',': ', ', NULL: 'null' }));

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

/** As in dbt, JSON and arrays come as JSON text, and a float keeps its point. */
export function readCell(cell: string, type: string): Value {
  if (type === 'json' || type === 'jsonb') return readJson(cell);
  if (type.endsWith('[]')) return arrayAsJson(cell, kindOf(type.slice(0, -2)));
  if (type.startsWith('interval')) return readInterval(cell);
  const isWholeFloat = /^(?:real|double precision)$/.test(type) && /^-?\d+$/.test(cell);
  return READERS[kindOf(type)](isWholeFloat ? `${cell}.0` : cell) ?? cell;
}

const INTERVAL = /^(?:(\S+) years? ?)?(?:(\S+) mons? ?)?(?:(\S+) days? ?)?(?:([+-])?(\d+):(\d\d):(\d\d)(?:\.(\d+))?)?$/;

/** As in dbt, the text of a timedelta, in which a month has 30 days and a year 365. */
function readInterval(cell: string): string {
  const parts = INTERVAL.exec(cell);
  if (!parts) return cell;
  const [, years = 0, months = 0, days = 0, sign, hours = 0, minutes = 0, seconds = 0, fraction = ''] = parts;
  const allDays = BigInt(years) * 365n + BigInt(months) * 30n + BigInt(days);
  const time =
    (BigInt(hours) * 3600n + BigInt(minutes) * 60n + BigInt(seconds)) * SECOND + BigInt(fraction.padEnd(6, '0'));
  return new Timedelta(allDays * DAY + (sign === '-' ? -time : time)).str();
}

function readJson(cell: string): Value {
  const value = fromJson(cell);
  return Array.isArray(value) || value instanceof Dict ? toJson(value) : value;
}

/** From PostgreSQL's `{1,"a b",NULL}`, which may start with its bounds. */
function arrayAsJson(cell: string, kind: ReturnType<typeof kindOf>): string {
  return cell.slice(cell.indexOf('{')).replace(/"((?:\\.|[^"\\])*)"|[{},]|[^{},]+/gs, (token, quoted?: string) => {
    if (quoted !== undefined) return toJson(quoted.replace(/\\(.)/gs, '$1'));
    const isNumber = (kind === 'Integer' || kind === 'Number') && /\d/.test(token);
    if (kind === 'Boolean' && /^[tf]$/.test(token)) return String(token === 't');
    return JSON_SPELLINGS.get(token) ?? (isNumber ? token : toJson(token));
  });
}

/** A name that is taken gets a number, as `id_2`. */
function distinctNames(columns: Table['columns']): string[] {
  const counts = new Map<string, number>();
  return columns.map(({ name }) => {
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    return count > 1 ? `${name}_${count}` : name;
  });
}

/** What `load_result` gives: the table in agate's shape, its rows as tuples, and the response. */
export function queryResult({ columns, rows }: Table, print: (line: string) => void): Dict {
  const fields = distinctNames(columns).map((name, index) => ({ name, kind: kindOf(columns[index]?.type ?? '') }));
  const read = (cell: Cell, index: number): Value =>
    cell === null ? null : readCell(cell, columns[index]?.type ?? '');
  const data = rows.map((row) => row.map(read));
  const response = columns.length > 0 ? { code: 'SELECT', rows_affected: BigInt(rows.length) } : {};
  return new Dict([
    ['table', agateTable(fields, data, print)],
    ['data', data.map((row) => new Tuple(row))],
    ['response', new Dict(Object.entries(response))],
  ]);
}

/** Each row as the object that dbt's `show` prints, but with every digit of its numbers. */
export function rowsAsJson({ columns, rows }: Table): string[] {
  const names = distinctNames(columns).map((name) => JSON.stringify(name));
  return rows.map((row) => {
    const cells = row.map((cell, index) => `${names[index]}: ${cellAsJson(cell, columns[index]?.type ?? '')}`);
    return `{${cells.join(', ')}}`;
  });
}

function cellAsJson(cell: Cell, type: string): string {
  const value = cell === null ? null : readCell(cell, type);
  if (value === null || typeof value === 'boolean') return String(value);
  const kind = kindOf(type);
  if ((kind === 'Integer' || kind === 'Number') && /^-?\d/.test(str(value))) return str(value);
  return JSON.stringify(kind === 'DateTime' ? str(value).replace(' ', 'T') : str(value));
}
