import Big from 'big.js';
import { AnnalsError, formatLocation } from '../../errors.js';
import { describeCell, filledCells, isBlank, locationOfRow, type Table } from '../table/table.js';
import { isFiniteNumber, readKnownNumber } from './numbers.js';

const LABEL = /^\s*(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale)\s*:?\s*$/i;

/** What stands below the data, and would pass for a row where its columns are text. */
export function checkLastRow(table: Table): void {
  checkTotals(table);
  checkFootnote(table);
}

/** A lone cell that stands apart, such as `Exported by Ada`, in a workbook or a file that a spreadsheet padded. */
function checkFootnote(table: Table): void {
  const { rows, lines, header, options } = table;
  const [note, another] = filledCells(rows.at(-1));
  if (note === undefined || another !== undefined || header.length < 3) return;
  const first = rows.findLastIndex((row) => filledCells(row).length > 1) + 1;
  const heightAbove = rows[first - 1]?.join().split('\n').length ?? 0;
  if (first === 0 || (lines[first] ?? 0) <= (lines[first - 1] ?? 0) + heightAbove) return;
  const location = locationOfRow(table, first);
  const message =
    'This row stands apart below the table, and has one value. Remove it if it is a note, or else the blank line above it.';
  if (options.use !== 'seed') throw new AnnalsError('invalid_row', message, { location });
  table.warnings.push(`${formatLocation(location)}: ${message}`);
}

/**
 * A last row of totals fits its columns' types when its label stands in a text column. It is known by a sum. One that
 * also has a gap where all others have a value is no data, except in a seed, which dbt would load.
 */
function checkTotals(table: Table): void {
  const { rows, header, options } = table;
  const last = rows.at(-1) ?? [];
  const label = last.findIndex((cell) => LABEL.test(cell));
  if (label < 0 || rows.length < 3) return;
  const above = rows.slice(0, -1);
  if (!last.some((cell, column) => isSumOf(cell, above, column))) return;
  const location = locationOfRow(table, above.length);
  const message = `${describeCell(last[label], header[label] ?? '')} marks a row of totals. Remove the row`;
  const hasGap = last.some((cell, column) => isBlank(cell) && above.every((row) => !isBlank(row[column])));
  if (hasGap && options.use !== 'seed') throw new AnnalsError('invalid_row', `${message}.`, { location });
  table.warnings.push(`${formatLocation(location)}: ${message}, unless it is data.`);
}

function isSumOf(total: string, rows: readonly (readonly string[])[], column: number): boolean {
  return (['.', ','] as const).some((mark) => {
    const read = (cell: string): Big | undefined => {
      const number = readKnownNumber(cell, mark);
      return number !== undefined && isFiniteNumber(number) ? new Big(number) : undefined;
    };
    const written = read(total);
    if (!written) return false;
    const sum = rows.reduce((soFar, row) => soFar.plus(read(row[column] ?? '') ?? 0), new Big(0));
    return sum.round(2).eq(written.round(2));
  });
}
