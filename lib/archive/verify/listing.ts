import { JOURNAL } from '../../ledger/archive-state.js';
import { keysUnder } from '../../stores/objects/archive.js';
import type { ScopeArchive } from '../scope-archive.js';
import { NumberSet } from './by-number.js';
import { Balances } from './checksums.js';

/** What the store lists of one chain. */
export interface ChainListing {
  readonly entries: NumberSet;
  /** Of the other keys that name a batch, by that batch. `verify` takes away those that the entries name. */
  readonly files: Balances;
}

/** A scope's keys, in a form that is small enough to hold. */
export interface Listing {
  readonly isEmpty: boolean;
  readonly chains: ReadonlyMap<string, ChainListing>;
  /** The keys that are neither an entry nor of a table's batch: scope.json, seeds, and strays. */
  readonly others: readonly string[];
}

export async function readListing({ store, layout }: ScopeArchive): Promise<Listing> {
  const chains = new Map<string, ChainListing>();
  const others: string[] = [];
  for await (const key of keysUnder(store, layout.root)) {
    const { chain, number } = layout.placeOf(key);
    const listing = chains.get(chain) ?? { entries: new NumberSet(), files: new Balances() };
    chains.set(chain, listing);
    if (number && key === layout.entry(chain, number)) listing.entries.add(number);
    else if (number && chain !== JOURNAL) listing.files.change(number, key, 1);
    else others.push(key);
  }
  const byName = [...chains].sort(([one], [other]) => (one < other ? -1 : 1));
  return { isEmpty: chains.size === 0, chains: new Map(byName), others: others.sort() };
}
