import { Option } from 'commander';
import { z } from 'zod';
import type { Row } from '../database/database.js';
import { writeCsv } from '../files/csv/export.js';
import { counted } from '../files/text/counted.js';
import type { Output } from './command.js';
import type { Invocation } from './invocation.js';
import { outFlag, outOption } from './rows-file.js';
import { formatTable } from './table.js';

export const csvOptions = z
  .object({ csv: z.boolean().default(false), bom: z.boolean().default(false), out: outOption })
  .refine(({ csv, bom, out }) => csv || out || !bom, { path: ['bom'], error: 'goes with --csv or --out' });

export type CsvOptions = z.infer<typeof csvOptions>;

export function csvFlags(): Option[] {
  return [
    new Option('--csv', 'print CSV; text that a spreadsheet would run as a formula gets an apostrophe').conflicts(
      'json',
    ),
    outFlag(),
    new Option('--bom', 'with --csv or --out: start CSV with the byte order mark by which Excel knows UTF-8'),
  ];
}

export function csvText(columns: readonly string[], rows: readonly Row[], { bom }: CsvOptions): string {
  return (bom ? '\ufeff' : '') + writeCsv(columns, rows);
}

/** Rows as a table, as CSV, or as `{columns, rows}` in JSON. */
export function rowsOutput(
  { paint }: Invocation,
  columns: readonly string[],
  rows: readonly Row[],
  options: CsvOptions,
): Output {
  return {
    json: { columns, rows },
    get text() {
      if (options.csv) return csvText(columns, rows, options);
      return `${formatTable(columns, rows, paint)}\n${paint('dim', counted(rows.length, 'row'))}`;
    },
  };
}
