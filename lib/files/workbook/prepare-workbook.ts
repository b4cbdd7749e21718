import { unzipSync, zipSync } from 'fflate';
import { invalidFile, MAX_CELLS } from '../table/table.js';
import { durationStyles, withDurationsAsText } from './durations.js';

const MAX_ROWS = 1_048_576;
const ROW_OR_CELL = /<(?:\w+:)?(?:row|c)\s[^<>]*?\br=["']([A-Z]*)(\d+)["'][^<>]*>/g;
const FORMULA_WITHOUT_VALUE =
  /<(?:\w+:)?c\s([^<>]*)><(?:\w+:)?f\b[^<>]*(?:\/>|>[^<]*<\/(?:\w+:)?f>)(?:<(?:\w+:)?v ?\/>|<(?:\w+:)?v><\/(?:\w+:)?v>)?<\/(?:\w+:)?c>/g;

/**
 * The workbook's XML parts, stored without compression, or nothing if they have more than `mostBytes`. The library has
 * no limits of its own and reads some cells as empty that are not, so both are corrected here.
 */
export function prepareWorkbook(bytes: Uint8Array, file: string, mostBytes: number): Uint8Array | undefined {
  let unpacked = 0;
  const parts = unzipSync(bytes, {
    filter({ name, size, originalSize }) {
      if (!/\.xml(?:\.rels)?$/.test(name)) return false;
      // A part is never unpacked beyond the size that it declares.
      unpacked += Math.max(size, originalSize);
      return unpacked <= mostBytes;
    },
  });
  if (unpacked > mostBytes) return undefined;
  const styles = durationStyles(Buffer.from(parts['xl/styles.xml'] ?? []).toString('latin1'));
  let cellCount = 0;
  for (const [name, part] of Object.entries(parts)) {
    // Latin-1 gives every byte back unchanged.
    const xml = Buffer.from(part.buffer, part.byteOffset, part.length).toString('latin1');
    if (xml.includes('sheetData')) {
      cellCount += countCells(xml);
      if (cellCount > MAX_CELLS) {
        throw invalidFile('The workbook is over the limit of 20 million cells, empty ones included. Split it.', file);
      }
      refuseUncalculated(xml, file);
    }
    // The library empties an error such as #DIV/0!, reads an ISO time in this machine's zone, and knows only "1" as true.
    const mended = withDurationsAsText(xml, styles)
      .replace(/(<(?:\w+:)?c\s[^<>]*?\bt=["'])[ed](?=["'])/g, '$1str')
      .replace(/(<(?:\w+:)?workbookPr\s[^<>]*?\bdate1904=["'])true/, (_, start) => `${start}1`);
    if (mended !== xml) parts[name] = Buffer.from(mended, 'latin1');
  }
  return zipSync(parts, { level: 0 });
}

/** The library fills the whole rectangle up to the last cell. */
function countCells(xml: string): number {
  let [height, width] = [0, 0];
  for (const [tag, letters = '', digits] of xml.matchAll(ROW_OR_CELL)) {
    if (Number(digits) > MAX_ROWS) return Number.POSITIVE_INFINITY;
    if (letters === '' || tag.endsWith('/>')) continue;
    height = Math.max(height, Number(digits));
    width = Math.max(
      width,
      [...letters].reduce((column, letter) => column * 26 + letter.charCodeAt(0) - 64, 0),
    );
  }
  return height * width;
}

/** Scripts write formulas without calculating them. One whose result is the empty text has the type `str`. */
function refuseUncalculated(xml: string, file: string): void {
  for (const [, attributes = ''] of xml.matchAll(FORMULA_WITHOUT_VALUE)) {
    if (/\bt=["']str["']/.test(attributes)) continue;
    const [, column = '', row = '1'] = /\br=["']([A-Z]+)(\d+)/.exec(attributes) ?? [];
    const fix = 'Open the workbook in a spreadsheet, and save it.';
    throw invalidFile(`The formula in cell ${column}${row} has never been calculated. ${fix}`, file, Number(row));
  }
}
