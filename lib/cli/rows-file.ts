import { appendFile, rename, rm, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { Option } from 'commander';
import { z } from 'zod';
import type { Column, Row, Table } from '../database/database.js';
import { AnnalsError, messageOf, systemErrorCode } from '../errors.js';
import { csvLine } from '../files/csv/export.js';
import { counted } from '../files/text/counted.js';
import type { Output } from './command.js';
import { printable, type Terminal } from './terminal.js';

export const outOption = z
  .string()
  .regex(/\.(?:csv|xlsx)$/i, 'must be a file whose name ends in .csv or .xlsx')
  .optional();

export function outFlag(): Option {
  return new Option(
    '--out <file>',
    'write the rows to a .csv file, or to an .xlsx file of up to 1 million rows and 2 million cells',
  );
}

type Page = Pick<Table, 'columns' | 'rows'>;

/** Writes CSV as the pages come, or a workbook. The file is replaced only once the new one is whole. */
export async function fileOutput(
  { cwd }: Terminal,
  pages: AsyncIterable<Page> | Iterable<Page>,
  { out, bom = false }: { readonly out: string; readonly bom?: boolean },
): Promise<Output> {
  const file = resolve(cwd, out);
  const partial = `${file}.${process.pid}.partial`;
  const refuse = (cause: unknown): never => {
    const problem =
      systemErrorCode(cause) === 'ENOENT' ? 'Its folder does not exist' : `It cannot be written (${messageOf(cause)})`;
    throw new AnnalsError('unwritable_file', `${problem}. Name another file with --out.`, {
      location: { file: out },
      cause,
    });
  };
  let rowCount = 0;
  async function* counting(): AsyncGenerator<Page> {
    for await (const page of pages) {
      rowCount += page.rows.length;
      yield page;
    }
  }
  await writeFile(partial, '').catch(refuse);
  try {
    const parts = /\.xlsx$/i.test(out) ? workbookParts(counting()) : csvParts(counting(), bom);
    for await (const part of parts) await appendFile(partial, part).catch(refuse);
    await rename(partial, file).catch(refuse);
  } finally {
    await rm(partial, { force: true });
  }
  return { json: { file, rowCount }, text: printable(`Wrote ${counted(rowCount, 'row')} to ${out}.`) };
}

async function* csvParts(pages: AsyncIterable<Page>, bom: boolean): AsyncGenerator<string> {
  let isFirst = true;
  for await (const { columns, rows } of pages) {
    if (isFirst) yield (bom ? '\ufeff' : '') + csvLine(columns.map(({ name }) => name));
    isFirst = false;
    yield rows.map(csvLine).join('');
  }
}

async function* workbookParts(pages: AsyncIterable<Page>): AsyncGenerator<Uint8Array> {
  const { checkSheetSize, writeWorkbook } = await import('../files/workbook/write-workbook.js');
  let columns: readonly Column[] = [];
  const rows: Row[] = [];
  for await (const page of pages) {
    columns = page.columns;
    for (const row of page.rows) rows.push(row);
    checkSheetSize(rows.length, columns.length);
  }
  const [names, types] = [columns.map(({ name }) => name), columns.map(({ type }) => type)];
  yield await writeWorkbook(names, types, rows);
}
