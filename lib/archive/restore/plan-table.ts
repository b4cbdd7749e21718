import type { Database } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { describeRelation, isSameRelation, qualified, type Relation } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { changesAfter } from '../../history/known-at.js';
import { eachBatchWithRecords, identitySchema, type UserType } from '../../ledger/archive-records.js';
import type { Head } from '../../ledger/archive-state.js';
import {
  type Batch,
  eachBatch,
  type History,
  type HistoryColumn,
  isOwnColumn,
  OPENED_BY,
  rowsLeftByBatches,
  type TableIdentity,
} from '../../ledger/batches.js';
import { describeRelationNow } from '../../ledger/describe.js';
import { restoreProgress } from '../../ledger/restores.js';
import type { Hashed } from '../format/encoding.js';
import { headOf, rowsExpected, type TableEntry } from '../format/entries.js';
import { CHANGES } from '../format/layout.js';
import { changedBatchesIn } from '../replace/changed-batches.js';
import { currentEntries, intactUpTo, type TableChain } from '../verify/chains.js';
import { unaccountedRows } from '../verify/stored-rows.js';
import type { RestoreContext } from './context.js';
import { latestTypes } from './types.js';

const READ_ONLY = { settings: CANONICAL_SETTINGS, readOnly: true };

/** A batch to play back. One that never reached the archive has no files. */
export type BatchToRestore = Pick<TableEntry, 'batch' | 'fields' | 'files' | 'records'>;

/** What a restore must know of all of a table's batches before it plays the first. */
interface Overview {
  /** The users' types that they name. */
  types: UserType[];
  collations: NonNullable<TableEntry['collations']>;
  /** Those that change a column's type. */
  retypings: Batch[];
  /** The last that changed the rows of earlier ones, as an erasure with tokens does. 0 if none did. */
  lastToChangeEarlier: number;
}

export interface TablePlan extends Readonly<Overview> {
  /** As it will be. */
  readonly table: TableIdentity;
  /** The last entry that is played back. */
  readonly head: Head | undefined;
  /** Reads the batches from this number on. They are too many to hold. */
  readonly batchesFrom: (first: number) => AsyncIterable<BatchToRestore>;
  readonly last: Batch;
  /** Where the table is that only lacks the last batches. Absent: it is built anew. */
  readonly behind?: { readonly relation: Relation; readonly firstBatch: number } | undefined;
  /** The same for one that lacks an erasure with tokens. Its rows no longer match the files, so it is built anew and replaced. */
  readonly outdated?: TablePlan['behind'];
  /** The first and last of the ledger's batches whose rows are in neither the database nor the archive. */
  readonly lost: { readonly first: number; readonly last: number } | undefined;
}

/**
 * What it takes to make one table whole, as far as its chain is intact, or nothing if it is. It writes nothing, and
 * refuses what would overwrite. `vacated` are the names that earlier plans will free.
 */
export async function planTable(
  { database, scopeArchive, scopeId }: Pick<RestoreContext, 'database' | 'scopeArchive' | 'scopeId'>,
  chain: TableChain | undefined,
  known: History | undefined,
  vacated: readonly Relation[],
): Promise<TablePlan | undefined> {
  const archived = chain ? intactUpTo(chain) : 0;
  // An erasure counts even if it follows the damage, so that the person does not come back.
  const entriesFrom = (first: number): AsyncIterable<Hashed<TableEntry>> | [] =>
    chain ? currentEntries(scopeArchive, chain, chain.intact.between(first, archived)) : [];
  const { lastEntry, diverged, overview } = await surveyEntries(entriesFrom(1), known && eachBatch(database, known));
  const inLedger = known?.last.number ?? 0;
  const isBehind = inLedger < archived;
  const newest = inLedger <= archived ? lastEntry?.entry.table : known;
  const last = inLedger <= archived ? lastEntry?.entry.batch : known?.last;
  if (!newest || !last) return undefined;
  const table = identitySchema.parse(newest);
  if (diverged) {
    throw new AnnalsError(
      'history_diverged',
      `Batch ${diverged} of ${table.name} is not the same in the database and in the archive, so each has history ` +
        'that the other lacks. Restore into an empty database, or keep this one and give it an archive of its own: ' +
        'annals restore --new-archive --archive PLACE',
    );
  }

  const progress = await restoreProgress(database, scopeId, table.id);
  async function* batchesFrom(first: number): AsyncGenerator<BatchToRestore> {
    for await (const { entry } of entriesFrom(first)) yield entry;
    for await (const unarchived of known ? eachBatchWithRecords(database, known, Math.max(archived, first - 1)) : []) {
      yield { ...unarchived, fields: [], files: [] };
    }
  }
  const lost = known && (await withRows(eachBatch(database, known, archived)));
  overview.retypings.push(...(known ? changesAfter(known, archived).filter(retypes) : []));
  const fromStart: TablePlan = { table, head: lastEntry && headOf(lastEntry), batchesFrom, last, lost, ...overview };
  const relation = known?.relation ?? table.relation;
  if (progress?.stage) {
    const { firstBatch } = progress;
    return firstBatch > 1 ? { ...fromStart, outdated: { relation, firstBatch } } : fromStart;
  }

  const target = await describeRelationNow(database, relation);
  if (target.kind === null || vacated.some((name) => isSameRelation(name, relation))) return fromStart;
  if (progress) return { ...fromStart, behind: { relation, firstBatch: progress.firstBatch } };
  if (target.kind !== 'table') throw wouldOverwrite(table, relation, 'is no table');

  const isEmpty = await isTrue(database, `not exists (select from ${qualified(relation).text})`);
  const hadRows = !known || (await isTrue(database, `${rowsLeftByBatches(known).text} <> 0`));
  const fits = (columns: readonly HistoryColumn[] = []): boolean =>
    namesAndTypes(columns) === namesAndTypes(target.columns.filter((column) => !isOwnColumn(column))) &&
    target.columns.some(isOwnColumn);
  if (known && !(isEmpty && hadRows)) {
    if (!isBehind) return undefined;
    const unaccounted =
      fits(known.last.columns) && (await database.execute([unaccountedRows(known).text], READ_ONLY)).rows;
    if (!unaccounted || unaccounted.length > 0)
      throw wouldOverwrite(table, relation, 'has changes that the ledger does not know');
    const behind = { relation, firstBatch: inLedger + 1 };
    return overview.lastToChangeEarlier > inLedger ? { ...fromStart, outdated: behind } : { ...fromStart, behind };
  }

  // A table that outlived its ledger is kept, if it turns out to be what the archive holds.
  const isSamePlace = qualified(relation).text === qualified(table.relation).text;
  if (!isSamePlace || !fits(last.columns)) throw wouldOverwrite(table, relation, 'has other columns than the archive');
  const isNewer = `exists (select from ${qualified(relation).text} where (${OPENED_BY} <= ${last.number}) is not true)`;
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

/** `diverged` is the first batch that the ledger has from another run than the archive. */
async function surveyEntries(
  entries: AsyncIterable<Hashed<TableEntry>> | [],
  inLedger: AsyncGenerator<Batch> | undefined,
): Promise<{ lastEntry: Hashed<TableEntry> | undefined; diverged: number | undefined; overview: Overview }> {
  let lastEntry: Hashed<TableEntry> | undefined;
  let diverged: number | undefined;
  const overview: Overview = { types: [], collations: [], retypings: [], lastToChangeEarlier: 0 };
  for await (lastEntry of entries) {
    const { entry } = lastEntry;
    const stored = await inLedger?.next();
    if (stored && !stored.done && stored.value.runId !== entry.batch.runId) diverged ??= entry.number;
    overview.types = latestTypes([...overview.types, ...entry.types]);
    overview.collations = entry.collations ?? overview.collations;
    if (retypes(entry.batch)) overview.retypings.push(entry.batch);
    if (changedBatchesIn(entry.records).length > 0) overview.lastToChangeEarlier = entry.number;
  }
  return { lastEntry, diverged, overview };
}

function retypes({ operations }: Batch): boolean {
  return operations.some(({ op }) => op === 'retype');
}

/** The first and the last of these batches that wrote rows. */
async function withRows(batches: AsyncIterable<Batch>): Promise<TablePlan['lost']> {
  let found: TablePlan['lost'];
  for await (const batch of batches) {
    if (CHANGES.some((change) => rowsExpected(batch, change) > 0))
      found = { first: found?.first ?? batch.number, last: batch.number };
  }
  return found;
}

function namesAndTypes(columns: readonly Pick<HistoryColumn, 'name' | 'type'>[]): string {
  return columns
    .map(({ name, type }) => JSON.stringify([name, type]))
    .sort()
    .join();
}
