import type { Head } from '../../ledger/archive-state.js';
import { NumberMap } from './by-number.js';
import { newSalt, numberOfText } from './checksums.js';

/** Two hashes were given for one entry, so it cannot match both. */
const CONFLICTING = -1;

/** The hashes by which the journal and the ledger know the entries of one chain. */
export class KnownHeads {
  private readonly salt = newSalt();
  private readonly hashes = new NumberMap();

  add({ number, hash }: Head): void {
    this.hashes.set(number, this.contradicts({ number, hash }) ? CONFLICTING : numberOfText(this.salt, hash));
  }

  has(number: number): boolean {
    return this.hashes.get(number) !== 0;
  }

  contradicts({ number, hash }: Head): boolean {
    return this.has(number) && this.hashes.get(number) !== numberOfText(this.salt, hash);
  }

  numbers(): Generator<number> {
    return this.hashes.keys();
  }
}
