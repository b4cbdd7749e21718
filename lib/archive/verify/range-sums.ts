import { z } from 'zod';
import { type Database, isBadValueState, SqlError } from '../../database/database.js';
import { json, sql } from '../../database/sql.js';
import { type History, rowsWritten } from '../../ledger/batches.js';
import { CHANGES } from '../format/layout.js';
import { Checksums } from './checksums.js';
import type { DatabaseVerifyContext } from './context.js';
import type { RetypedSum } from './retyped-rows.js';
import { type BatchRange, hashesOfRange, type RangeSlice, SCAN_SETTINGS } from './stored-rows.js';

const changeSchema = z.enum(CHANGES);

/** What the database has of a range's batches. */
interface RangeSums {
  readonly stored: Checksums;
  /** The batches with a value that its column's type of that time cannot hold. */
  readonly unreadable: Set<number>;
}

export interface Difference extends RetypedSum {
  /** Once that is known. It is null if the values were only respelt. */
  reason?: string | null;
}

interface SumsSoFar extends RangeSums {
  readonly subject: string;
  /** How far each difference from the archive has been looked into, by its batch and change. */
  readonly differences: Map<string, Difference>;
  slices: number;
  done: number;
}

/** Reads a range in slices, a step for each. They are cut by the rows' values, since a run in between moves rows. */
export async function sumRange(
  context: DatabaseVerifyContext,
  history: History,
  range: BatchRange,
  lostTypes: readonly string[],
): Promise<SumsSoFar> {
  const { database, progress } = context;
  // A change of the columns may respell the values, and so starts the range again. Any other batch leaves the sums true.
  const operations = history.changes.flatMap((batch) => batch.operations).length;
  const subject = [history.id, range.first, range.last, operations, history.last.marker].join();
  const start = (): SumsSoFar => ({
    subject,
    stored: new Checksums(),
    unreadable: new Set(),
    differences: new Map(),
    slices: 0,
    done: 0,
  });
  if (progress.keep('sums', start).subject !== subject) progress.forget('sums');
  const sums = progress.keep('sums', start);
  const rows = progress.isInSteps ? await rowsWritten(database, history, range) : 0;
  sums.slices ||= Math.ceil(rows / progress.stepRows) || 1;
  while (sums.done < sums.slices) {
    const ofSlice = { stored: new Checksums(), unreadable: sums.unreadable };
    await addSlice(context, history, { ...range, slice: sums.done, slices: sums.slices }, lostTypes, ofSlice);
    sums.stored.addAll(ofSlice.stored);
    sums.done++;
    progress.endStep();
  }
  return sums;
}

/** A value that cannot be narrowed fails the whole query, so the range is halved until its batch is found. */
async function addSlice(
  context: DatabaseVerifyContext,
  history: History,
  slice: RangeSlice,
  lostTypes: readonly string[],
  into: RangeSums,
): Promise<void> {
  const { database, salt, signal, progress } = context;
  const { first, last } = slice;
  try {
    const query = hashesOfRange(history, slice, salt, lostTypes);
    for await (const { rows } of database.read(query.text, { settings: SCAN_SETTINGS })) {
      signal?.throwIfAborted();
      progress.leaveIfLate();
      for (const [batch, change, hash] of rows) into.stored.add(Number(batch), changeSchema.parse(change), hash ?? '0');
    }
  } catch (error) {
    if (!isDataError(error)) throw error;
    into.stored.forget(first, last);
    if (first === last) return void into.unreadable.add(first);
    const middle = Math.floor((first + last) / 2);
    await addSlice(context, history, { ...slice, last: middle }, lostTypes, into);
    await addSlice(context, history, { ...slice, first: middle + 1 }, lostTypes, into);
  }
}

export async function lostTypesOf(database: Database, { changes }: History): Promise<string[]> {
  const types = changes.flatMap(({ operations }) => operations.flatMap((one) => (one.op === 'retype' ? one.from : [])));
  if (types.length === 0) return [];
  const lost = sql`select value from jsonb_array_elements_text(${json(types)}) where annals.type_oid(value) is null`;
  return (await database.query(lost)).flatMap(([type]) => type ?? []);
}

export function isDataError(error: unknown): boolean {
  return error instanceof SqlError && isBadValueState(error.fields.sqlState);
}
