import { z } from 'zod';
import { type Database, isBadValueState, SqlError } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { json, sql } from '../../database/sql.js';
import { counted } from '../../files/text/counted.js';
import { eachBatch, type History } from '../../ledger/batches.js';
import { rowsExpected } from '../format/entries.js';
import { CHANGES, type Change } from '../format/layout.js';
import { NumberSet } from './by-number.js';
import { currentEntry, type TableChain } from './chains.js';
import { Checksums } from './checksums.js';
import type { DatabaseVerifyContext } from './context.js';
import type { ArchivedRows } from './files.js';
import { checksumAsRetyped } from './retyped-rows.js';
import { type BatchRange, hashesOfRange, sameShapeRanges, unaccountedRows } from './stored-rows.js';

const settings = { ...CANONICAL_SETTINGS, jit: 'off' };
const changeSchema = z.enum(CHANGES);
export const ADOPTED_LATER = 'If dbt did that, the next run records it.';

/** Compares what each batch did, by the table and its superseded rows, with the batch's files. */
export async function verifyRows(
  context: DatabaseVerifyContext,
  history: History,
  chain: TableChain | undefined,
  archived: ArchivedRows | undefined,
): Promise<void> {
  const { findings } = context;
  const changed = (batch: number, text: string): void =>
    findings.problem('rows_changed', { table: history.name, batch }, text);
  const stored = new Checksums();
  const unreadable = new Set<number>();
  const lostTypes = await lostTypesOf(context.database, history);
  for (const range of sameShapeRanges(history))
    await addRange(context, history, range, { stored, unreadable, lostTypes });
  const respelt = new NumberSet();

  /** Why as many rows as the files hold have another sum. Nothing if they were only respelt. */
  async function explainDifference(batch: number, change: Change): Promise<string | undefined> {
    const entry = chain && (await currentEntry(context.scopeArchive, chain, batch)).entry;
    try {
      const asRetyped = entry && (await checksumAsRetyped(context, history, entry, change, lostTypes));
      if (!asRetyped) return `a row that it ${change} was edited, and differs from the archive.`;
      if (asRetyped.sum === stored.of(batch, change).sum) return undefined;
    } catch (error) {
      if (!isDataError(error)) throw error;
    }
    return `a row that it ${change} differs from the archive. It was edited, or a change of type outside annals changed a value.`;
  }

  /** `rowsOf` gives how many rows the batch should have. Only one that is archived has sums to compare. */
  async function compare(batch: number, rowsOf: (change: Change) => number, sums?: Checksums): Promise<void> {
    for (const change of CHANGES) {
      const found = stored.of(batch, change);
      const rows = rowsOf(change);
      if (found.rows !== rows) {
        const some = counted(Math.abs(found.rows - rows), 'row was', 'rows were');
        changed(
          batch,
          `${some} ${found.rows < rows ? 'removed' : 'added'}: it ${change} ${rows}, and the database has ${found.rows}.`,
        );
      } else if (sums && sums.of(batch, change).sum !== found.sum) {
        const difference = await explainDifference(batch, change);
        if (difference) changed(batch, difference);
        else respelt.add(batch);
      }
    }
  }

  for (const batch of unreadable)
    changed(batch, 'a row was edited: a value does not fit the type that its column had then.');
  if (archived) {
    const { checksums, readable } = archived;
    for (const batch of readable.between(1, history.last.number)) {
      if (!unreadable.has(batch)) await compare(batch, (change) => checksums.of(batch, change).rows, checksums);
    }
  }
  for await (const batch of eachBatch(context.database, history, chain?.length ?? 0)) {
    if (!unreadable.has(batch.number)) await compare(batch.number, (change) => rowsExpected(batch, change));
  }
  if (respelt.countFrom(1) > 0) {
    const text =
      `a change of type outside annals respelt values of ${counted(respelt.countFrom(1), 'batch', 'batches')}. ` +
      "They equal the archive's, which keeps their earlier spelling.";
    findings.warning('values_respelt', { table: history.name }, text);
  }
  await verifyNoUnaccountedRows(context, history);
}

async function lostTypesOf(database: Database, { changes }: History): Promise<string[]> {
  const types = changes.flatMap(({ operations }) => operations.flatMap((one) => (one.op === 'retype' ? one.from : [])));
  if (types.length === 0) return [];
  const lost = sql`select value from jsonb_array_elements_text(${json(types)}) where annals.type_oid(value) is null`;
  return (await database.query(lost)).flatMap(([type]) => type ?? []);
}

/** A value that cannot be narrowed fails the whole query, so the range is halved until its batch is found. */
async function addRange(
  context: DatabaseVerifyContext,
  history: History,
  { first, last }: BatchRange,
  into: { stored: Checksums; unreadable: Set<number>; lostTypes: readonly string[] },
): Promise<void> {
  const { database, salt, signal } = context;
  try {
    const query = hashesOfRange(history, { first, last }, salt, into.lostTypes);
    for await (const { rows } of database.read(query.text, { settings })) {
      signal?.throwIfAborted();
      for (const [batch, change, hash] of rows) into.stored.add(Number(batch), changeSchema.parse(change), hash ?? '0');
    }
  } catch (error) {
    if (!isDataError(error)) throw error;
    into.stored.forget(first, last);
    if (first === last) return void into.unreadable.add(first);
    const middle = Math.floor((first + last) / 2);
    await addRange(context, history, { first, last: middle }, into);
    await addRange(context, history, { first: middle + 1, last }, into);
  }
}

async function verifyNoUnaccountedRows({ database, findings }: DatabaseVerifyContext, history: History): Promise<void> {
  const table = history.name;
  const { rows } = await database.execute([unaccountedRows(history).text], { settings, readOnly: true });
  for (const [fault, openedBy, count] of rows) {
    const some = counted(Number(count), 'row was', 'rows were');
    const place = { table, batch: openedBy === null ? history.last.number : Number(openedBy) };
    if (fault === 'added')
      findings.problem('rows_added', place, `${some} added after it, outside annals. ${ADOPTED_LATER}`);
    else if (fault === 'closed')
      findings.problem('rows_closed', place, `${some} closed or replaced outside annals. ${ADOPTED_LATER}`);
    else findings.problem('rows_changed', place, `${some} given the number of a batch that the ledger does not have.`);
  }
}

function isDataError(error: unknown): boolean {
  return error instanceof SqlError && isBadValueState(error.fields.sqlState);
}
