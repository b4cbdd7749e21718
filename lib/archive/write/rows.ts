import { z } from 'zod';
import type { Row } from '../../database/database.js';
import { json, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { sha256 } from '../../files/text/hash.js';
import type { Batch, History } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import { fileSchema, type RowsFile, rowsExpected, type Shelf } from '../format/entries.js';
import { fileFields } from '../format/fields.js';
import { CHANGES, type Change } from '../format/layout.js';
import { type Field, writeParquet } from '../format/parquet.js';
import { readSlice, type Slice, wasOvertaken } from '../slice-rows.js';
import type { Copy } from './journal.js';
import { mapInLanes, staggering } from './lanes.js';

/** A slice is sorted within the Data API's time for one call, and is kept once it is stored. */
const SLICE_ROWS = 500_000;

/** One slice is encoded while the other waits for the database or the archive. */
const SLICES_AT_ONCE = 2;

const sliceSchema = z.object({ change: z.enum(CHANGES), slice: z.number(), files: z.array(fileSchema) });

/** The table got another batch, and so perhaps another shape, after its history was loaded. */
export class OvertakenError extends AnnalsError {
  constructor({ name }: History) {
    super('overtaken', `${name} was written again while it was being copied.`);
  }
}

/**
 * Stores the files of one batch. A second process or a second attempt, of this release or another, must make the very
 * same files: others would be left behind, and `verify` would take them for damage.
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

  const startInTurn = staggering();

  async function writeSlice(part: Slice): Promise<RowsFile[]> {
    const { change, slice } = part;
    const earlier = done.find((one) => one.change === change && one.slice === slice);
    if (earlier) return earlier.files;
    const files = await storeFiles(
      shelf,
      { ...place, change },
      stored,
      startInTurn(readSlice(copy, history, batch, part)),
    );
    if (files.length === 0 && (await wasOvertaken(database, history))) throw new OvertakenError(history);
    if (isLarge && files.length > 0) {
      await database.query(sql`
        insert into annals.archive_slices (table_id, batch, change, slice, files)
        values (${history.id}::uuid, ${batch.number}, ${change}, ${slice}, ${json(files)})
        on conflict do nothing`);
    }
    return files;
  }

  const parts = CHANGES.flatMap((change) => {
    const slices = Math.ceil(rowsExpected(batch, change) / sliceRows);
    return Array.from({ length: slices }, (_, slice) => ({ change, slice, slices }));
  });
  return (await mapInLanes(parts, isLarge ? SLICES_AT_ONCE : 1, writeSlice)).flat();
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
