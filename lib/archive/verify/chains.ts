import { type Head, JOURNAL, type Pin } from '../../ledger/archive-state.js';
import { asDamage } from '../errors.js';
import type { Hashed } from '../format/encoding.js';
import { headOf, type JournalEntry, originOf, type ScopeFile, type TableEntry } from '../format/entries.js';
import { withReplacements } from '../replace/replace-files.js';
import type { ScopeArchive } from '../scope-archive.js';
import { type CheckedChain, checkChain } from './check-chain.js';
import type { Finding, Findings } from './findings.js';

export interface TableChain extends CheckedChain {
  readonly id: string;
  readonly name: string;
  /** The entries that could be read, in order. */
  readonly entries: readonly Hashed<TableEntry>[];
}

export interface Chains {
  /** Absent when scope.json is missing or damaged. */
  readonly scope: ScopeFile | undefined;
  readonly keys: readonly string[];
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

  const context = { layout, findings, origin: scope && originOf(scope), signal };

  const pins: Pin[] = [];
  let head: Head | undefined;
  const journal = await checkChain(context, {
    name: JOURNAL,
    listed: listed.get(JOURNAL) ?? [],
    knownHeads: ledgerHeads.filter(({ table }) => table === JOURNAL),
    read: (number) => scopeArchive.journalEntry(number),
    placeOf: () => ({}),
    async onEntry(stored) {
      head = headOf(stored);
      pins.push(...stored.entry.pins);
      await options.onJournalEntry?.(stored);
    },
  });

  const tables: TableChain[] = [];
  const known = [...pins, ...ledgerHeads];
  for (const id of new Set([...listed.keys(), ...known.map(({ table }) => table)])) {
    if (id === JOURNAL) continue;
    const knownHeads = known.filter(({ table }) => table === id);
    const name = knownHeads.at(-1)?.name ?? (await firstName(scopeArchive, id));
    const entries: Hashed<TableEntry>[] = [];
    const checked = await checkChain(context, {
      name: id,
      listed: listed.get(id) ?? [],
      knownHeads,
      read: (number) => scopeArchive.tableEntry(id, number),
      placeOf: (batch) => ({ table: name, batch }),
      onEntry: (stored) => void entries.push(stored),
    });
    tables.push({ id, name, entries, ...checked });
  }
  const pinned = new Map(pins.map(({ table, number }) => [table, number]));
  return { scope, keys, problems: [...findings.problems], head, journal, tables, pinned };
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

/** A chain's readable entries, with the files that they have after every erasure. */
export function currentEntries({ entries }: TableChain): TableEntry[] {
  return withReplacements(entries.map(({ entry }) => entry));
}
