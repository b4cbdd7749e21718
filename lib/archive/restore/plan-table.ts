import type { Database } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { describeRelation, isSameRelation, qualified, type Relation } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { batchRecords, identitySchema } from '../../ledger/archive-records.js';
import type { Head } from '../../ledger/archive-state.js';
import { type History, type HistoryColumn, isOwnColumn, OPENED_BY, type TableIdentity } from '../../ledger/batches.js';
import { describeRelationNow } from '../../ledger/describe.js';
import { restoreProgress } from '../../ledger/restores.js';
import { headOf, rowsExpected, type TableEntry } from '../format/entries.js';
import { currentEntries, intactUpTo, type TableChain } from '../verify/chains.js';
import { unaccountedRows } from '../verify/stored-rows.js';

const READ_ONLY = { settings: CANONICAL_SETTINGS, readOnly: true };

/** A batch to play back. One that never reached the archive has no files. */
export type BatchToRestore = Pick<TableEntry, 'batch' | 'fields' | 'files' | 'types' | 'collations' | 'records'>;

export interface TablePlan {
  /** As it will be. */
  readonly table: TableIdentity;
  /** The last entry that is played back. */
  readonly head: Head | undefined;
  readonly batches: readonly BatchToRestore[];
  /** Where the table is that only lacks the last batches. Absent: it is built anew. */
  readonly behind?: { readonly relation: Relation; readonly firstBatch: number } | undefined;
  /** Batches of the ledger whose rows are in neither the database nor the archive. */
  readonly lost: readonly number[];
}

/**
 * What it takes to make one table whole, as far as its chain is intact, or nothing if it is. It writes nothing, and
 * refuses what would overwrite. `vacated` are the names that earlier plans will free.
 */
export async function planTable(
  database: Database,
  scopeId: string,
  chain: TableChain | undefined,
  known: History | undefined,
  vacated: readonly Relation[],
): Promise<TablePlan | undefined> {
  const archived = chain ? intactUpTo(chain) : 0;
  // An erasure counts even if it follows the damage, so that the person does not come back.
  const entries = (chain ? currentEntries(chain) : []).slice(0, archived);
  const inLedger = known?.last.number ?? 0;
  const isBehind = inLedger < archived;
  const newest = inLedger <= entries.length || isBehind ? entries.at(-1)?.table : known;
  if (!newest) return undefined;
  const table = identitySchema.parse(newest);
  const diverged = entries.find(
    ({ number, batch }) => number <= inLedger && known?.batches[number - 1]?.runId !== batch.runId,
  );
  if (diverged) {
    throw new AnnalsError(
      'history_diverged',
      `Batch ${diverged.number} of ${table.name} is not the same in the database and in the archive, so each has history ` +
        'that the other lacks. Restore into an empty database, or keep this one and give it an archive of its own: ' +
        'annals restore --new-archive --archive PLACE',
    );
  }

  const progress = await restoreProgress(database, scopeId, table.id);
  const unarchived = known ? await unarchivedBatches(database, known, archived) : [];
  const batches = [...entries, ...unarchived];
  const lost = unarchived.filter(
    ({ batch }) => rowsExpected(batch, 'opened') + batch.closed + rowsExpected(batch, 'superseded') > 0,
  );
  const last = chain?.entries[archived - 1];
  const fromStart: TablePlan = {
    table,
    head: last && headOf(last),
    batches,
    lost: lost.map(({ batch }) => batch.number),
  };
  if (progress?.stage) return fromStart;

  const relation = known?.relation ?? table.relation;
  const target = await describeRelationNow(database, relation);
  if (target.kind === null || vacated.some((name) => isSameRelation(name, relation))) return fromStart;
  if (progress) return { ...fromStart, behind: { relation, firstBatch: progress.firstBatch } };
  if (target.kind !== 'table') throw wouldOverwrite(table, relation, 'is no table');

  const isEmpty = await isTrue(database, `not exists (select from ${qualified(relation).text})`);
  const hadRows = known?.batches.reduce((sum, { opened, superseded }) => sum + opened - superseded, 0) !== 0;
  const fits = (columns: readonly HistoryColumn[] = []): boolean =>
    namesAndTypes(columns) === namesAndTypes(target.columns.filter((column) => !isOwnColumn(column))) &&
    target.columns.some(isOwnColumn);
  if (known && !(isEmpty && hadRows)) {
    if (!isBehind) return undefined;
    const unaccounted =
      fits(known.last.columns) && (await database.execute([unaccountedRows(known).text], READ_ONLY)).rows;
    if (!unaccounted || unaccounted.length > 0)
      throw wouldOverwrite(table, relation, 'has changes that the ledger does not know');
    return { ...fromStart, behind: { relation, firstBatch: inLedger + 1 } };
  }

  // A table that outlived its ledger is kept, if it turns out to be what the archive holds.
  const isSamePlace = qualified(relation).text === qualified(table.relation).text;
  if (!isSamePlace || !fits(batches.at(-1)?.batch.columns))
    throw wouldOverwrite(table, relation, 'has other columns than the archive');
  const isNewer = `exists (select from ${qualified(relation).text} where (${OPENED_BY} <= ${batches.length}) is not true)`;
  if (await isTrue(database, isNewer)) throw wouldOverwrite(table, relation, 'has rows that the archive lacks');
  return fromStart;
}

export function wouldOverwrite({ name }: TableIdentity, relation: Relation, why: string): AnnalsError {
  return new AnnalsError(
    'restore_would_overwrite',
    `${describeRelation(relation)} exists and ${why}, and restore never overwrites. To bring ${name} back from the ` +
      `archive, move it aside first (alter table ${qualified(relation).text} rename to …), then run annals restore again.`,
  );
}

async function isTrue(database: Database, condition: string): Promise<boolean> {
  return (await database.execute([`select ${condition}`], READ_ONLY)).rows[0]?.[0] === 'true';
}

async function unarchivedBatches(
  database: Database,
  { id, batches }: History,
  archived: number,
): Promise<BatchToRestore[]> {
  if (batches.length <= archived) return [];
  const records = await batchRecords(database, id, archived);
  return batches
    .slice(archived)
    .map((batch, index) => ({ batch, fields: [], files: [], types: [], records: records[index] ?? [] }));
}

function namesAndTypes(columns: readonly Pick<HistoryColumn, 'name' | 'type'>[]): string {
  return columns
    .map(({ name, type }) => JSON.stringify([name, type]))
    .sort()
    .join();
}
