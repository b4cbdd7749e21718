import type { AnnalsError } from '../../errors.js';
import { isDateLike } from '../cells/dates.js';
import { filledCells, invalidFile, type Records } from './table.js';

type Row = readonly string[];

export const MAX_TITLE_ROWS = 20;
const SAMPLE_ROWS = 20;

/** How many of the first non-blank rows are lone cells or labelled values, above something that looks like a header. */
export function countTitles(rows: readonly Row[]): number {
  const first = rows.slice(0, MAX_TITLE_ROWS + 1);
  const index = first.findIndex((row) => filledCells(row).length > 1 && !isLabelled(row));
  if (index < 0) {
    // A table of one column.
    const below = first.findLastIndex(isLabelled) + 1;
    return below < first.length ? below : 0;
  }
  const names = filledCells(rows[index]);
  return names.some(hasLetter) && new Set(names).size === names.length ? index : 0;
}

/** Whether the first rows are titles by more than their width: one is labelled, or numbers stand under the names below. */
export function hasPlainTitles(rows: readonly Row[]): boolean {
  const count = countTitles(rows);
  const areNames = filledCells(rows[count]).every((name) => !isValue(name));
  return count > 0 && (rows.slice(0, count).some(isLabelled) || (areNames && namesValues(rows, count, count)));
}

/** Leaves out what stands above the header. What may be either a title or the header is an error. */
export function dropTitles(records: Records, file: string, warnings: string[]): Records {
  const { cells, lines } = records;
  const count = countDetails(records, file) || countCertainTitles(records, file);
  if (count === 0) return records;
  warnings.push(`${file}: The columns are named on line ${lines[count]}. The title above it was left out.`);
  return { cells: cells.slice(count), lines: lines.slice(count) };
}

/** A lone cell above the table may also be the name of a single column, unless it stands apart, is padded or is a # comment. */
function countCertainTitles(records: Records, file: string): number {
  const { cells, lines } = records;
  const count = countTitles(cells);
  const titles = cells.slice(0, count);
  if (count === 1 && mayBeHeader(records)) throw eitherIsHeader(file, lines[0], lines[1], 'the colon');
  if (titles.some(isLabelled)) return count;
  if (count === 0 || !startsTable(cells, count)) return 0;
  if (hasBlankLineAbove(records, count)) return count;
  if (titles.every((row) => row.length > 1 || row[0]?.startsWith('# ')))
    return cells[count]?.some(isNumber) ? 0 : count;
  throw invalidFile(
    `This line has one cell, but line ${lines[count]} has ${cells[count]?.length}. If it is a title, remove it: the ` +
      'first line must name the columns. If the file has one column, quote the values that hold the delimiter.',
    file,
    lines[0],
  );
}

/** Details such as `Exported by,Ada` have no colon to mark them. They stand apart, above a wider table. */
function countDetails(records: Records, file: string): number {
  const { cells, lines } = records;
  const start = countTitles(cells);
  for (let index = start + 1; index <= MAX_TITLE_ROWS; index++) {
    const above = filledCells(cells[index - 1]);
    if (above.length > 2 && !isLabelled(above)) break;
    const names = filledCells(cells[index]);
    if (names.length < 2 || !names.every((name) => hasLetter(name) && !isValue(name))) continue;
    if (new Set(names).size < names.length || isLabelled(names) || !startsTable(cells, index)) continue;
    const isApart = hasBlankLineAbove(records, index);
    if (isApart && names.length > 2) return index;
    const isDated = cells[start]?.some(isDateLike) ?? false;
    if (names.length > 2 || !(isApart || isDated) || !namesValues(cells, start, index)) continue;
    if (isApart && isDated) return index;
    throw eitherIsHeader(file, lines[start], lines[index], 'the blank line');
  }
  return 0;
}

/** `Account:,Amount` directly above `A1,100` is labelled like a title, but only it has no number or date. */
function mayBeHeader(records: Records): boolean {
  const [first, second] = [filledCells(records.cells[0]), filledCells(records.cells[1])];
  const isAsWide = first.length === second.length;
  return isAsWide && !first.some(isValue) && second.some(isValue) && !hasBlankLineAbove(records, 1);
}

function eitherIsHeader(file: string, line: number | undefined, other: number | undefined, mark: string): AnnalsError {
  const fix = `Remove what stands above the header, or ${mark} if this is the header.`;
  return invalidFile(`Either this line or line ${other} may name the columns. ${fix}`, file, line);
}

/** Whether some column has only numbers or dates below the row `index`, and none between `start` and it. */
function namesValues(cells: readonly Row[], start: number, index: number): boolean {
  const below = cells.slice(index + 1, index + SAMPLE_ROWS);
  const between = cells.slice(start + 1, index);
  return (cells[index] ?? []).some(
    (_, column) =>
      below.length > between.length &&
      below.every((row) => isValue(row[column] ?? '')) &&
      !between.some((row) => isValue(row[column] ?? '')),
  );
}

function startsTable(cells: readonly Row[], index: number): boolean {
  const following = cells.slice(index, index + SAMPLE_ROWS);
  const fullWidthRows = following.filter((row) => row.length === cells[index]?.length).length;
  return fullWidthRows >= 2 && fullWidthRows > following.length / 2;
}

function hasBlankLineAbove({ cells, lines }: Records, index: number): boolean {
  const heightAbove = (cells[index - 1] ?? []).join().split('\n').length;
  return (lines[index] ?? 0) > (lines[index - 1] ?? 0) + heightAbove;
}

/** `Report date:,2026-01-31`. In a header with colons, the second cell has one too. */
function isLabelled(row: Row): boolean {
  const [label = '', value] = filledCells(row);
  return value !== undefined && /[:：]\s*$/.test(label) && !/[:：]\s*$/.test(value);
}

function hasLetter(cell: string): boolean {
  return /\p{L}/u.test(cell);
}

function isNumber(cell: string): boolean {
  return /^[-+\d.,\s]*\d\s*$/.test(cell.slice(0, 50));
}

function isValue(cell: string): boolean {
  return isNumber(cell) || isDateLike(cell);
}
