import { AnnalsError, type Location } from '../../errors.js';
import type { FileSettings, FileUse } from './settings.js';

export interface ReadOptions extends FileSettings {
  /** Its name in messages. */
  readonly file: string;
  readonly use: FileUse;
  /** For a row that is not as wide as the header. `pad` fills a short row and cuts a long one. Default: `error`. */
  readonly ragged?: 'error' | 'pad' | 'skip';
}

/** Every record of a file, blank ones too, and the line on which each starts. */
export interface Records {
  readonly cells: string[][];
  readonly lines: number[];
  /** Of a workbook, for each column: the lines on which it has a number with a fraction, and not text. */
  readonly storedFractions?: readonly (ReadonlySet<number> | undefined)[] | undefined;
}

/** A file's cells as text, under its header. */
export interface Table extends Pick<Records, 'storedFractions'> {
  readonly options: ReadOptions;
  readonly header: string[];
  readonly headerLine: number;
  /** Each as wide as the header. */
  readonly rows: string[][];
  /** The line on which each row starts. */
  readonly lines: readonly number[];
  /** A workbook has none. */
  readonly delimiter: string | undefined;
  readonly warnings: string[];
}

export const MAX_LINES = 5_000_000;
export const MAX_CELLS = 20_000_000;

export function invalidFile(message: string, file: string, line?: number): AnnalsError {
  return new AnnalsError('invalid_csv', message, { location: { file, line } });
}

export function locationOfRow({ options, lines }: Table, row: number): Location {
  return { file: options.file, line: lines[row] };
}

export function describeCell(cell: string | null | undefined, column: string): string {
  return `${JSON.stringify(cell?.slice(0, 80))} in column "${column}"`;
}

export function isBlank(cell: string | undefined): boolean {
  return cell === undefined || cell.trim() === '';
}

export function filledCells(row: readonly string[] = []): string[] {
  return row.filter((cell) => !isBlank(cell));
}
