import type { AnnalsError } from '../../errors.js';
import type { DateOrder, DecimalMark } from '../table/settings.js';
import { asWritten } from './as-written.js';
import type { CellType, NumberType } from './cell-type.js';
import { type Cell, cellError, type FileColumn } from './column.js';
import { dateOrderOf } from './date-order.js';
import { type Moment, needsOrder, readMoment } from './dates.js';
import { chooseMark, findNonNumber, type NumberColumn } from './decimal-marks.js';
import { moveToZone, readDate, readSpacedTimestamp, ZONED_TIMESTAMP } from './iso-times.js';
import { findLossyNumber, fitsFloat, fitsNumeric, fitsType, withWrittenScale } from './numbers.js';

/** A column's type, where something other than the file sets it. */
export interface KnownType {
  readonly type: string;
  /** Of a domain, the type that it rests on. */
  readonly base?: string | undefined;
  /** It was inferred from an earlier version of a seed, so nobody has said that a code such as 0100 is a number. */
  readonly wasInferred?: boolean;
  /** What to do about a cell that does not fit, besides correcting it. It goes on from "or". */
  readonly otherFix?: string;
}

const BOOLEAN = /^(?:true|false|[tfyn01]|yes|no|on|off)$/;
/** As PostgreSQL prints what is outside the years 1 to 9999. */
const FAR_MOMENT = /^(?:-?infinity|\d{4}-\d\d-\d\d[\d :.+-]* BC|\d{5,6}-\d\d-\d\d[\d :.+-]*)$/i;
/** How a spreadsheet shows a long number, and saves it in CSV: its last digits are gone. */
const SHORTENED_NUMBER = /^\s*-?\d[.,]\d{1,5}E\+1[1-8]\s*$/;
const HOLDS_MOMENTS = /^(?:(?:date|timestamp)(?:tz)?\b.*\[\]|(?:date|ts|tstz)(?:multi)?range)$/i;
const YEAR_LAST_INSIDE = /(?<![\d-])\d\d?([-/.])\d\d?\1\d\d/;

export function misfit(column: FileColumn, row: number, { type, otherFix }: KnownType, hint = ''): AnnalsError {
  const code = column.table.options.use === 'seed' ? 'seed_type_mismatch' : 'invalid_row';
  const fix = `Correct or empty the cell, or ${otherFix ?? 'remove the row if it holds no data'}.`;
  return cellError(column, row, code, `does not fit the column's type, ${type}. ${hint}${fix}`);
}

/** A number that the type would round is refused. */
export function readNumbers(
  column: NumberColumn,
  type: NumberType,
  known: KnownType,
  seen: ReadonlySet<DecimalMark>,
): readonly Cell[] {
  const { cells } = column;
  const mark = chooseMark(column, seen);
  const numbers = mark && column.numbers[mark];
  if (!mark || !numbers) throw misfit(column, findNonNumber(column), known);
  if (!known.wasInferred) {
    const lossy = findLossyNumber(cells, numbers, { codes: false });
    if (lossy >= 0) throw misfit(column, lossy, known, 'A number cannot keep a percent sign or a second currency. ');
    const shortened = type.kind === 'integer' ? cells.findIndex((cell) => SHORTENED_NUMBER.test(cell ?? '')) : -1;
    if (shortened >= 0) throw misfit(column, shortened, known, 'A spreadsheet may have dropped its last digits. ');
  }
  const isDeclared = isDeclaredBySeed(column, known);
  // Whoever declares a float for a seed asks for the nearest value.
  const mayRound = isDeclared && type.kind === 'float';
  const row = mayRound ? -1 : numbers.findIndex((number) => number !== null && !fitsNumber(type, number));
  if (row >= 0) throw misfit(column, row, known);
  if (isDeclared) return mark === '.' ? asWritten(cells, numbers, type) : numbers;
  if (type.kind !== 'numeric' || type.precision !== undefined || known.wasInferred) return numbers;
  return numbers.map((number, index) => number && withWrittenScale(number, cells[index] ?? '', mark));
}

/** A value that the type would cut or guess at is refused. */
export function readOthers(column: FileColumn, type: CellType, known: KnownType, timezone: string): readonly Cell[] {
  const each = (read: (cell: string) => string | undefined, hint?: string): readonly Cell[] => {
    const values = column.cells.map((cell, row) => {
      const value = cell === null ? null : read(cell);
      if (value === undefined) throw misfit(column, row, known, hint);
      return value;
    });
    return isDeclaredBySeed(column, known) ? asWritten(column.cells, values, type) : values;
  };
  const momentOf = momentReader(column);
  const order = column.table.options.dateOrder;
  const reading = order ? `, or as date_order (${order}) says` : '';
  switch (type.kind) {
    case 'date':
      return each(
        (cell) => readDate(cell) ?? asDate(momentOf(cell)) ?? FAR_MOMENT.exec(cell.trim())?.[0],
        `Write a date such as 2026-01-31${reading}. `,
      );
    case 'timestamp':
      return each(
        (cell) =>
          (type.hasZone && type.precision === undefined && ZONED_TIMESTAMP.test(cell) ? cell : undefined) ??
          readSpacedTimestamp(cell) ??
          asTimestamp(momentOf(cell), type, known.wasInferred ?? false, timezone) ??
          FAR_MOMENT.exec(cell.trim())?.[0],
        `Write a time such as 2026-01-31 18:00:00${reading}. `,
      );
    case 'boolean':
      return each((cell) => (BOOLEAN.test(cell) ? cell : BOOLEAN.exec(cell.trim().toLowerCase())?.[0]));
    case 'text': {
      const { length } = type;
      if (length === undefined) return column.cells;
      return each((cell) => (cell.length <= length || [...cell.trimEnd()].length <= length ? cell : undefined));
    }
    default: {
      // PostgreSQL would read 01/02/2026 in an array or a range month first.
      const holdsMoments = HOLDS_MOMENTS.test(known.base ?? known.type);
      const row = holdsMoments ? column.cells.findIndex((cell) => YEAR_LAST_INSIDE.test(cell ?? '')) : -1;
      if (row >= 0) throw misfit(column, row, known, 'In an array or a range, write dates as 2026-01-31. ');
      return column.cells;
    }
  }
}

function isDeclaredBySeed({ table }: FileColumn, { wasInferred }: KnownType): boolean {
  return table.options.use === 'seed' && !wasInferred;
}

function fitsNumber(type: NumberType, number: string): boolean {
  if (type.kind === 'integer') return fitsType(type.name, number);
  if (type.kind === 'float') return fitsFloat(type.name, number);
  return type.precision === undefined || fitsNumeric(number, type.precision, type.scale);
}

/** The column is searched for its order only when a cell needs one. */
function momentReader(column: FileColumn): (cell: string) => Moment | undefined {
  let settled: { order: DateOrder | undefined } | undefined;
  return (cell) => {
    const moment = readMoment(cell, settled?.order);
    if (moment || settled || !needsOrder(cell)) return moment;
    settled = { order: dateOrderOf(column) };
    return readMoment(cell, settled.order);
  };
}

function asDate(moment: Moment | undefined): string | undefined {
  return moment && /^[0:]*$/.test(`${moment.time ?? ''}${moment.fraction}`) ? moment.date : undefined;
}

/** Without a zone in the type, an offset is converted to `timezone`, where PostgreSQL would drop it. */
function asTimestamp(
  moment: Moment | undefined,
  { hasZone, precision }: Extract<CellType, { kind: 'timestamp' }>,
  wasInferred: boolean,
  timezone: string,
): string | undefined {
  if (!moment?.time) return moment?.date;
  const { date, time, zone } = moment;
  if (precision !== undefined && /[1-9]/.test(moment.fraction.slice(precision))) return undefined;
  // dbt cuts what is finer than a microsecond, and PostgreSQL rounds it.
  const fraction = moment.fraction && `.${wasInferred ? moment.fraction.slice(0, 6) : moment.fraction}`;
  if (hasZone || zone === '') return `${date} ${time}${fraction}${zone && ` ${zone}`}`;
  const local = /^(?:Z$|[-+])/.test(zone) ? moveToZone(`${date} ${time}`, zone, timezone) : undefined;
  return local && local + fraction;
}
