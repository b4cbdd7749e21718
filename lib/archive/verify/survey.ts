import {
  type Head,
  headOf,
  type JournalEntry,
  originOf,
  type Pin,
  type ScopeFile,
  type Shelf,
  type TableEntry,
} from '../format/entries.js';
import { JOURNAL } from '../format/layout.js';
import { ArchiveDamageError, asDamage, type Sealed } from '../format/seal.js';
import { withReplacements } from '../replace/replace-files.js';
import type { Finding, Findings, Place } from './findings.js';

const READ_AT_ONCE = 16;

export interface TableChain {
  readonly id: string;
  readonly name: string;
  /** The entries that could be read, in order. */
  readonly entries: readonly Sealed<TableEntry>[];
  /** The highest number that the chain has, or ought to have. */
  readonly length: number;
  /** The numbers of the entries that nothing speaks against. */
  readonly sound: ReadonlySet<number>;
}

export interface Survey {
  /** Absent when scope.json is missing or damaged. */
  readonly scope: ScopeFile | undefined;
  readonly keys: readonly string[];
  /** What is wrong with scope.json and the entries. */
  readonly problems: readonly Finding[];
  readonly head: Head | undefined;
  readonly journal: Pick<TableChain, 'length' | 'sound'>;
  readonly tables: readonly TableChain[];
  /** The last entry of each table's chain that the journal names. */
  readonly pinned: ReadonlyMap<string, number>;
}

export interface SurveyOptions {
  /** Entries that the ledger has seen in the archive. `table` is a chain's name. */
  readonly noted?: readonly Pin[];
  /** The journal is too long to be held in memory. */
  readonly onJournalEntry?: (entry: Sealed<JournalEntry>) => void | Promise<void>;
  readonly signal?: AbortSignal | undefined;
}

interface Chain<Entry> {
  readonly name: string;
  readonly read: (number: number) => Promise<Sealed<Entry> | undefined>;
  readonly placeOf: (number: number) => Place;
  /** What others say of its entries. */
  readonly witnesses: readonly Head[];
  /** The walk fills this in. */
  readonly sound: Set<number>;
}

/** Reads every entry, and checks that the chains are whole, linked, and as the journal and the ledger know them. */
export async function surveyArchive(shelf: Shelf, findings: Findings, options: SurveyOptions = {}): Promise<Survey> {
  const { layout } = shelf;
  const { noted = [], signal } = options;
  const keys = await shelf.archive.list(layout.root);
  const scope = await findings.unlessDamaged({}, shelf.scopeFile());
  if (keys.length > 0 && !keys.includes(layout.scope))
    findings.problem('archive_damaged', {}, `${layout.scope} is missing.`);
  const listed = new Map<string, number[]>();
  for (const key of keys) {
    const { chain, number } = layout.placeOf(key);
    const numbers = listed.get(chain) ?? [];
    if (number && key === layout.entry(chain, number)) numbers.push(number);
    listed.set(chain, numbers);
  }

  async function* walk<Entry extends JournalEntry | TableEntry>(chain: Chain<Entry>): AsyncGenerator<Sealed<Entry>> {
    const damage = (number: number, text: string): void =>
      findings.problem('archive_damaged', chain.placeOf(number), `${layout.entry(chain.name, number)} ${text}`);
    const witnessed = new Map<number, Set<string>>();
    for (const { number, hash } of chain.witnesses)
      witnessed.set(number, (witnessed.get(number) ?? new Set()).add(hash));
    const numbers = [...new Set([...(listed.get(chain.name) ?? []), ...witnessed.keys()])].sort((a, b) => a - b);
    let before: { number: number; hash: string | undefined } = { number: 0, hash: scope && originOf(scope) };

    for await (const [number, stored] of readAhead(numbers, chain.read)) {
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
        if ([...(witnessed.get(number) ?? [])].some((hash) => hash !== stored.hash)) {
          damage(number, 'was replaced: the journal or the ledger knows it by another hash.');
        } else if (previous !== undefined && stored.entry.previous !== previous) {
          const earlier = number === 1 ? layout.scope : `entry ${number - 1}`;
          damage(number, `does not follow ${earlier}: one of the two was replaced.`);
          if (!witnessed.has(number - 1)) chain.sound.delete(number - 1);
        } else {
          chain.sound.add(number);
        }
        before = { number, hash: stored.hash };
        yield stored;
      }
    }
  }

  const extentOf = ({ name, witnesses, sound }: Chain<unknown>): Survey['journal'] => ({
    length: witnesses.reduce((most, { number }) => Math.max(most, number), listed.get(name)?.at(-1) ?? 0),
    sound,
  });

  const pins: Pin[] = [];
  let head: Head | undefined;
  const journal = {
    name: JOURNAL,
    read: (number: number) => shelf.journalEntry(number),
    placeOf: () => ({}),
    witnesses: noted.filter(({ table }) => table === JOURNAL),
    sound: new Set<number>(),
  };
  for await (const stored of walk(journal)) {
    head = headOf(stored);
    pins.push(...stored.entry.pins);
    await options.onJournalEntry?.(stored);
  }

  const tables: TableChain[] = [];
  const known = [...pins, ...noted];
  for (const id of new Set([...listed.keys(), ...known.map(({ table }) => table)])) {
    if (id === JOURNAL) continue;
    const witnesses = known.filter(({ table }) => table === id);
    const name = witnesses.at(-1)?.name ?? (await firstName(shelf, id));
    const placeOf = (batch: number): Place => ({ table: name, batch });
    const entries: Sealed<TableEntry>[] = [];
    const chain = {
      name: id,
      read: (number: number) => shelf.tableEntry(id, number),
      placeOf,
      witnesses,
      sound: new Set<number>(),
    };
    for await (const stored of walk(chain)) entries.push(stored);
    tables.push({ id, name, entries, ...extentOf(chain) });
  }
  const pinned = new Map(pins.map(({ table, number }) => [table, number]));
  return { scope, keys, problems: [...findings.problems], head, journal: extentOf(journal), tables, pinned };
}

/** The last entry of the unbroken row of sound ones that follows entry `after`. */
export function soundUpTo({ sound }: Pick<TableChain, 'sound'>, after = 0): number {
  let last = after;
  while (sound.has(last + 1)) last++;
  return last;
}

async function* readAhead<T>(
  numbers: readonly number[],
  read: (number: number) => Promise<T>,
): AsyncGenerator<[number, T | ArchiveDamageError]> {
  for (let start = 0; start < numbers.length; start += READ_AT_ONCE) {
    const some = numbers.slice(start, start + READ_AT_ONCE);
    yield* await Promise.all(
      some.map(
        async (number): Promise<[number, T | ArchiveDamageError]> => [number, await read(number).catch(asDamage)],
      ),
    );
  }
}

async function firstName(shelf: Shelf, id: string): Promise<string> {
  const first = await shelf.tableEntry(id, 1).catch(asDamage);
  return first && 'entry' in first ? first.entry.table.name : id;
}

function chainOf(entry: JournalEntry | TableEntry): string {
  return 'table' in entry ? entry.table.id : JOURNAL;
}

/** A chain's readable entries, with the files that stand after every erasure. */
export function standingEntries({ entries }: TableChain): TableEntry[] {
  return withReplacements(entries.map(({ entry }) => entry));
}
