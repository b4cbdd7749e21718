import type { Row, Table } from '../database/database.js';
import { sizeOfRow } from '../database/stream-rows.js';
import { csvLine } from '../files/csv/export.js';
import { counted } from '../files/text/counted.js';
import type { Output } from './command.js';
import type { Invocation } from './invocation.js';
import { fileOutput } from './rows-file.js';
import { type CsvOptions, csvText, rowsOutput } from './rows-output.js';
import { tableLayout } from './table.js';

/** A larger result is printed as it comes. */
const HELD_SIZE = 4_000_000;
/** Its columns are then as wide as its first rows need, up to this. */
const WIDEST_COLUMN = 200;

interface Format {
  readonly start: string;
  row(row: Row, index: number): string;
  end(count: number): string;
}

/** `rowsOutput` for a result of any size. */
export async function pagesOutput(
  invocation: Invocation,
  pages: AsyncIterable<Table> | Iterable<Table>,
  options: CsvOptions,
): Promise<Output> {
  const { terminal } = invocation;
  if (options.out !== undefined) return fileOutput(terminal, pages, { ...options, out: options.out });
  let columns: string[] = [];
  const held: Row[] = [];
  let size = 0;
  let format: Format | undefined;
  let printed = 0;

  for await (const page of pages) {
    columns = page.columns.map(({ name }) => name);
    for (const row of page.rows) {
      held.push(row);
      size += sizeOfRow(row);
    }
    if (size < HELD_SIZE) continue;
    if (!format) {
      format = formatOf(invocation, columns, held, options);
      invocation.status.clear();
      terminal.out(format.start);
    }
    const { row: textOf } = format;
    const lines = held.splice(0).map((row) => textOf(row, printed++));
    terminal.out(lines.join(''));
    await terminal.flushed?.();
  }
  if (!format) return rowsOutput(invocation, columns, held, options);
  terminal.out(format.end(printed));
  return { json: undefined, text: '' };
}

function formatOf({ options, paint }: Invocation, columns: string[], first: readonly Row[], csv: CsvOptions): Format {
  if (options.json) {
    return {
      start: `{\n  "columns": ${JSON.stringify(columns)},\n  "rows": [`,
      row: (row, index) => `${index === 0 ? '' : ','}\n    ${JSON.stringify(row)}`,
      end: () => '\n  ]\n}\n',
    };
  }
  if (csv.csv) return { start: csvText(columns, [], csv), row: csvLine, end: () => '' };
  const { heading, line } = tableLayout(columns, first, paint, WIDEST_COLUMN);
  return {
    start: `${heading}\n`,
    row: (row) => `${line(row)}\n`,
    end: (count) => `${paint('dim', counted(count, 'row'))}\n`,
  };
}
