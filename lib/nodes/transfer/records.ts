import { randomBytes } from 'node:crypto';
import type { Database, OpenTransaction } from '../../database/database.js';
import { join, type Sql, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import type { Job } from './job.js';

// A row travels as the text of a record, such as `(1,,"a b")`. PostgreSQL writes it and reads it, and nothing between
// them looks inside.

/** In a request a character takes up to six bytes, and the Data API takes 4 MiB. */
const DATA_API_CHARACTERS = 500_000;
const BATCH_CHARACTERS = 2_000_000;

export async function* readRecords(
  database: Database,
  { settings }: Job,
  cells: readonly Sql[],
  rows: Sql,
): AsyncGenerator<string[]> {
  for await (const page of database.read(sql`select row(${join(cells)})::text from ${rows}`.text, { settings })) {
    yield page.rows.map(([record]) => record ?? '');
  }
}

/** An empty cell is null. */
export function recordOf(cells: readonly string[]): string {
  return `(${cells.map((cell) => cell && `"${cell.replace(/["\\]/g, '$&$&')}"`).join()})`;
}

export interface Load {
  readonly transaction: OpenTransaction;
  readonly driver: Database['driver'];
  readonly table: Sql;
  /** A table with the columns of the records. Default: `table`. */
  readonly shape?: Sql;
  /** The value of one more column, given how many rows went before the batch. */
  readonly mark?: (before: number) => Sql;
}

/** Inserts each batch while the next is read, and gives the number of rows. */
export async function loadRecords(
  { lease }: Job,
  pages: AsyncIterable<readonly string[]> | Iterable<readonly string[]>,
  { transaction, driver, table, shape = table, mark }: Load,
): Promise<number> {
  let count = 0;
  let writing: Promise<unknown> = Promise.resolve();
  try {
    for await (const page of pages) {
      for (const batch of batchesOf(page, driver)) {
        await writing;
        lease.check();
        // Without `offset 0`, each record would be parsed once for every column.
        writing = transaction.query(sql`
          insert into ${table}
          select ${join([sql`(record).*`, ...(mark ? [mark(count)] : [])])}
          from (select value::${shape} as record from (${split(batch)}) as records (value) offset 0) as batch`);
        writing.catch(() => undefined);
        count += batch.length;
      }
    }
  } finally {
    await writing;
  }
  return count;
}

/** Splitting at a character that no record holds costs PostgreSQL far less than parsing JSON. */
function split(records: readonly string[]): Sql {
  const isFree = (separator: string): boolean => !records.some((record) => record.includes(separator));
  let separator = '\x1e';
  while (!isFree(separator)) separator = `\x1e${randomBytes(4).toString('hex')}`;
  return sql`select string_to_table(${records.join(separator)} collate "C", ${separator})`;
}

function* batchesOf(records: readonly string[], driver: Database['driver']): Generator<string[]> {
  const most = driver === 'data-api' ? DATA_API_CHARACTERS : BATCH_CHARACTERS;
  let start = 0;
  let characters = 0;
  for (const [index, { length }] of records.entries()) {
    if (length > most && driver === 'data-api') {
      throw new AnnalsError(
        'row_too_large',
        `A row has ${length} characters, and a transfer through the Data API takes at most ${most}. Leave its large column out.`,
      );
    }
    if (characters + length > most && index > start) {
      yield records.slice(start, index);
      [start, characters] = [index, 0];
    }
    characters += length + 9;
  }
  if (start < records.length) yield records.slice(start);
}
