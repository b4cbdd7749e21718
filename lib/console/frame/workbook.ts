/** Several tables as the sheets of one workbook. */
import { LONGEST_TEXT, type Sheet, writeSheets } from '../../files/workbook/write-workbook.js';
import { downloadOf, type FileRows, PART_BYTES } from './downloads.js';
import type { Download } from './page.js';

export type NamedRows = readonly [name: string, rows: FileRows];

/** Takes them in order, each whole or not at all, as far as they fit in one reply. */
export async function sheetsThatFit(wanted: readonly NamedRows[]): Promise<{ sheets: Sheet[]; leftOut: string[] }> {
  const sheets: Sheet[] = [];
  const leftOut: string[] = [];
  let bytesLeft = PART_BYTES;
  for (const [name, source] of wanted) {
    const last = (await source.parts()).at(-1) ?? { offset: 0, count: 0, bytesSoFar: 0 };
    const rows = last.bytesSoFar < bytesLeft ? await source.read(last) : undefined;
    if (!rows || rows.some((row) => row.some((cell) => cell !== null && cell.length > LONGEST_TEXT))) {
      leftOut.push(name);
      continue;
    }
    bytesLeft -= last.bytesSoFar;
    const { columns } = source;
    sheets.push({ name, header: columns.map((column) => column.name), types: columns.map(({ type }) => type), rows });
  }
  return { sheets, leftOut };
}

export async function workbookOf(words: readonly string[], sheets: readonly Sheet[]): Promise<Download> {
  return downloadOf(words, 'xlsx', await writeSheets(sheets));
}
