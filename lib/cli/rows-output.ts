import { Option } from 'commander';
import { z } from 'zod';
import type { Row } from '../database/database.js';
import { counted } from '../text/counted.js';
import { writeCsv } from '../text/csv-export.js';
import type { Output } from './command.js';
import type { Invocation } from './invocation.js';
import { formatTable } from './table.js';

export const csvOption = z.object({ csv: z.boolean().default(false) });

export function csvFlag(): Option {
  return new Option('--csv', 'print CSV, safe to open in a spreadsheet').conflicts('json');
}

/** Rows as a table, as CSV, or as `{columns, rows}` in JSON. */
export function rowsOutput(
  { paint }: Invocation,
  columns: readonly string[],
  rows: readonly Row[],
  csv: boolean,
): Output {
  return {
    json: { columns, rows },
    get text() {
      if (csv) return writeCsv(columns, rows);
      return `${formatTable(columns, rows, paint)}\n${paint('dim', counted(rows.length, 'row'))}`;
    },
  };
}
