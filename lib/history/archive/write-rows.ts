import { z } from 'zod';
import { CHANGES, type Change } from '../../archive/layout.js';
import { type Field, writeParquet } from '../../archive/parquet.js';
import type { Row } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { join, json, raw, type Sql, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import type { Batch, History } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import { sha256 } from '../../text/hash.js';
import { supersededBy, writtenBy } from '../known-at.js';
import { fileSchema, type RowsFile, type Shelf } from './entries.js';
import { fileFields } from './fields.js';
import type { Copy } from './write-journal.js';

/** A slice is sorted within the Data API's time for one call, and is all that an interruption can cost. */
const SLICE_ROWS = 500_000;

const SETTINGS = { ...CANONICAL_SETTINGS, work_mem: '128MB', jit: 'off' };

const sliceSchema = z.object({ change: z.enum(CHANGES), slice: z.number(), files: z.array(fileSchema) });

/** The table got another batch, and so perhaps another shape, after its history was loaded. */
export class OvertakenError extends AnnalsError {
  constructor({ name }: History) {
    super('overtaken', `${name} was written again while it was being copied.`);
  }
}

/** How many rows a batch's files hold. What an erasure removes is counted as superseded, but is kept nowhere. */
export function rowsExpected(batch: Batch, change: Change): number {
  return batch.kind === 'erase' ? 0 : batch[change];
}

export function rowsIn(files: readonly RowsFile[], change: Change): number {
  return files.reduce((sum, file) => sum + (file.change === change ? file.rows : 0), 0);
}

/**
 * Stores the files of one batch. Rows are cut and sorted by their values alone, so that a second process, or a second
 * attempt, makes the very same files and leaves no others behind.
 */
export async function writeRows(
  copy: Copy,
  history: History,
  batch: Batch,
  fields: readonly Field[],
  sliceRows = SLICE_ROWS,
): Promise<RowsFile[]> {
  const { database, shelf } = copy;
  const stored = fileFields(history, fields);
  const place = { table: history.id, batch: batch.number };
  const progress = sql`
    select to_jsonb(done) from annals.archive_slices as done
    where table_id = ${history.id}::uuid and batch = ${batch.number}`;
  const isLarge = CHANGES.some((change) => batch[change] > sliceRows);
  const done = isLarge ? await readJson(database, progress, sliceSchema) : [];

  const files: RowsFile[] = [];
  for (const change of CHANGES) {
    const slices = Math.ceil(rowsExpected(batch, change) / sliceRows);
    for (let slice = 0; slice < slices; slice++) {
      const earlier = done.find((one) => one.change === change && one.slice === slice)?.files;
      const query = sliceQuery(history, batch, change, stored.length, { slice, slices });
      const written = earlier ?? (await storeFiles(shelf, { ...place, change }, stored, pagesOf(copy, query)));
      files.push(...written);
      if (written.length === 0 && (await wasOvertaken(copy, history))) throw new OvertakenError(history);
      if (earlier || !isLarge || written.length === 0) continue;
      await database.query(sql`
        insert into annals.archive_slices (table_id, batch, change, slice, files)
        values (${history.id}::uuid, ${batch.number}, ${change}, ${slice}, ${json(written)})
        on conflict do nothing`);
    }
  }
  return files;
}

export async function storeFiles(
  shelf: Shelf,
  { table, batch, change }: { readonly table: string; readonly batch: number; readonly change: Change },
  fields: readonly Field[],
  pages: AsyncIterable<readonly Row[]>,
): Promise<RowsFile[]> {
  const files: RowsFile[] = [];
  for await (const { content, rows } of writeParquet(fields, pages)) {
    const file = { change, sha256: sha256(content), rows, bytes: content.length };
    await shelf.putFile(shelf.layout.file(table, batch, file), content);
    files.push(file);
  }
  return files;
}

export async function wasOvertaken({ database }: Pick<Copy, 'database'>, history: History): Promise<boolean> {
  return (await database.query(sql`select 'yes' where not ${isLatest(history)}`)).length > 0;
}

function isLatest({ id, last }: History): Sql {
  return sql`(select annals.next_batch(${id}::uuid)) = ${last.number + 1}`;
}

async function* pagesOf({ database, stop }: Copy, query: Sql): AsyncGenerator<readonly Row[]> {
  for await (const { rows } of database.read(query.text, { settings: SETTINGS })) {
    stop?.throwIfAborted();
    yield rows;
  }
}

function sliceQuery(
  history: History,
  { number, columns }: Batch,
  change: Change,
  width: number,
  { slice, slices }: { slice: number; slices: number },
): Sql {
  const rows = change === 'superseded' ? supersededBy(history, number) : writtenBy(history, number, change);
  const names = Array.from({ length: width - 1 }, (_, index) => raw(`cell_${index}`));
  const identity = names[columns.findIndex(({ role }) => role === 'scd_id')] ?? sql`row(${join(names)})`;
  const hash = sql`hashtext(coalesce(${identity}::text, '') collate "C") & 2147483647`;
  return sql`
    select ${join(names.map((name) => sql`${name}::text collate "C"`))}, ${String(number)}::text
    from (${rows}) as changed (${join(names)})
    where ${isLatest(history)} and ${slices === 1 ? true : sql`(${hash}) % ${slices} = ${slice}`}
    order by ${join(names.map((_, index) => sql`${index + 1}`))}`;
}
