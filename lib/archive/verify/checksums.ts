import { createHash, randomBytes } from 'node:crypto';
import type { Row } from '../../database/database.js';
import { type Sql, sql } from '../../database/sql.js';
import { CHANGES } from '../format/layout.js';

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
  readonly #byBatch = new Map<string, Checksum>();

  of(batch: number | string, change: string): Checksum {
    const key = `${change} ${batch}`;
    const checksum = this.#byBatch.get(key) ?? { rows: 0, sum: 0 };
    this.#byBatch.set(key, checksum);
    return checksum;
  }

  forget(first: number, last: number): void {
    for (let batch = first; batch <= last; batch++)
      for (const change of CHANGES) this.#byBatch.delete(`${change} ${batch}`);
  }
}

export function addHash(checksum: Checksum, hash: string): void {
  checksum.rows++;
  checksum.sum = (checksum.sum + Number.parseInt(hash, 16)) % MODULUS;
}
