import { randomBytes } from 'node:crypto';
import type { Database, OpenTransaction, Row } from '../database/database.js';
import { join, type Sql, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import type { ActiveTransfer } from './active-transfer.js';

// Where there is no COPY, a row is sent as the text of a record, such as `(1,,"a b")`. Either way PostgreSQL writes it
// and reads it, and nothing between them looks inside.

/** In a request a character takes up to six bytes, and the Data API takes 4 MiB. */
const DATA_API_CHARACTERS = 500_000;
const BATCH_CHARACTERS = 2_000_000;

export function recordOf(cells: Row): string {
  return `(${cells.map((cell) => (cell === null ? '' : `"${cell.replace(/["\\]/g, '$&$&')}"`)).join()})`;
}

export interface Load {
  readonly transaction: OpenTransaction;
  readonly driver: Database['driver'];
  readonly table: Sql;
  /** A table with the columns of the records. Default: `table`. */
  readonly shape?: Sql;
  /** The value of one more column, given how many rows went before the batch. Only for the Data API. */
  readonly extraCell?: (before: number) => Sql;
}

export interface Selection {
  readonly database: Database;
  readonly rows: Sql;
  readonly cells: readonly Sql[];
  readonly types: readonly string[];
}

/** Loads the rows, from one snapshot. Two servers use COPY. Gives the number of rows. */
export function moveRows(
  transfer: ActiveTransfer,
  { database: source, rows, cells, types }: Selection,
  load: Load,
): Promise<number> {
  const { copyIn } = load.transaction;
  if (source.copyOut && copyIn) {
    const batches = source.copyOut(sql`select ${join(cells)} from ${rows}`, { settings: transfer.settings, types });
    return writeEach(transfer, batches, (batch) => copyIn(load.table, batch));
  }
  async function* records(): AsyncGenerator<string[]> {
    for await (const page of source.read(sql`select row(${join(cells)})::text from ${rows}`.text, transfer)) {
      yield page.rows.map(([record]) => record ?? '');
    }
  }
  return loadRecords(transfer, records(), load);
}

export function loadRecords(
  transfer: ActiveTransfer,
  pages: AsyncIterable<readonly string[]> | Iterable<readonly string[]>,
  { transaction, driver, table, shape = table, extraCell }: Load,
): Promise<number> {
  async function* batches(): AsyncGenerator<string[]> {
    for await (const page of pages) yield* batchesOf(page, driver);
  }
  return writeEach(transfer, batches(), async (batch, before) => {
    // Without `offset 0`, each record would be parsed once for every column.
    await transaction.query(sql`
      insert into ${table}
      select ${join([sql`(record).*`, ...(extraCell ? [extraCell(before)] : [])])}
      from (select value::${shape} as record from (${split(batch)}) as records (value) offset 0) as batch`);
    return batch.length;
  });
}

/** Writes each batch while the next is read. `write` is told how many rows went before, and says how many it added. */
async function writeEach<Batch>(
  { lease }: ActiveTransfer,
  batches: AsyncIterable<Batch>,
  write: (batch: Batch, before: number) => Promise<number>,
): Promise<number> {
  let written = Promise.resolve(0);
  try {
    for await (const batch of batches) {
      const before = await written;
      lease.check();
      written = write(batch, before).then((count) => before + count);
      written.catch(() => undefined);
    }
  } finally {
    await written;
  }
  return written;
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
