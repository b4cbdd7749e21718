import { pMapIterable } from 'p-map';
import { type Head, JOURNAL, type Pin } from '../../ledger/archive-state.js';
import { ArchiveDamageError, asDamage } from '../errors.js';
import type { Hashed } from '../format/encoding.js';
import { headOf, type JournalEntry, originOf, type ScopeFile, type TableEntry } from '../format/entries.js';
import { withFilesReplaced } from '../replace/table-entries.js';
import type { ScopeArchive } from '../scope-archive.js';
import { type CheckedChain, checkChain, READ_AT_ONCE, type RewrittenEntry } from './check-chain.js';
import type { Finding, Findings } from './findings.js';
import { KnownHeads } from './known-heads.js';
import { type Listing, readListing } from './listing.js';
import { Progress } from './progress.js';

export interface TableChain extends CheckedChain {
  readonly id: string;
  readonly name: string;
  /** As the last readable entry has it. */
  readonly identity: TableEntry['table'] | undefined;
  /** The numbers of the readable entries that are erasures, and the files that they withdrew. */
  readonly erasures: readonly number[];
  readonly replacements: TableEntry['replaces'];
}

export interface Chains {
  /** Absent when scope.json is missing or damaged. */
  readonly scope: ScopeFile | undefined;
  readonly listing: Listing;
  /** What is wrong with scope.json and the entries. */
  readonly problems: readonly Finding[];
  readonly head: Head | undefined;
  readonly journal: CheckedChain;
  readonly tables: readonly TableChain[];
  /** The last entry of each table's chain that the journal names. */
  readonly pinned: ReadonlyMap<string, number>;
}

export interface ReadChainsOptions {
  /** Entries that the ledger has seen in the archive. `table` is a chain's name. */
  readonly ledgerHeads?: readonly Pin[];
  /** The journal is too long to be held in memory. */
  readonly onJournalEntry?: (entry: Hashed<JournalEntry>) => void | Promise<void>;
  readonly signal?: AbortSignal | undefined;
  readonly progress?: Progress | undefined;
}

/** Reads every entry, and checks that the chains are whole, linked, and as the journal and the ledger know them. */
export async function readChains(
  scopeArchive: ScopeArchive,
  findings: Findings,
  options: ReadChainsOptions = {},
): Promise<Chains> {
  const { layout } = scopeArchive;
  const { ledgerHeads = [], signal, progress = new Progress() } = options;
  const listing = await readListing(scopeArchive, progress);
  const scope = await progress.once('scope', async () => {
    const file = await findings.unlessDamaged({}, scopeArchive.scopeFile());
    if (!listing.isEmpty && !listing.others.includes(layout.scope))
      findings.problem('archive_damaged', {}, `${layout.scope} is missing.`);
    return file;
  });
  const seen = progress.keep('chains', () => ({
    rewritten: new Map<string, RewrittenEntry>(),
    onRecord: new Set<unknown>(),
    known: new Map<string, { name: string; heads: KnownHeads }>(),
    pinned: new Map<string, number>(),
    head: undefined as Head | undefined,
    tables: [] as TableChain[],
  }));
  const { rewritten, onRecord, known, pinned, tables } = seen;
  const context = { layout, findings, origin: scope && originOf(scope), signal, progress, rewritten };
  const listed = (chain: string): Iterable<number> => listing.chains.get(chain)?.entries ?? [];

  const addKnown = (pin: Pin): void => {
    const heads = known.get(pin.table)?.heads ?? new KnownHeads();
    heads.add(pin);
    known.set(pin.table, { name: pin.name, heads });
  };
  const headsOf = (chain: string): KnownHeads => known.get(chain)?.heads ?? new KnownHeads();
  for (const pin of ledgerHeads) if (pin.table === JOURNAL) addKnown(pin);

  const journal = await checkChain(context, {
    name: JOURNAL,
    listed: listed(JOURNAL),
    knownHeads: headsOf(JOURNAL),
    read: (number) => scopeArchive.journalEntry(number),
    placeOf: () => ({}),
    async onEntry(stored) {
      seen.head = headOf(stored);
      for (const pin of stored.entry.pins) {
        addKnown(pin);
        pinned.set(pin.table, pin.number);
      }
      for (const { source, content } of stored.entry.records) {
        if (source === 'rewritten_entries') onRecord.add(content.hash);
      }
      await options.onJournalEntry?.(stored);
    },
  });
  for (const pin of ledgerHeads) addKnown(pin);

  const ids = [...new Set([...listing.chains.keys(), ...known.keys()])].filter((id) => id !== JOURNAL);
  await progress.each('table chains', ids, async (id) => {
    const name = known.get(id)?.name ?? (await firstName(scopeArchive, id));
    const table = progress.keep(`table ${id}`, () => ({
      identity: undefined as TableChain['identity'],
      erasures: [] as number[],
      replacements: [] as TableEntry['replaces'],
    }));
    const checked = await checkChain(context, {
      name: id,
      listed: listed(id),
      knownHeads: headsOf(id),
      read: (number) => scopeArchive.tableEntry(id, number),
      placeOf: (batch) => ({ table: name, batch }),
      onEntry({ entry }) {
        table.identity = entry.table;
        if (entry.batch.kind === 'erase') table.erasures.push(entry.number);
        for (const replacement of entry.replaces) table.replacements.push(replacement);
      },
    });
    tables.push({ id, name, ...table, ...checked });
  });
  await progress.once('rewritten entries', async () => {
    for (const [hash, { key, number, place, intact }] of rewritten) {
      if (onRecord.has(hash)) continue;
      findings.problem('archive_damaged', place, `${key} was replaced: no erasure on record wrote it again.`);
      intact.delete(number);
    }
  });
  return { scope, listing, problems: [...findings.problems], head: seen.head, journal, tables, pinned };
}

/** The last entry of the unbroken series of intact ones that follows entry `after`. */
export function intactUpTo({ intact }: CheckedChain, after = 0): number {
  let last = after;
  while (intact.has(last + 1)) last++;
  return last;
}

async function firstName(scopeArchive: ScopeArchive, id: string): Promise<string> {
  const first = await scopeArchive.tableEntry(id, 1).catch(asDamage);
  return first && 'entry' in first ? first.entry.table.name : id;
}

/** Reads a chain's readable entries again, in order, with the files that they have after every erasure. */
export function currentEntries(
  scopeArchive: ScopeArchive,
  chain: TableChain,
  numbers: Iterable<number> = chain.readable,
): AsyncIterable<Hashed<TableEntry>> {
  return pMapIterable(numbers, (number) => currentEntry(scopeArchive, chain, number), { concurrency: READ_AT_ONCE });
}

export async function currentEntry(
  scopeArchive: ScopeArchive,
  { id, replacements }: TableChain,
  number: number,
): Promise<Hashed<TableEntry>> {
  const stored = await scopeArchive.tableEntry(id, number);
  if (stored?.entry.number !== number)
    throw new ArchiveDamageError(`${scopeArchive.layout.entry(id, number)} changed while it was being read.`);
  return { hash: stored.hash, entry: withFilesReplaced(stored.entry, replacements) };
}
