import { pMapIterable } from 'p-map';
import { JOURNAL } from '../../ledger/archive-state.js';
import { ArchiveDamageError, asDamage } from '../errors.js';
import type { Hashed } from '../format/encoding.js';
import type { JournalEntry, TableEntry } from '../format/entries.js';
import type { Layout } from '../format/layout.js';
import { NumberSet } from './by-number.js';
import type { Findings, Place } from './findings.js';
import type { KnownHeads } from './known-heads.js';
import type { Progress } from './progress.js';

export const READ_AT_ONCE = 16;

interface ChainContext {
  readonly layout: Layout;
  readonly findings: Findings;
  /** What every first entry must follow. Absent when scope.json is missing or damaged. */
  readonly origin: string | undefined;
  readonly signal: AbortSignal | undefined;
  readonly progress: Progress;
  /** Gets each entry that says an erasure wrote it again, by its hash, which the journal must name. */
  readonly rewritten: Map<string, RewrittenEntry>;
}

export interface RewrittenEntry {
  readonly key: string;
  readonly number: number;
  readonly place: Place;
  /** Of its chain. */
  readonly intact: NumberSet;
}

interface Chain<Entry> {
  readonly name: string;
  /** The numbers of the entries that the store lists. */
  readonly listed: Iterable<number>;
  /** Its entries, as the ledger and the journal know them. */
  readonly knownHeads: KnownHeads;
  readonly read: (number: number) => Promise<Hashed<Entry> | undefined>;
  readonly placeOf: (number: number) => Place;
  /** Called in order for each entry that can be read and is in its own place. */
  readonly onEntry: (stored: Hashed<Entry>) => void | Promise<void>;
}

export interface CheckedChain {
  /** The highest number that the chain has, or ought to have. */
  readonly length: number;
  /** The numbers of the entries that passed every check. */
  readonly intact: NumberSet;
  /** The same for those that could be read, and are in their own place. */
  readonly readable: NumberSet;
}

/** Reads a chain's entries, and reports each that is missing, changed or does not follow the one before. */
export async function checkChain<Entry extends JournalEntry | TableEntry>(
  { layout, findings, origin, signal, progress, rewritten }: ChainContext,
  chain: Chain<Entry>,
): Promise<CheckedChain> {
  const damage = (number: number, text: string): void =>
    findings.problem('archive_damaged', chain.placeOf(number), `${layout.entry(chain.name, number)} ${text}`);
  const read = async (number: number): Promise<[number, Hashed<Entry> | ArchiveDamageError | undefined]> => [
    number,
    await chain.read(number).catch(asDamage),
  ];
  const { knownHeads } = chain;
  const numbers = new NumberSet();
  for (const some of [chain.listed, knownHeads.numbers()]) for (const number of some) numbers.add(number);
  const checked = progress.keep(`chain ${chain.name}`, () => ({
    intact: new NumberSet(),
    readable: new NumberSet(),
    last: { number: 0, hash: origin },
  }));
  const { intact, readable } = checked;
  const unchecked = numbers.between(checked.last.number + 1);

  for await (const [number, stored] of pMapIterable(unchecked, read, { concurrency: READ_AT_ONCE })) {
    signal?.throwIfAborted();
    const before = checked.last;
    const gap = number - before.number - 1;
    if (gap > 0) damage(before.number + 1, gap === 1 ? 'is missing.' : `is missing, and so are the next ${gap - 1}.`);
    const previous = gap === 0 ? before.hash : undefined;
    checked.last = { number, hash: undefined };
    if (stored === undefined) {
      damage(number, 'is missing.');
    } else if (stored instanceof ArchiveDamageError) {
      findings.problem(stored.code, chain.placeOf(number), stored.message);
    } else if (stored.entry.number !== number || chainOf(stored.entry) !== chain.name) {
      damage(number, 'is a copy of another entry.');
    } else {
      if (knownHeads.contradicts({ number, hash: stored.hash })) {
        damage(number, 'was replaced: the journal or the ledger knows it by another hash.');
      } else if (previous !== undefined && stored.entry.previous !== previous) {
        const earlier = number === 1 ? layout.scope : `entry ${number - 1}`;
        damage(number, `does not follow ${earlier}: one of the two was replaced.`);
        if (!knownHeads.has(number - 1)) intact.delete(number - 1);
      } else {
        intact.add(number);
      }
      if (stored.rewrittenHash) {
        const key = layout.entry(chain.name, number);
        rewritten.set(stored.rewrittenHash, { key, number, place: chain.placeOf(number), intact });
      }
      checked.last = { number, hash: stored.hash };
      readable.add(number);
      await chain.onEntry(stored);
    }
    progress.endStep();
  }
  return { length: checked.last.number, intact, readable };
}

function chainOf(entry: JournalEntry | TableEntry): string {
  return 'table' in entry ? entry.table.id : JOURNAL;
}
