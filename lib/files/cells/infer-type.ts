import { type DecimalMark, howToSet } from '../table/settings.js';
import { type Cell, type FileColumn, readAll, warnOfCell } from './column.js';
import { isDateLike } from './dates.js';
import { chooseMark, type NumberColumn } from './decimal-marks.js';
import { readDate, readIsoTimestamp, readSpacedTimestamp } from './iso-times.js';
import { findLossyNumber, isFiniteNumber, numberType, readNumber } from './numbers.js';

export interface TypedCells {
  readonly type: string;
  /** Text that PostgreSQL casts to the type. */
  readonly cells: readonly Cell[];
}

const NEAR_NUMBER = /^\s*(?:\([\d.,]+\)|[\d.,]+-|[−–][\d.,]+|#[A-Z/0]+[!?]?|n\/a|total)\s*$/i;
const BOOLEANS = new Map(['true', 'false'].map((word) => [word, word]));
const FEW_STRAY_CELLS = 2;

/** dbt's number type, unless a number would lose what the cell says. A column that `wasNumber` stays one. */
export function inferNumbers(
  column: NumberColumn,
  seen: ReadonlySet<DecimalMark>,
  wasNumber: boolean,
): TypedCells | undefined {
  const some = column.numbers['.'] ?? column.numbers[','];
  if (some && !wasNumber && findLossyNumber(column.cells, some, { codes: true }) >= 0) return undefined;
  const mark = chooseMark(column, seen);
  const numbers = mark && column.numbers[mark];
  const values = numbers?.filter((number) => number !== null) ?? [];
  if (!numbers || (values.length > 0 && !values.some(isFiniteNumber))) return undefined;
  return { type: numberType(values), cells: numbers };
}

/** The first of dbt's other types that fits all the cells. */
export function inferOthers({ cells }: FileColumn, timezone: string): TypedCells | undefined {
  const readers: [string, (cell: string) => string | undefined][] = [
    ['date', readDate],
    ['timestamp without time zone', readSpacedTimestamp],
    ['timestamp without time zone', (cell) => readIsoTimestamp(cell, timezone)],
    ['boolean', (cell) => BOOLEANS.get(cell) ?? BOOLEANS.get(cell.trim().toLowerCase())],
  ];
  for (const [type, read] of readers) {
    const values = readAll(cells, read);
    if (values) return { type, cells: values };
  }
  return undefined;
}

/** One `(3.75)`, `n/a` or row of units makes a column text, as in dbt. Nothing is lost, but it is seldom meant. */
export function warnOfText(column: FileColumn): void {
  const isNumber = (cell: string): boolean => (readNumber(cell, '.') ?? readNumber(cell, ',')) !== undefined;
  const notNumber = findStrayCell(column.cells, isNumber, NEAR_NUMBER);
  const notDate = notNumber < 0 ? findStrayCell(column.cells, (cell) => readDate(cell) !== undefined) : -1;
  if (notNumber >= 0) warnOfCell(column, notNumber, 'is not a plain number, so the column is text.');
  else if (holdsDates(column)) {
    const fix = `For dates, give it a type in column_types, or ${howToSet('seed', 'date_order', 'dmy')}.`;
    const first = column.cells.findIndex((cell) => cell !== null);
    warnOfCell(column, first, `is not in one of dbt's forms of a date, so the column is text. ${fix}`);
  } else if (notDate >= 0) warnOfCell(column, notDate, 'is not a date, so the column is text.');
}

/** Eight digits, or a version such as 1.2.10, are no sign of a date. */
export function holdsDates({ cells }: FileColumn): boolean {
  const isDate = (cell: string): boolean => isDateLike(cell) && !/^\s*(?:\d+|\d\.\d\d?\.\d\d)\s*$/.test(cell);
  return cells.some((cell) => cell !== null) && cells.every((cell) => cell === null || isDate(cell));
}

/** The first cell that does not fit, if only a few do not, or only `expected` ones. Else -1. */
function findStrayCell(cells: readonly Cell[], fits: (cell: string) => boolean, expected?: RegExp): number {
  let [first, fitting, strays] = [-1, 0, 0];
  for (const [row, cell] of cells.entries()) {
    if (cell === null) continue;
    if (fits(cell)) fitting++;
    else {
      if (first < 0) first = row;
      if (!expected?.test(cell) && ++strays > FEW_STRAY_CELLS) return -1;
    }
  }
  return fitting > strays ? first : -1;
}
