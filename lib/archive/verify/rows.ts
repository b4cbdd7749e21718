import { type Database, isBadValueState, SqlError } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { json, sql } from '../../database/sql.js';
import { counted } from '../../files/text/counted.js';
import type { History } from '../../ledger/batches.js';
import { rowsExpected } from '../format/entries.js';
import { CHANGES, type Change } from '../format/layout.js';
import type { ArchivedRows, Inspection } from './files.js';
import { totalAsRetyped } from './retyped-rows.js';
import { type Era, erasOf, hashesOfEra, strayRows } from './stored-rows.js';
import { standingEntries, type TableChain } from './survey.js';
import { addHash, Tally } from './tally.js';

const settings = { ...CANONICAL_SETTINGS, jit: 'off' };
export const ADOPTED_LATER = 'If dbt did that, the next run records it.';

export interface Comparison extends Inspection {
  readonly database: Database;
}

/** Compares what each batch did, by the table and its superseded rows, with the batch's files. */
export async function verifyRows(
  comparison: Comparison,
  history: History,
  chain: TableChain | undefined,
  archived: ArchivedRows | undefined,
): Promise<void> {
  const { findings } = comparison;
  const stored = new Tally();
  const unreadable = new Set<number>();
  const lostTypes = await lostTypesOf(comparison.database, history);
  for (const era of erasOf(history)) await addEra(comparison, history, era, { stored, unreadable, lostTypes });
  const entries = new Map((chain ? standingEntries(chain) : []).map((entry) => [entry.number, entry]));
  const respelt = new Set<number>();

  /** Why as many rows as the files hold have another sum. Nothing if they were only respelt. */
  async function explainDifference(batch: number, change: Change): Promise<string | undefined> {
    const entry = entries.get(batch);
    try {
      const asRetyped = entry && (await totalAsRetyped(comparison, history, entry, change, lostTypes));
      if (!asRetyped) return `a row that it ${change} was edited, and differs from the archive.`;
      if (asRetyped.sum === stored.of(batch, change).sum) return undefined;
    } catch (error) {
      if (!isDataError(error)) throw error;
    }
    return `a row that it ${change} differs from the archive. It was edited, or a change of type outside annals changed a value.`;
  }

  for (const batch of history.batches) {
    const changed = (text: string): void =>
      findings.problem('rows_changed', { table: history.name, batch: batch.number }, text);
    const isOwed = batch.number > (chain?.length ?? 0);
    if (unreadable.has(batch.number)) {
      changed('a row was edited: a value does not fit the type that its column had then.');
      continue;
    }
    if (!isOwed && !archived?.readable.has(batch.number)) continue;
    for (const change of CHANGES) {
      const found = stored.of(batch.number, change);
      const expected = isOwed ? undefined : archived?.tally.of(batch.number, change);
      const rows = expected?.rows ?? rowsExpected(batch, change);
      if (found.rows !== rows) {
        const some = counted(Math.abs(found.rows - rows), 'row was', 'rows were');
        changed(
          `${some} ${found.rows < rows ? 'removed' : 'added'}: it ${change} ${rows}, and the database has ${found.rows}.`,
        );
      } else if (expected && expected.sum !== found.sum) {
        const difference = await explainDifference(batch.number, change);
        if (difference) changed(difference);
        else respelt.add(batch.number);
      }
    }
  }
  if (respelt.size > 0) {
    const text =
      `a change of type outside annals respelt values of ${counted(respelt.size, 'batch', 'batches')}. ` +
      "They equal the archive's, which keeps their earlier spelling.";
    findings.warning('values_respelt', { table: history.name }, text);
  }
  await verifyNoStrays(comparison, history);
}

async function lostTypesOf(database: Database, { batches }: History): Promise<string[]> {
  const types = batches.flatMap(({ operations }) => operations.flatMap((one) => (one.op === 'retype' ? one.from : [])));
  if (types.length === 0) return [];
  const lost = sql`select value from jsonb_array_elements_text(${json(types)}) where annals.type_oid(value) is null`;
  return (await database.query(lost)).flatMap(([type]) => type ?? []);
}

/** A value that cannot be narrowed fails the whole query, so the era is halved until its batch is found. */
async function addEra(
  comparison: Comparison,
  history: History,
  { first, last }: Era,
  into: { stored: Tally; unreadable: Set<number>; lostTypes: readonly string[] },
): Promise<void> {
  const { database, salt, signal } = comparison;
  try {
    const query = hashesOfEra(history, { first, last }, salt, into.lostTypes);
    for await (const { rows } of database.read(query.text, { settings })) {
      signal?.throwIfAborted();
      for (const [batch, change, hash] of rows) addHash(into.stored.of(batch ?? '', change ?? ''), hash ?? '0');
    }
  } catch (error) {
    if (!isDataError(error)) throw error;
    into.stored.forget(first, last);
    if (first === last) return void into.unreadable.add(first);
    const middle = Math.floor((first + last) / 2);
    await addEra(comparison, history, { first, last: middle }, into);
    await addEra(comparison, history, { first: middle + 1, last }, into);
  }
}

async function verifyNoStrays({ database, findings }: Comparison, history: History): Promise<void> {
  const table = history.name;
  const { rows } = await database.execute([strayRows(history).text], { settings, readOnly: true });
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
