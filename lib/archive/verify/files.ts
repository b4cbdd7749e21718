import { messageOf } from '../../errors.js';
import { type RowsFile, rowsExpected, rowsIn, type Shelf, type TableEntry } from '../format/entries.js';
import { rowFields } from '../format/fields.js';
import { CHANGES, JOURNAL } from '../format/layout.js';
import { readParquet } from '../format/parquet.js';
import { ArchiveDamageError } from '../format/seal.js';
import type { Findings } from './findings.js';
import { type Survey, standingEntries, type TableChain } from './survey.js';
import { addHash, hashOfRow, Tally, type Total } from './tally.js';

export interface Inspection {
  readonly shelf: Shelf;
  readonly findings: Findings;
  readonly salt: string;
  readonly signal: AbortSignal | undefined;
}

export interface ArchivedRows {
  readonly tally: Tally;
  /** The batches whose files could all be read. */
  readonly readable: ReadonlySet<number>;
}

/** Reads every row of a table's files. */
export async function verifyFiles(inspection: Inspection, chain: TableChain): Promise<ArchivedRows> {
  const { findings } = inspection;
  const tally = new Tally();
  const readable = new Set<number>();
  for (const entry of standingEntries(chain)) {
    const place = { table: chain.name, batch: entry.number };
    const problems = findings.problems.length;
    for (const file of entry.files) {
      await findings.unlessDamaged(place, addFile(inspection, entry, file, tally.of(entry.number, file.change)));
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
  return { tally, readable };
}

/** Names the objects that no entry accounts for. `seeds` are the hashes of the chunks that the journal names. */
export function verifyNothingElse(
  { shelf: { layout }, findings }: Inspection,
  survey: Survey,
  seeds: ReadonlySet<string>,
): void {
  const keysOf = (entries: readonly TableEntry[]): string[] =>
    entries.flatMap(({ table, number, files }) => files.map((file) => layout.file(table.id, number, file)));
  const standing = new Set([
    layout.scope,
    ...[...seeds].map((hash) => layout.seedChunk(hash)),
    ...survey.tables.flatMap((chain) => keysOf(standingEntries(chain))),
  ]);
  const withdrawn = new Set(
    survey.tables.flatMap(({ entries }) => entries.flatMap(({ entry }) => entry.replaces.map(({ sha256 }) => sha256))),
  );

  for (const key of survey.keys.filter((one) => !standing.has(one))) {
    const { chain: id, number } = layout.placeOf(key);
    if (number && key === layout.entry(id, number)) continue;
    const chain = survey.tables.find((table) => table.id === id);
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
  { shelf, salt, signal }: Inspection,
  entry: TableEntry,
  file: RowsFile,
  total: Total,
): Promise<void> {
  signal?.throwIfAborted();
  const key = shelf.layout.file(entry.table.id, entry.number, file);
  const content = await shelf.file(key, file.sha256);
  const before = total.rows;
  try {
    for await (const rows of readParquet(content, rowFields(entry.table, entry.fields))) {
      for (const row of rows) addHash(total, hashOfRow(salt, row));
    }
  } catch (error) {
    throw new ArchiveDamageError(`${key} cannot be read: ${messageOf(error)}`);
  }
  if (total.rows - before !== file.rows) {
    throw new ArchiveDamageError(`${key} has ${total.rows - before} rows, and its entry says ${file.rows}.`);
  }
}
