import { JOURNAL, type Pin } from '../../ledger/archive-state.js';
import { type Archive, keysAfter, keysUnder } from '../../stores/objects/archive.js';
import type { ScopeArchive } from '../scope-archive.js';
import { NumberSet } from './by-number.js';
import { Balances } from './checksums.js';
import type { Progress } from './progress.js';

/** What the store lists of one chain. */
export interface ChainListing {
  readonly entries: NumberSet;
  /** Of the other keys that name a batch, by that batch. `verify` takes away those that the entries name. */
  readonly files: Balances;
}

/** A scope's keys, in a form that is small enough to hold. */
export interface Listing {
  readonly isEmpty: boolean;
  readonly chains: Map<string, ChainListing>;
  /** The keys that are neither an entry nor of a table's batch: scope.json, seeds, and strays. */
  readonly others: readonly string[];
}

export function readListing({ store, layout }: ScopeArchive, progress: Progress): Promise<Listing> {
  return progress.once('listing', async () => {
    const { chains, others } = progress.keep('listed', () => ({
      chains: new Map<string, ChainListing>(),
      others: [] as string[],
    }));
    await eachKey(store, layout.root, progress, (key) => {
      const { chain, number } = layout.placeOf(key);
      const listing = listingOf(chains, chain);
      if (number && key === layout.entry(chain, number)) listing.entries.add(number);
      else if (number && chain !== JOURNAL) listing.files.change(number, key, 1);
      else others.push(key);
    });
    const byName = [...chains].sort(([one], [other]) => (one < other ? -1 : 1));
    return { isEmpty: chains.size === 0, chains: new Map(byName), others: others.sort() };
  });
}

/** A step for each key under a prefix. */
export async function eachKey(
  store: Archive,
  prefix: string,
  progress: Progress,
  visit: (key: string) => void,
): Promise<void> {
  const listed = progress.keep(`keys ${prefix}`, () => ({ last: '' }));
  // Only a listing in order can be continued, and a folder must hold all its keys to sort them.
  for await (const key of progress.isInSteps ? keysAfter(store, prefix, listed.last) : keysUnder(store, prefix)) {
    visit(key);
    listed.last = key;
    progress.endStep();
  }
}

/** Adds the entries that runs wrote during the listing, up to heads that the ledger gave after it. */
export async function addLaterEntries(
  { store, layout }: ScopeArchive,
  { chains }: Listing,
  heads: readonly Pin[],
): Promise<void> {
  for (const { table: chain, number: head } of heads) {
    for (let number = head; number > 0 && !chains.get(chain)?.entries.has(number); number--) {
      if (!(await store.get(layout.entry(chain, number)))) break;
      listingOf(chains, chain).entries.add(number);
    }
  }
}

function listingOf(chains: Listing['chains'], chain: string): ChainListing {
  const listing = chains.get(chain) ?? { entries: new NumberSet(), files: new Balances() };
  chains.set(chain, listing);
  return listing;
}
