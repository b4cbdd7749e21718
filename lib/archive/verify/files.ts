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
import type { Place } from './findings.js';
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
  const { findings, scopeArchive, progress } = context;
  const rows = progress.keep(`files ${chain.id}`, () => ({
    checksums: new Checksums(),
    readable: new NumberSet(),
    totals: { batches: 0, files: 0, rows: 0 },
    next: { batch: 1, file: 0, isDamaged: false },
  }));
  const { checksums, readable, totals } = rows;
  for await (const { entry } of currentEntries(scopeArchive, chain, chain.readable.between(rows.next.batch))) {
    const place = { table: chain.name, batch: entry.number };
    for (const file of entry.files.slice(rows.next.file)) {
      const problems = findings.problems.length;
      totals.files++;
      totals.rows += file.rows;
      listing?.files.change(entry.number, scopeArchive.layout.file(chain.id, entry.number, file), -1);
      await findings.unlessDamaged(place, addFile(context, entry, file, checksums));
      rows.next.isDamaged ||= findings.problems.length > problems;
      rows.next.file++;
      progress.endStep();
    }
    totals.batches++;
    if (!rows.next.isDamaged) readable.add(entry.number);
    // An archive that was started after an erasure never had the erased rows.
    if (entry.number > (chain.erasures.at(-1) ?? 0)) warnOfLackingRows(context, place, entry);
    rows.next = { batch: entry.number + 1, file: 0, isDamaged: false };
    progress.endStep();
  }
  return rows;
}

function warnOfLackingRows({ findings }: VerifyContext, place: Place, { files, batch }: TableEntry): void {
  for (const change of CHANGES.filter((one) => rowsIn(files, one) !== rowsExpected(batch, one))) {
    findings.warning(
      'archived_incomplete',
      place,
      `it ${change} ${batch[change]} rows, but the database had ${rowsIn(files, change)} of them when it was archived.`,
    );
  }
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
