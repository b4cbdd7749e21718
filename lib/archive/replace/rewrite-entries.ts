/**
 * Entries hold stored SQL, contracts, the runs' requests and the hashes of versions' ids, and name the files of seeds. Where an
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

interface Rewrite {
  readonly chain: string;
  readonly entry: Entry;
  /** The hashes of the seeds' files that it no longer names. */
  readonly oldSeeds: readonly string[];
}

interface Rewrites {
  readonly rewrites: readonly Rewrite[];
  /** The hashes of the seeds' files that stay. */
  readonly seeds: ReadonlySet<string>;
}

const SEED_MARK = '.seed';

const entrySchema = journalEntrySchema.or(tableEntrySchema);

/** Gives an archived record the content that `erased`, the ledger's changed rows, has for it. */
export function withErasedContents(
  erased: readonly LedgerRecord[],
): <Record extends LedgerRecord>(record: Record) => Record {
  const byName = new Map(erased.map((one) => [nameOf(one), one.content]));
  return (record) => ({ ...record, content: { ...record.content, ...byName.get(nameOf(record)) } });
}

/** The keys of the objects that `rewriteEntries` would remove. */
export async function keysToRewrite(context: WriteContext): Promise<string[]> {
  const { layout } = context.scopeArchive;
  return (await findRewrites(context)).rewrites.flatMap(({ chain, entry, oldSeeds }) => [
    layout.entry(chain, entry.number),
    ...oldSeeds.map((hash) => layout.seedChunk(hash)),
  ]);
}

/** The entries that still hold what an erasure has changed in the ledger, as they should be. */
async function findRewrites({ database, scopeArchive, scope }: WriteContext): Promise<Rewrites> {
  const erased = await readErasedRecords(database, scope.id);
  const chunks = new Map<string, string[]>();
  const chains = new Set<string>();
  for (const { source, content } of erased) {
    chains.add(source === 'sightings' ? String(content.table_id) : JOURNAL);
    if (source !== 'kept_uploads') continue;
    const hashes: string[] = [];
    for await (const chunk of uploadChunks(database, String(content.hash))) hashes.push(sha256(chunk));
    chunks.set(String(content.hash), hashes);
  }

  const asInLedger = withErasedContents(erased);
  const rewrite = (entry: Entry): Entry =>
    'seeds' in entry
      ? {
          ...entry,
          records: entry.records.map(asInLedger),
          seeds: entry.seeds.map((seed) => ({ ...seed, chunks: chunks.get(seed.upload) ?? seed.chunks })),
        }
      : { ...entry, records: entry.records.map(asInLedger) };

  const rewrites: Rewrite[] = [];
  const seeds = new Set<string>();
  for (const { table: chain, number: length } of await archiveHeads(database, scope.id)) {
    const numbers = Array.from({ length: chains.has(chain) ? length : 0 }, (_, index) => index + 1);
    const read = (number: number): Promise<Hashed<Entry>> => readEntry(scopeArchive, chain, number);
    for await (const { entry, hash } of pMapIterable(numbers, read, { concurrency: READ_AT_ONCE })) {
      const wanted = rewrite(entry);
      for (const seed of seedsOf(wanted)) seeds.add(seed);
      if (isDeepStrictEqual(wanted, entry)) continue;
      const oldSeeds = seedsOf(entry).filter((seed) => !seedsOf(wanted).includes(seed));
      rewrites.push({ chain, entry: { ...wanted, rewrites: hash }, oldSeeds });
    }
  }
  return { rewrites, seeds };
}

/**
 * An object cannot be overwritten, so each entry waits under another key while its own is emptied. An empty object there
 * stands for each file of a seed that is to go. So it can be stopped at any point, and called again after `fillGaps`.
 * Gives the number of objects that it removed.
 */
export async function rewriteEntries(context: WriteContext): Promise<number> {
  const { database, scopeArchive, scope } = context;
  const { store, layout } = scopeArchive;
  const { rewrites, seeds } = await findRewrites(context);
  if (rewrites.length > 0) {
    await recordRewrittenEntries(
      database,
      scope.id,
      rewrites.map(({ entry }) => encodeEntry(entry).hash),
    );
    await writeJournal(context, await readBacklog(database, scope.id));
  }

  for (const { chain, entry, oldSeeds } of rewrites) {
    for (const { upload } of 'seeds' in entry && oldSeeds.length > 0 ? entry.seeds : []) {
      for await (const chunk of uploadChunks(database, upload)) {
        await scopeArchive.putFile(layout.seedChunk(sha256(chunk)), chunk);
      }
    }
    for (const hash of oldSeeds) await store.putNew(`${layout.rewritten}${hash}${SEED_MARK}`, new Uint8Array());
    const { content, hash } = encodeEntry(entry);
    const key = layout.entry(chain, entry.number);
    await scopeArchive.putFile(`${layout.rewritten}${hash}.json`, content);
    await store.purge(key);
    await scopeArchive.putFile(key, content);
  }

  for (const waiting of await store.listTraces(layout.rewritten)) {
    const seed = waiting.endsWith(SEED_MARK) && waiting.slice(layout.rewritten.length, -SEED_MARK.length);
    if (seed && !seeds.has(seed)) await store.purge(layout.seedChunk(seed));
    await store.purge(waiting);
  }
  return rewrites.length + new Set(rewrites.flatMap(({ oldSeeds }) => oldSeeds)).size;
}

/** Puts a waiting entry in its place, where an erasure was stopped just after it had emptied that. It removes nothing. */
export async function fillGaps({ store, layout }: ScopeArchive): Promise<void> {
  for (const waiting of (await store.list(layout.rewritten)).filter((key) => key.endsWith('.json'))) {
    const content = await store.get(waiting);
    if (!content) continue;
    const { entry } = decodeEntry(waiting, content, entrySchema);
    const key = layout.entry('table' in entry ? entry.table.id : JOURNAL, entry.number);
    if (!(await store.get(key))) await store.putNew(key, content);
  }
}

async function readEntry(scopeArchive: ScopeArchive, chain: string, number: number): Promise<Hashed<Entry>> {
  const stored = await (chain === JOURNAL ? scopeArchive.journalEntry(number) : scopeArchive.tableEntry(chain, number));
  if (!stored) throw new ArchiveDamageError(`${scopeArchive.layout.entry(chain, number)} is missing.`);
  return stored;
}

function seedsOf(entry: Entry): string[] {
  return 'seeds' in entry ? entry.seeds.flatMap(({ chunks }) => chunks) : [];
}

function nameOf({ source, content: { hash, id, table_id, batch, part, contract, number } }: LedgerRecord): string {
  return [source, hash, id, table_id, batch, part, contract, number].join(' ');
}
