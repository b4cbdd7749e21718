import { createHash, randomBytes } from 'node:crypto';
import type { Row } from '../../database/database.js';
import { type Sql, sql } from '../../database/sql.js';
import { CHANGES, type Change } from '../format/layout.js';
import { NumberMap } from './by-number.js';

const HEX_DIGITS = 12;
const MODULUS = 16 ** HEX_DIGITS;

export interface Checksum {
  rows: number;
  sum: number;
}

/** A sum of hashes can be forged only by someone who knows the hashes, so each comparison takes a new salt. */
export function newSalt(): string {
  return randomBytes(16).toString('hex');
}

export function hashOfRow(salt: string, row: Row): string {
  return createHash('md5')
    .update(salt + JSON.stringify(row))
    .digest('hex')
    .slice(0, HEX_DIGITS);
}

/** The same in the database, of an array of text. */
export function hashOfCells(salt: string, cells: Sql): Sql {
  return sql`left(md5(convert_to(${salt} || array_to_json(${cells})::text, 'UTF8')), ${HEX_DIGITS})`;
}

/** What a table's batches did, as a count and a sum of the rows' hashes, which is the same in any order. */
export class Checksums {
  private readonly rows = new NumberMap();
  private readonly sums = new NumberMap();

  of(batch: number, change: Change): Checksum {
    return { rows: this.rows.get(placeOf(batch, change)), sum: this.sums.get(placeOf(batch, change)) };
  }

  add(batch: number, change: Change, hash: string): void {
    const checksum = this.of(batch, change);
    addHash(checksum, hash);
    this.set(batch, change, checksum);
  }

  addAll(other: Checksums): void {
    for (const place of other.rows.keys()) {
      this.rows.set(place, this.rows.get(place) + other.rows.get(place));
      this.sums.set(place, (this.sums.get(place) + other.sums.get(place)) % MODULUS);
    }
  }

  forget(first: number, last: number): void {
    for (let batch = first; batch <= last; batch++)
      for (const change of CHANGES) this.set(batch, change, { rows: 0, sum: 0 });
  }

  private set(batch: number, change: Change, { rows, sum }: Checksum): void {
    this.rows.set(placeOf(batch, change), rows);
    this.sums.set(placeOf(batch, change), sum);
  }
}

function placeOf(batch: number, change: Change): number {
  return batch * CHANGES.length + CHANGES.indexOf(change);
}

/** A salted hash of a text, as a number that is never 0. */
export function numberOfText(salt: string, text: string): number {
  return Number.parseInt(hashOfRow(salt, [text]), 16) || 1;
}

/** Compares two collections of texts without holding them: one is added, and the other is taken away. */
export class Balances {
  private readonly salt = newSalt();
  private readonly byGroup = new NumberMap();

  change(group: number, text: string, sign: 1 | -1): void {
    this.byGroup.set(group, (this.byGroup.get(group) + sign * numberOfText(this.salt, text) + MODULUS) % MODULUS);
  }

  /** The groups in which the two differ, in ascending order. */
  uneven(): Generator<number> {
    return this.byGroup.keys();
  }
}

export function addHash(checksum: Checksum, hash: string): void {
  checksum.rows++;
  checksum.sum = (checksum.sum + Number.parseInt(hash, 16)) % MODULUS;
}
