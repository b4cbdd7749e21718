import { type DecimalMark, howToSet } from '../table/settings.js';
import { type Cell, cellError, type FileColumn, readAll, warnOfCell } from './column.js';
import { readKnownNumber, readNumber } from './numbers.js';

/** A column that holds numbers, or may. */
export interface NumberColumn extends FileColumn {
  readonly isKnown: boolean;
  /** The cells as numbers, under each decimal mark that reads them all. */
  readonly numbers: Readonly<Partial<Record<DecimalMark, readonly Cell[]>>>;
}

export function withNumbers(given: FileColumn, isKnown: boolean): NumberColumn {
  const column = given.table.options.decimalMark === ',' ? withDecimalCommas(given) : given;
  const { cells } = column;
  const read = isKnown ? readKnownNumber : readNumber;
  const under = (mark: DecimalMark): Cell[] | undefined => readAll(cells, (cell) => read(cell, mark));
  const fixed = fixedMark(column);
  if (fixed) return { ...column, isKnown, numbers: { [fixed]: under(fixed) } };
  const point = under('.');
  const hasMark = !point || cells.some((cell) => cell?.includes('.') || cell?.includes(','));
  return { ...column, isKnown, numbers: { '.': point, ',': hasMark ? under(',') : point } };
}

/** The decimal mark that a column leaves no doubt about, if any. */
export function certainMark(column: NumberColumn): DecimalMark[] {
  const { numbers } = column;
  if (numbers['.']) return numbers[','] ? [] : ['.'];
  return numbers[','] && !mayBeCodes(column) ? [','] : [];
}

/**
 * The mark with which a column's cells are all numbers. `1,5` is never fifteen, as it is in dbt, and `1,234` is read only
 * where the file shows what it means. `seen` has the marks that other columns are certain of.
 */
export function chooseMark(column: NumberColumn, seen: ReadonlySet<DecimalMark>): DecimalMark | undefined {
  const { '.': point, ',': comma } = column.numbers;
  // Text in a workbook is in as much doubt as with semicolons, and its other columns show nothing.
  const { delimiter = ';', options, warnings } = column.table;
  const others = column.table.delimiter === undefined ? new Set() : seen;
  const fixed = fixedMark(column);
  if (fixed) return column.numbers[fixed] && fixed;
  if (!comma) return point ? '.' : refuseMixedMarks(column);
  if (!point) {
    if (mayBeCodes(column)) return undefined;
    if (column.isKnown || delimiter === ';' || delimiter === '\t') return ',';
    const row = column.cells.findIndex((cell) => cell !== null && readNumber(cell, '.') === undefined);
    const fix = 'Write it with a decimal point, or set its column_types to numeric or text.';
    throw cellError(column, row, 'ambiguous_number', `may be a number with a decimal comma, or a list. ${fix}`);
  }
  const row = point === comma ? -1 : point.findIndex((number, index) => number !== comma[index]);
  if (row < 0) return '.';
  const hasComma = column.cells[row]?.includes(',');
  const [pointSeen, commaSeen] = [others.has('.'), others.has(',')];
  // Commas between cells are a sign of decimal points. Tabs, pipes and semicolons are used with either mark.
  if (!commaSeen && (pointSeen || delimiter === ',')) return '.';
  if (commaSeen && !pointSeen && delimiter !== ',') {
    warnOfCell(column, row, `was read as ${comma[row]}, since other columns have decimal commas.`);
    return ',';
  }
  if (!hasComma && pointSeen) return '.';
  const fix = `Write it as one of those, or ${howToSet(options.use, 'decimal_mark', '.')} (',' for ${comma[row]}).`;
  const error = cellError(column, row, 'ambiguous_number', `may be ${point[row]} or ${comma[row]}. ${fix}`);
  // With the delimiter in its config, this is a seed that dbt reads too, and dbt has only decimal points.
  if (hasComma || commaSeen || options.use !== 'seed' || options.delimiter === undefined) throw error;
  warnings.push(`${error.message} It was read as ${point[row]}.`);
  return '.';
}

/** Of a column that only a decimal comma reads: points alone, as in 1.234.567, may as well be a version or an address. */
function mayBeCodes({ isKnown, cells, table }: NumberColumn): boolean {
  return !isKnown && (table.delimiter ?? ';') !== ';' && !cells.some((cell) => cell?.includes(','));
}

/** The first row that keeps a column from being numbers, under the mark that reads furthest. */
export function findNonNumber(column: FileColumn): number {
  const { cells } = column;
  const fixed = fixedMark(column);
  const marks: DecimalMark[] = fixed ? [fixed] : ['.', ','];
  return Math.max(
    ...marks.map((mark) => cells.findIndex((cell) => cell !== null && readKnownNumber(cell, mark) === undefined)),
  );
}

/** A workbook stores its numbers with a point, whatever the spreadsheet shows. Only text in it can have a comma. */
function fixedMark({ storedFractions, table }: FileColumn): DecimalMark | undefined {
  return table.options.decimalMark ?? (storedFractions?.size ? '.' : undefined);
}

/** Writes a workbook's numbers as its text is written, so that one mark reads both. */
function withDecimalCommas(column: FileColumn): FileColumn {
  const { cells, storedFractions, table } = column;
  if (!storedFractions?.size) return column;
  const isStored = (row: number): boolean => storedFractions.has(table.lines[row] ?? 0);
  return { ...column, cells: cells.map((cell, row) => (cell && isStored(row) ? cell.replace('.', ',') : cell)) };
}

/** Numbers that need one decimal mark here and the other there would all be numbers to dbt, some of them wrong. */
function refuseMixedMarks(column: NumberColumn): undefined {
  if (!readAll(column.cells, (cell) => readNumber(cell, '.') ?? readNumber(cell, ','))) return undefined;
  const row = column.cells.findIndex((cell) => cell?.includes(',') && readNumber(cell, '.') === undefined);
  if (row < 0) return undefined;
  const fix = column.isKnown ? 'Use one of the two.' : 'Use one of the two, or set its column_types to text.';
  throw cellError(column, row, 'ambiguous_number', `has a decimal comma, and other rows have a decimal point. ${fix}`);
}
