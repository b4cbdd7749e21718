import { AnnalsError } from '../../errors.js';
import { filledCells, locationOfRow, type Table } from './table.js';

/** A lone cell that stands apart below the data, such as `Exported by Ada`, would pass for a row where its column is text. */
export function refuseFootnote(table: Table): void {
  const { rows, lines, header } = table;
  const [note, another] = filledCells(rows.at(-1));
  if (note === undefined || another !== undefined || header.length < 3) return;
  const first = rows.findLastIndex((row) => filledCells(row).length > 1) + 1;
  const heightAbove = rows[first - 1]?.join().split('\n').length ?? 0;
  const isBelowBlankLine = (lines[first] ?? 0) > (lines[first - 1] ?? 0) + heightAbove;
  // A seed may have kept that line as a row of NULLs, and a single word below it is then more likely a value.
  const isBelowNulls = filledCells(rows[first]).length === 0 && /\S\s+\S/.test(note);
  if (first === 0 || !(isBelowBlankLine || isBelowNulls)) return;
  throw new AnnalsError(
    'invalid_row',
    'This row stands apart below the table, and has one value. Remove it if it is a note, or else the blank line above it.',
    { location: locationOfRow(table, isBelowNulls ? rows.length - 1 : first) },
  );
}
