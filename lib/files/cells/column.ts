import type { ErrorCode } from '../../error-codes.js';
import { AnnalsError, formatLocation } from '../../errors.js';
import { describeCell, locationOfRow, type Table } from '../table/table.js';

export type Cell = string | null;

/** One column of a file. */
export interface FileColumn {
  readonly table: Table;
  readonly name: string;
  readonly cells: readonly Cell[];
  /** The lines on which a workbook has a number with a fraction, and not text. */
  readonly storedFractions?: ReadonlySet<number> | undefined;
}

/** `problem` goes on from the cell and its column's name. */
export function cellError(
  { table, name, cells }: FileColumn,
  row: number,
  code: ErrorCode,
  problem: string,
): AnnalsError {
  return new AnnalsError(code, `${describeCell(cells[row], name)} ${problem}`, { location: locationOfRow(table, row) });
}

export function warnOfCell({ table, name, cells }: FileColumn, row: number, problem: string): void {
  table.warnings.push(`${formatLocation(locationOfRow(table, row))}: ${describeCell(cells[row], name)} ${problem}`);
}

/** Nothing unless `read` reads every cell. */
export function readAll(cells: readonly Cell[], read: (cell: string) => string | undefined): Cell[] | undefined {
  const values: Cell[] = [];
  for (const cell of cells) {
    const value = cell === null ? null : read(cell);
    if (value === undefined) return undefined;
    values.push(value);
  }
  return values;
}
