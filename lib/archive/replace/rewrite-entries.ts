/**
 * Entries hold stored SQL, the runs' requests and the hashes of versions' ids, and name the files of seeds. Where an
 * erasure has changed those in the ledger, the entry is written again. It keeps its first hash for its chain, and a later
 * record of the journal has the hash of its new content.
 */
import { isDeepStrictEqual } from 'node:util';
import { pMapIterable } from 'p-map';
import { sha256 } from '../../files/text/hash.js';
import { type LedgerRecord, uploadChunks } from '../../ledger/archive-records.js';
import { archiveHeads, JOURNAL, readBacklog } from '../../ledger/archive-state.js';
import { readErasedRecords, recordRewrittenEntries } from '../../ledger/erased-contents.js';
import { ArchiveDamageError } from '../errors.js';
import { decodeEntry, encodeEntry, type Hashed } from '../format/encoding.js';
import { type JournalEntry, journalEntrySchema, type TableEntry, tableEntrySchema } from '../format/entries.js';
import type { ScopeArchive } from '../scope-archive.js';
import { READ_AT_ONCE } from '../verify/check-chain.js';
import type { WriteContext } from '../write/context.js';
import { writeJournal } from '../write/journal.js';

type Entry = JournalEntry | TableEntry;

export interface Rewrite {
  readonly chain: string;
  readonly entry: Entry;
  /** The keys of the objects that go. */
  readonly withdrawn: readonly string[];
}

const entrySchema = journalEntrySchema.or(tableEntrySchema);

/** The entries that still hold what an erasure has changed in the ledger, as they should be. It writes nothing. */
export async function findRewrites({ database, scopeArchive, scope }: WriteContext): Promise<Rewrite[]> {
  const erased = new Map((await readErasedRecords(database, scope.id)).map((one) => [nameOf(one), one]));
  const chunks = new Map<string, string[]>();
  const chains = new Set<string>();
  for (const { source, content } of erased.values()) {
    chains.add(source === 'sightings' ? String(content.table_id) : JOURNAL);
    if (source !== 'kept_uploads') continue;
    const hashes: string[] = [];
    for await (const chunk of uploadChunks(database, String(content.hash))) hashes.push(sha256(chunk));
    chunks.set(String(content.hash), hashes);
  }

  const asInLedger = <Record extends LedgerRecord>(record: Record): Record => ({
    ...record,
    content: { ...record.content, ...erased.get(nameOf(record))?.content },
  });
  const rewrite = (entry: Entry): Entry =>
    'seeds' in entry
      ? {
          ...entry,
          records: entry.records.map(asInLedger),
          seeds: entry.seeds.map((seed) => ({ ...seed, chunks: chunks.get(seed.upload) ?? seed.chunks })),
        }
      : { ...entry, records: entry.records.map(asInLedger) };

  const rewrites: Rewrite[] = [];
  for (const { table: chain, number: length } of await archiveHeads(database, scope.id)) {
    const numbers = Array.from({ length: chains.has(chain) ? length : 0 }, (_, index) => index + 1);
    const read = (number: number): Promise<Hashed<Entry>> => readEntry(scopeArchive, chain, number);
    for await (const { entry, hash } of pMapIterable(numbers, read, { concurrency: READ_AT_ONCE })) {
      const wanted = rewrite(entry);
      if (isDeepStrictEqual(wanted, entry)) continue;
      const withdrawn = [scopeArchive.layout.entry(chain, entry.number), ...seedsLeft(scopeArchive, entry, wanted)];
      rewrites.push({ chain, entry: { ...wanted, rewrites: hash }, withdrawn });
    }
  }
  return rewrites;
}

/** Gives the number of objects that it removed. It can be stopped at any point, and called again. */
export async function rewriteEntries(context: WriteContext): Promise<number> {
  const { database, scopeArchive, scope } = context;
  const { store, layout } = scopeArchive;
  const rewrites = await findRewrites(context);
  if (rewrites.length === 0) return 0;
  await recordRewrittenEntries(
    database,
    scope.id,
    rewrites.map(({ entry }) => encodeEntry(entry).hash),
  );
  await writeJournal(context, await readBacklog(database, scope.id));

  for (const { chain, entry, withdrawn } of rewrites) {
    for (const { upload } of 'seeds' in entry && withdrawn.length > 1 ? entry.seeds : []) {
      for await (const chunk of uploadChunks(database, upload)) {
        await scopeArchive.putFile(layout.seedChunk(sha256(chunk)), chunk);
      }
    }
    await store.putNew(`${layout.rewritten}${chain}-${entry.number}.json`, encodeEntry(entry).content);
  }
  await finishRewrites(scopeArchive);
  return new Set(rewrites.flatMap(({ withdrawn }) => withdrawn)).size;
}

/** Moves the waiting entries to their places. An object cannot be overwritten, so each place is emptied first. */
export async function finishRewrites(scopeArchive: ScopeArchive): Promise<void> {
  const { store, layout } = scopeArchive;
  for (const waiting of await store.list(layout.rewritten)) {
    const content = await store.get(waiting);
    if (!content) continue;
    const { entry, hash } = decodeEntry(waiting, content, entrySchema);
    const key = layout.entry('table' in entry ? entry.table.id : JOURNAL, entry.number);
    const stored = await store.get(key);
    const before = stored && decodeEntry(key, stored, entrySchema);
    if (before && before.hash !== hash) throw new ArchiveDamageError(`${waiting} was added: it is not of ${key}.`);
    for (const seed of before ? seedsLeft(scopeArchive, before.entry, entry) : []) await store.purge(seed);
    await store.purge(key);
    await store.putNew(key, content);
    await store.purge(waiting);
  }
}

async function readEntry(scopeArchive: ScopeArchive, chain: string, number: number): Promise<Hashed<Entry>> {
  const stored = await (chain === JOURNAL ? scopeArchive.journalEntry(number) : scopeArchive.tableEntry(chain, number));
  if (!stored) throw new ArchiveDamageError(`${scopeArchive.layout.entry(chain, number)} is missing.`);
  return stored;
}

/** The keys of the seeds' files that only the entry `before` names. */
function seedsLeft({ layout }: ScopeArchive, before: Entry, after: Entry): string[] {
  const chunksOf = (entry: Entry): string[] => ('seeds' in entry ? entry.seeds.flatMap(({ chunks }) => chunks) : []);
  return chunksOf(before)
    .filter((hash) => !chunksOf(after).includes(hash))
    .map((hash) => layout.seedChunk(hash));
}

function nameOf({ source, content: { hash, id, table_id, batch, part } }: LedgerRecord): string {
  return [source, hash, id, table_id, batch, part].join(' ');
}
