import Big from 'big.js';
import writeXlsxFile, { type Cell, type Sheet as LaidOutSheet } from 'write-excel-file/universal';
import { UsageError } from '../../errors.js';
import { cellTypeOf, isNumberType } from '../cells/cell-type.js';

const MAX_ROWS = 1_000_000;
/** The workbook is built in memory. */
const MAX_CELLS = 2_000_000;
export const LONGEST_TEXT = 32_767;
/** A spreadsheet keeps no more digits of a number. */
const MAX_DIGITS = 15;
const WIDEST_COLUMN = 60;
const SAMPLE_ROWS = 200;
const NUMBER = /^-?\d+(?:\.(\d+))?(e[-+]?\d+)?$/i;
/** From March 1900, when spreadsheets' calendar becomes right, and to the second. */
const MOMENT = /^(?:190[1-9]|19[1-9]\d|[2-9]\d{3})-\d\d-\d\d( \d\d:\d\d:\d\d)?$/;
/** What XML cannot hold, and what looks like the escape for that. */
const NEEDS_ESCAPE = /(?![\t\n])[\p{Cc}\uFDD0-\uFDEF\uFFFD-\uFFFF]|_(?=x[\dA-Fa-f]{4}_)/gu;

export interface Sheet {
  readonly name: string;
  readonly header: readonly string[];
  readonly types: readonly string[];
  readonly rows: readonly (readonly (string | null)[])[];
}

/** A workbook of one sheet. */
export function writeWorkbook(
  header: Sheet['header'],
  types: Sheet['types'],
  rows: Sheet['rows'],
): Promise<Uint8Array> {
  return writeSheets([{ name: 'Sheet1', header, types, rows }]);
}

/** A value is a number or a date only where a spreadsheet holds it exactly. All else is text, never a formula. */
export async function writeSheets(sheets: readonly Sheet[]): Promise<Uint8Array> {
  const blob = await writeXlsxFile(sheets.map(layOutSheet)).toBlob();
  return new Uint8Array(await blob.arrayBuffer());
}

function layOutSheet({ name: sheet, header, types, rows }: Sheet): LaidOutSheet<Blob> {
  const writers = header.map((_, index) => writerOf(types[index] ?? 'text'));
  const data = [
    header.map((name): Cell => ({ value: escapeText(name), type: String, fontWeight: 'bold' })),
    ...rows.map((row) =>
      row.map((value, index) => (value === null ? null : (writers[index]?.(value) ?? textCell(value)))),
    ),
  ];
  const columns = header.map((name, index) => {
    const lengths = rows.slice(0, SAMPLE_ROWS).map((row) => row[index]?.length ?? 0);
    return { width: Math.min(WIDEST_COLUMN, Math.max(name.length, ...lengths) + 2) };
  });
  return { sheet, data, columns, stickyRowsCount: 1 };
}

export function checkSheetSize(rowCount: number, columnCount: number): void {
  if (rowCount > MAX_ROWS || rowCount * columnCount > MAX_CELLS) {
    throw tooLarge("The rows are over a workbook's limit of 1 million rows or 2 million cells.");
  }
}

function writerOf(type: string): ((value: string) => Cell) | undefined {
  const cellType = cellTypeOf(type);
  if (isNumberType(cellType)) return numberCell;
  if (cellType.kind === 'date' || cellType.kind === 'timestamp') return momentCell;
  return cellType.kind === 'boolean' ? (value) => ({ value: value.startsWith('t'), type: Boolean }) : undefined;
}

function numberCell(value: string): Cell {
  const [plain, decimals = '', exponent] = NUMBER.exec(value) ?? [];
  if (plain === undefined || decimals.length > 30) return undefined;
  const exact = new Big(value);
  if (exact.c.length > MAX_DIGITS || exact.e >= MAX_DIGITS || exact.e < -300) return undefined;
  const format = exponent ? undefined : decimals ? `0.${'0'.repeat(decimals.length)}` : '0';
  return { value: Number(value), type: Number, format };
}

function momentCell(value: string): Cell {
  const [plain, time] = MOMENT.exec(value) ?? [];
  if (plain === undefined) return undefined;
  const moment = new Date(`${value.slice(0, 10)}T${time?.trim() ?? '00:00:00'}Z`);
  return { value: moment, type: Date, format: time ? 'yyyy-mm-dd hh:mm:ss' : 'yyyy-mm-dd' };
}

/** The format `@` keeps `0100` text when someone edits the cell. */
function textCell(value: string): Cell {
  if (value.length > LONGEST_TEXT)
    throw tooLarge(`A cell holds ${LONGEST_TEXT} characters, and a value has ${value.length}.`);
  return { value: escapeText(value), type: String, format: '@' };
}

function escapeText(text: string): string {
  return text.replace(
    NEEDS_ESCAPE,
    (character) => `_x${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`,
  );
}

function tooLarge(problem: string): UsageError {
  return new UsageError('file_too_large', `${problem} Write a .csv file instead.`);
}
