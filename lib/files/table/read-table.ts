/**
 * The one reader of seeds, extracts, approvals and transfers' files. `csv/` or `workbook/` gives the records, `titles.ts`
 * finds the header, `rows.ts` fits the rows to it, and `totals.ts` looks for a row of totals. `headers.ts` then matches
 * known columns, and `cells/` reads values.
 */
import { gunzipSync } from 'node:zlib';
import { AnnalsError, messageOf, systemErrorCode } from '../../errors.js';
import { readCsv } from '../csv/read-csv.js';
import { tableOf } from './rows.js';
import { invalidFile, type ReadOptions, type Table } from './table.js';
import { withoutTotals } from './totals.js';

const MIB = 1024 * 1024;

/** Reads a file as people and spreadsheets save it. What cannot be read with certainty is a located error. */
export async function readTable(bytes: Uint8Array, options: ReadOptions): Promise<Table> {
  const { file } = options;
  const mostBytes = mostFileBytes(options);
  const tooLarge = (state: string): AnnalsError =>
    new AnnalsError('file_too_large', `${state} over the limit of ${mostBytes / MIB} MiB. Split it.`, {
      location: { file },
    });
  if (bytes.length > mostBytes) throw tooLarge('The file is');
  const content = startsWith(bytes, '1f8b08') ? gunzip(bytes, mostBytes, file) : bytes;
  if (!content) throw tooLarge('Unpacked, the file is');
  if (startsWith(content, 'd0cf11e0')) {
    throw invalidFile('This is an .xls workbook, or has a password. Save it as .xlsx without one, or as CSV.', file);
  }
  const warnings: string[] = [];
  if (startsWith(content, '504b0304')) {
    const { readWorkbook } = await import('../workbook/read-workbook.js');
    const records = await readWorkbook(content, options, mostBytes, warnings);
    if (!records) throw tooLarge('Unpacked, the workbook is');
    return withoutTotals(tableOf(records, undefined, options, warnings));
  }
  const { records, delimiter } = readCsv(content, options);
  return withoutTotals(tableOf(records, delimiter, options, warnings));
}

/** Packed or unpacked. A file is held in memory, and the transfers' function has less of that. */
export function mostFileBytes({ use }: Pick<ReadOptions, 'use'>): number {
  return (use === 'transfer' ? 64 : 256) * MIB;
}

function startsWith(bytes: Uint8Array, hex: string): boolean {
  return Buffer.from(bytes.subarray(0, hex.length / 2)).toString('hex') === hex;
}

/** Nothing if it unpacks to more than `mostBytes`. */
function gunzip(bytes: Uint8Array, mostBytes: number, file: string): Uint8Array | undefined {
  try {
    return gunzipSync(bytes, { maxOutputLength: mostBytes });
  } catch (error) {
    if (systemErrorCode(error) === 'ERR_BUFFER_TOO_LARGE') return undefined;
    throw invalidFile(`The gzip file is damaged or cut short (${messageOf(error)}). Get it again.`, file);
  }
}
