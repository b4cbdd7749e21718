import { messageOf } from '../../errors.js';
import { ArchiveDamageError } from '../errors.js';
import { type RowsFile, rowsExpected, rowsIn, type TableEntry } from '../format/entries.js';
import { rowFields } from '../format/fields.js';
import { CHANGES } from '../format/layout.js';
import { readParquet } from '../format/parquet.js';
import { NumberSet } from './by-number.js';
import { currentEntries, type TableChain } from './chains.js';
import { Checksums, hashOfRow } from './checksums.js';
import type { VerifyContext } from './context.js';
import type { ChainListing } from './listing.js';

export interface ArchivedRows {
  readonly checksums: Checksums;
  /** The batches whose files could all be read. */
  readonly readable: NumberSet;
  /** By what the entries say. */
  readonly totals: { batches: number; files: number; rows: number };
}

/** Reads every row of a table's files, and takes their keys off the listing. */
export async function verifyFiles(
  context: VerifyContext,
  chain: TableChain,
  listing: ChainListing | undefined,
): Promise<ArchivedRows> {
  const { findings, scopeArchive } = context;
  const checksums = new Checksums();
  const readable = new NumberSet();
  const totals = { batches: 0, files: 0, rows: 0 };
  for await (const { entry } of currentEntries(scopeArchive, chain)) {
    const place = { table: chain.name, batch: entry.number };
    const problems = findings.problems.length;
    totals.batches++;
    for (const file of entry.files) {
      totals.files++;
      totals.rows += file.rows;
      listing?.files.change(entry.number, scopeArchive.layout.file(chain.id, entry.number, file), -1);
      await findings.unlessDamaged(place, addFile(context, entry, file, checksums));
    }
    if (findings.problems.length === problems) readable.add(entry.number);

    // An archive that was started after an erasure never had the erased rows.
    if (entry.number <= (chain.erasures.at(-1) ?? 0)) continue;
    for (const change of CHANGES.filter((one) => rowsIn(entry.files, one) !== rowsExpected(entry.batch, one))) {
      findings.warning(
        'archived_incomplete',
        place,
        `it ${change} ${entry.batch[change]} rows, but the database had ${rowsIn(entry.files, change)} of them ` +
          'when it was archived.',
      );
    }
  }
  return { checksums, readable, totals };
}

async function addFile(
  { scopeArchive, salt, signal }: VerifyContext,
  entry: TableEntry,
  file: RowsFile,
  checksums: Checksums,
): Promise<void> {
  signal?.throwIfAborted();
  const key = scopeArchive.layout.file(entry.table.id, entry.number, file);
  const content = await scopeArchive.file(key, file.sha256);
  let found = 0;
  try {
    for await (const rows of readParquet(content, rowFields(entry.table, entry.fields))) {
      for (const row of rows) checksums.add(entry.number, file.change, hashOfRow(salt, row));
      found += rows.length;
    }
  } catch (error) {
    throw new ArchiveDamageError(`${key} cannot be read: ${messageOf(error)}`);
  }
  if (found !== file.rows) {
    throw new ArchiveDamageError(`${key} has ${found} rows, and its entry says ${file.rows}.`);
  }
}
