import pMap from 'p-map';
import { z } from 'zod';
import type { Row } from '../../database/database.js';
import { AnnalsError } from '../../errors.js';
import { sha256 } from '../../files/text/hash.js';
import { recordSlice, storedSlices } from '../../ledger/archive-state.js';
import type { Batch, History } from '../../ledger/batches.js';
import { fileSchema, type RowsFile, rowsExpected } from '../format/entries.js';
import { fileFields } from '../format/fields.js';
import { CHANGES, type Change } from '../format/layout.js';
import { type Field, writeParquet } from '../format/parquet.js';
import type { ScopeArchive } from '../scope-archive.js';
import { hasNewerBatch, readSlice, type Slice } from '../slice-rows.js';
import type { WriteContext } from './context.js';
import { staggerStarts } from './stagger.js';

/** A slice is sorted within the Data API's time for one call, and is kept once it is stored. Each scans the batch. */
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
  context: WriteContext,
  history: History,
  batch: Batch,
  fields: readonly Field[],
  sliceRows = SLICE_ROWS,
): Promise<RowsFile[]> {
  const { database, scopeArchive } = context;
  const stored = fileFields(history, fields);
  const place = { table: history.id, batch: batch.number };
  const isLarge = CHANGES.some((change) => batch[change] > sliceRows);
  const done = isLarge ? await storedSlices(database, place, sliceSchema) : [];

  const staggered = staggerStarts();

  async function writeSlice(part: Slice): Promise<RowsFile[]> {
    const { change, slice } = part;
    const earlier = done.find((one) => one.change === change && one.slice === slice);
    if (earlier) return earlier.files;
    const files = await storeFiles(
      scopeArchive,
      { ...place, change },
      stored,
      staggered(readSlice(context, history, batch, part)),
    );
    if (files.length === 0 && (await hasNewerBatch(database, history))) throw new OvertakenError(history);
    if (isLarge && files.length > 0) await recordSlice(database, place, { change, slice, files });
    return files;
  }

  const parts = CHANGES.flatMap((change) => {
    const slices = Math.ceil(rowsExpected(batch, change) / sliceRows);
    return Array.from({ length: slices }, (_, slice) => ({ change, slice, slices }));
  });
  // pMap would reject at the first failure, while another slice still holds its connection.
  const failures: unknown[] = [];
  const writeUnlessFailed = async (part: Slice): Promise<RowsFile[]> => {
    try {
      return failures.length === 0 ? await writeSlice(part) : [];
    } catch (error) {
      failures.push(error);
      return [];
    }
  };
  const written = await pMap(parts, writeUnlessFailed, { concurrency: isLarge ? SLICES_AT_ONCE : 1 });
  if (failures.length > 0) throw failures[0];
  return written.flat();
}

export async function storeFiles(
  scopeArchive: ScopeArchive,
  { table, batch, change }: { readonly table: string; readonly batch: number; readonly change: Change },
  fields: readonly Field[],
  pages: AsyncIterable<readonly Row[]>,
): Promise<RowsFile[]> {
  const files: RowsFile[] = [];
  for await (const { content, rows } of writeParquet(fields, pages)) {
    const file = { change, sha256: sha256(content), rows, bytes: content.length };
    await scopeArchive.putFile(scopeArchive.layout.file(table, batch, file), content);
    files.push(file);
  }
  return files;
}
