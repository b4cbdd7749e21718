import { messageOf } from '../../errors.js';
import { JOURNAL } from '../../ledger/archive-state.js';
import { ArchiveDamageError } from '../errors.js';
import { type RowsFile, rowsExpected, rowsIn, type TableEntry } from '../format/entries.js';
import { rowFields } from '../format/fields.js';
import { CHANGES } from '../format/layout.js';
import { readParquet } from '../format/parquet.js';
import { type Chains, currentEntries, type TableChain } from './chains.js';
import { addHash, type Checksum, Checksums, hashOfRow } from './checksums.js';
import type { VerifyContext } from './context.js';

export interface ArchivedRows {
  readonly checksums: Checksums;
  /** The batches whose files could all be read. */
  readonly readable: ReadonlySet<number>;
}

/** Reads every row of a table's files. */
export async function verifyFiles(context: VerifyContext, chain: TableChain): Promise<ArchivedRows> {
  const { findings } = context;
  const checksums = new Checksums();
  const readable = new Set<number>();
  for (const entry of currentEntries(chain)) {
    const place = { table: chain.name, batch: entry.number };
    const problems = findings.problems.length;
    for (const file of entry.files) {
      await findings.unlessDamaged(place, addFile(context, entry, file, checksums.of(entry.number, file.change)));
    }
    if (findings.problems.length === problems) readable.add(entry.number);
  }
  // An archive that was started after an erasure never had the erased rows.
  const lastErasure = chain.entries.findLastIndex(({ entry }) => entry.batch.kind === 'erase');
  for (const { entry } of chain.entries.slice(lastErasure + 1)) {
    for (const change of CHANGES.filter((one) => rowsIn(entry.files, one) !== rowsExpected(entry.batch, one))) {
      findings.warning(
        'archived_incomplete',
        { table: chain.name, batch: entry.number },
        `it ${change} ${entry.batch[change]} rows, but the database had ${rowsIn(entry.files, change)} of them ` +
          'when it was archived.',
      );
    }
  }
  return { checksums, readable };
}

/** Names the objects that no entry accounts for. `seeds` are the hashes of the chunks that the journal names. */
export function verifyNothingElse(
  { scopeArchive: { layout }, findings }: VerifyContext,
  chains: Chains,
  seeds: ReadonlySet<string>,
): void {
  const keysOf = (entries: readonly TableEntry[]): string[] =>
    entries.flatMap(({ table, number, files }) => files.map((file) => layout.file(table.id, number, file)));
  const expected = new Set([
    layout.scope,
    ...[...seeds].map((hash) => layout.seedChunk(hash)),
    ...chains.tables.flatMap((chain) => keysOf(currentEntries(chain))),
  ]);
  const withdrawn = new Set(
    chains.tables.flatMap(({ entries }) => entries.flatMap(({ entry }) => entry.replaces.map(({ sha256 }) => sha256))),
  );

  for (const key of chains.keys.filter((one) => !expected.has(one))) {
    const { chain: id, number } = layout.placeOf(key);
    if (number && key === layout.entry(id, number)) continue;
    const chain = chains.tables.find((table) => table.id === id);
    const place = { table: chain?.name, batch: chain && number };
    const hash = /([\da-f]{64})\.(parquet|json)$/.exec(key)?.[1];
    const isUnfinished =
      id === JOURNAL ? hash && key === layout.seedChunk(hash) : hash && number === (chain?.length ?? 0) + 1;
    if (hash && withdrawn.has(hash)) {
      findings.problem('erasure_unfinished', place, `${key} holds erased rows. Run the same annals erase again.`);
    } else if (isUnfinished) {
      findings.warning('copy_unfinished', place, `${key} is from a copy that has not ended yet.`);
    } else {
      findings.problem('archive_damaged', place, `${key} was added: no entry that can be read names it.`);
    }
  }
}

async function addFile(
  { scopeArchive, salt, signal }: VerifyContext,
  entry: TableEntry,
  file: RowsFile,
  checksum: Checksum,
): Promise<void> {
  signal?.throwIfAborted();
  const key = scopeArchive.layout.file(entry.table.id, entry.number, file);
  const content = await scopeArchive.file(key, file.sha256);
  const before = checksum.rows;
  try {
    for await (const rows of readParquet(content, rowFields(entry.table, entry.fields))) {
      for (const row of rows) addHash(checksum, hashOfRow(salt, row));
    }
  } catch (error) {
    throw new ArchiveDamageError(`${key} cannot be read: ${messageOf(error)}`);
  }
  if (checksum.rows - before !== file.rows) {
    throw new ArchiveDamageError(`${key} has ${checksum.rows - before} rows, and its entry says ${file.rows}.`);
  }
}
