import { counted } from '../../files/text/counted.js';
import { eachBatch, type History } from '../../ledger/batches.js';
import { rowsExpected } from '../format/entries.js';
import { CHANGES, type Change } from '../format/layout.js';
import { currentEntry, type TableChain } from './chains.js';
import type { Checksums } from './checksums.js';
import type { DatabaseVerifyContext } from './context.js';
import type { ArchivedRows } from './files.js';
import { checkUnlessOvertaken, type LiveTable } from './overtaken.js';
import { type Difference, isDataError, lostTypesOf, sumRange } from './range-sums.js';
import { checksumAsRetyped } from './retyped-rows.js';
import { type BatchRange, sameShapeRanges } from './stored-rows.js';

/** Compares what each batch did, by the table and its superseded rows, with the batch's files. */
export async function verifyRows(
  context: DatabaseVerifyContext,
  table: LiveTable,
  chain: TableChain | undefined,
  archived: ArchivedRows | undefined,
): Promise<void> {
  const { progress } = context;
  const { id, name } = table.history;
  // Batches that come after this are for the next verification.
  const rows = progress.keep(`rows ${id}`, () => ({ ranges: sameShapeRanges(table.history), respelt: 0 }));
  await progress.each(`ranges ${id}`, rows.ranges, async (range) => {
    const { result, findings } = await checkUnlessOvertaken(context, table, (attempt, history) =>
      verifyRange(attempt, history, range, chain, archived),
    );
    context.findings.addAll(findings);
    rows.respelt += result;
  });
  if (rows.respelt === 0) return;
  const text =
    `a change of type outside annals respelt values of ${counted(rows.respelt, 'batch', 'batches')}. ` +
    "They equal the archive's, which keeps their earlier spelling.";
  context.findings.warning('values_respelt', { table: name }, text);
}

/** Gives the number of batches whose values were only respelt. */
async function verifyRange(
  context: DatabaseVerifyContext,
  history: History,
  range: BatchRange,
  chain: TableChain | undefined,
  archived: ArchivedRows | undefined,
): Promise<number> {
  const changed = (batch: number, text: string): void =>
    context.findings.problem('rows_changed', { table: history.name, batch }, text);
  const lostTypes = await lostTypesOf(context.database, history);
  const { stored, unreadable, differences } = await sumRange(context, history, range, lostTypes);
  const respelt = new Set<number>();

  /** Why as many rows as the files hold have another sum. Null if they were only respelt. */
  async function explainDifference(batch: number, change: Change, soFar: Difference): Promise<string | null> {
    const entry = chain && (await currentEntry(context.scopeArchive, chain, batch)).entry;
    try {
      const asRetyped = entry && (await checksumAsRetyped(context, history, { entry, change }, lostTypes, soFar));
      if (!asRetyped) return `a row that it ${change} was edited, and differs from the archive.`;
      if (asRetyped.sum === stored.of(batch, change).sum) return null;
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
        const difference: Difference = differences.get(`${batch} ${change}`) ?? { rows: 0, sum: 0, files: 0 };
        differences.set(`${batch} ${change}`, difference);
        if (difference.reason === undefined) {
          difference.reason = await explainDifference(batch, change, difference);
          context.progress.endStep();
        }
        if (difference.reason) changed(batch, difference.reason);
        else respelt.add(batch);
      }
    }
  }

  for (const batch of [...unreadable].sort((a, b) => a - b))
    changed(batch, 'a row was edited: a value does not fit the type that its column had then.');
  if (archived) {
    const { checksums, readable } = archived;
    for (const batch of readable.between(range.first, range.last)) {
      if (!unreadable.has(batch)) await compare(batch, (change) => checksums.of(batch, change).rows, checksums);
    }
  }
  const lastArchived = Math.max(chain?.length ?? 0, range.first - 1);
  if (lastArchived >= range.last) return respelt.size;
  for await (const batch of eachBatch(context.database, history, lastArchived)) {
    if (batch.number > range.last) break;
    if (!unreadable.has(batch.number)) await compare(batch.number, (change) => rowsExpected(batch, change));
  }
  return respelt.size;
}
