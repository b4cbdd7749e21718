import { pMapIterable } from 'p-map';
import { type Head, JOURNAL, type Pin } from '../../ledger/archive-state.js';
import { ArchiveDamageError, asDamage } from '../errors.js';
import type { Hashed } from '../format/encoding.js';
import { headOf, type JournalEntry, originOf, type ScopeFile, type TableEntry } from '../format/entries.js';
import { withReplacements } from '../replace/replace-files.js';
import type { ScopeArchive } from '../scope-archive.js';
import type { Finding, Findings, Place } from './findings.js';

const READ_AT_ONCE = 16;

export interface TableChain {
  readonly id: string;
  readonly name: string;
  /** The entries that could be read, in order. */
  readonly entries: readonly Hashed<TableEntry>[];
  /** The highest number that the chain has, or ought to have. */
  readonly length: number;
  /** The numbers of the entries that passed every check. */
  readonly intact: ReadonlySet<number>;
}

export interface Chains {
  /** Absent when scope.json is missing or damaged. */
  readonly scope: ScopeFile | undefined;
  readonly keys: readonly string[];
  /** What is wrong with scope.json and the entries. */
  readonly problems: readonly Finding[];
  readonly head: Head | undefined;
  readonly journal: Pick<TableChain, 'length' | 'intact'>;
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
}

interface Chain<Entry> {
  readonly name: string;
  readonly read: (number: number) => Promise<Hashed<Entry> | undefined>;
  readonly placeOf: (number: number) => Place;
  /** Its entries, as the ledger and the journal know them. */
  readonly knownHeads: readonly Head[];
  /** `checkChain` fills this in. */
  readonly intact: Set<number>;
}

/** Reads every entry, and checks that the chains are whole, linked, and as the journal and the ledger know them. */
export async function readChains(
  scopeArchive: ScopeArchive,
  findings: Findings,
  options: ReadChainsOptions = {},
): Promise<Chains> {
  const { layout } = scopeArchive;
  const { ledgerHeads = [], signal } = options;
  const keys = await scopeArchive.store.list(layout.root);
  const scope = await findings.unlessDamaged({}, scopeArchive.scopeFile());
  if (keys.length > 0 && !keys.includes(layout.scope))
    findings.problem('archive_damaged', {}, `${layout.scope} is missing.`);
  const listed = new Map<string, number[]>();
  for (const key of keys) {
    const { chain, number } = layout.placeOf(key);
    const numbers = listed.get(chain) ?? [];
    if (number && key === layout.entry(chain, number)) numbers.push(number);
    listed.set(chain, numbers);
  }

  async function* checkChain<Entry extends JournalEntry | TableEntry>(
    chain: Chain<Entry>,
  ): AsyncGenerator<Hashed<Entry>> {
    const damage = (number: number, text: string): void =>
      findings.problem('archive_damaged', chain.placeOf(number), `${layout.entry(chain.name, number)} ${text}`);
    const knownHashes = new Map<number, Set<string>>();
    for (const { number, hash } of chain.knownHeads)
      knownHashes.set(number, (knownHashes.get(number) ?? new Set()).add(hash));
    const numbers = [...new Set([...(listed.get(chain.name) ?? []), ...knownHashes.keys()])].sort((a, b) => a - b);
    let before: { number: number; hash: string | undefined } = { number: 0, hash: scope && originOf(scope) };

    const read = async (number: number): Promise<[number, Hashed<Entry> | ArchiveDamageError | undefined]> => [
      number,
      await chain.read(number).catch(asDamage),
    ];

    for await (const [number, stored] of pMapIterable(numbers, read, { concurrency: READ_AT_ONCE })) {
      signal?.throwIfAborted();
      const gap = number - before.number - 1;
      if (gap > 0) damage(before.number + 1, gap === 1 ? 'is missing.' : `is missing, and so are the next ${gap - 1}.`);
      const previous = gap === 0 ? before.hash : undefined;
      before = { number, hash: undefined };
      if (stored === undefined) damage(number, 'is missing.');
      else if (stored instanceof ArchiveDamageError)
        findings.problem(stored.code, chain.placeOf(number), stored.message);
      else if (stored.entry.number !== number || chainOf(stored.entry) !== chain.name) {
        damage(number, 'is a copy of another entry.');
      } else {
        if ([...(knownHashes.get(number) ?? [])].some((hash) => hash !== stored.hash)) {
          damage(number, 'was replaced: the journal or the ledger knows it by another hash.');
        } else if (previous !== undefined && stored.entry.previous !== previous) {
          const earlier = number === 1 ? layout.scope : `entry ${number - 1}`;
          damage(number, `does not follow ${earlier}: one of the two was replaced.`);
          if (!knownHashes.has(number - 1)) chain.intact.delete(number - 1);
        } else {
          chain.intact.add(number);
        }
        before = { number, hash: stored.hash };
        yield stored;
      }
    }
  }

  const extentOf = ({ name, knownHeads, intact }: Chain<unknown>): Chains['journal'] => ({
    length: knownHeads.reduce((most, { number }) => Math.max(most, number), listed.get(name)?.at(-1) ?? 0),
    intact,
  });

  const pins: Pin[] = [];
  let head: Head | undefined;
  const journal = {
    name: JOURNAL,
    read: (number: number) => scopeArchive.journalEntry(number),
    placeOf: () => ({}),
    knownHeads: ledgerHeads.filter(({ table }) => table === JOURNAL),
    intact: new Set<number>(),
  };
  for await (const stored of checkChain(journal)) {
    head = headOf(stored);
    pins.push(...stored.entry.pins);
    await options.onJournalEntry?.(stored);
  }

  const tables: TableChain[] = [];
  const known = [...pins, ...ledgerHeads];
  for (const id of new Set([...listed.keys(), ...known.map(({ table }) => table)])) {
    if (id === JOURNAL) continue;
    const knownHeads = known.filter(({ table }) => table === id);
    const name = knownHeads.at(-1)?.name ?? (await firstName(scopeArchive, id));
    const placeOf = (batch: number): Place => ({ table: name, batch });
    const entries: Hashed<TableEntry>[] = [];
    const chain = {
      name: id,
      read: (number: number) => scopeArchive.tableEntry(id, number),
      placeOf,
      knownHeads,
      intact: new Set<number>(),
    };
    for await (const stored of checkChain(chain)) entries.push(stored);
    tables.push({ id, name, entries, ...extentOf(chain) });
  }
  const pinned = new Map(pins.map(({ table, number }) => [table, number]));
  return { scope, keys, problems: [...findings.problems], head, journal: extentOf(journal), tables, pinned };
}

/** The last entry of the unbroken series of intact ones that follows entry `after`. */
export function intactUpTo({ intact }: Pick<TableChain, 'intact'>, after = 0): number {
  let last = after;
  while (intact.has(last + 1)) last++;
  return last;
}

async function firstName(scopeArchive: ScopeArchive, id: string): Promise<string> {
  const first = await scopeArchive.tableEntry(id, 1).catch(asDamage);
  return first && 'entry' in first ? first.entry.table.name : id;
}

function chainOf(entry: JournalEntry | TableEntry): string {
  return 'table' in entry ? entry.table.id : JOURNAL;
}

/** A chain's readable entries, with the files that they have after every erasure. */
export function currentEntries({ entries }: TableChain): TableEntry[] {
  return withReplacements(entries.map(({ entry }) => entry));
}
