import { z } from 'zod';
import type { Database } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { describeRelation, qualified, type Relation, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { type History, type HistoryColumn, isOwnColumn, OPENED_BY, type TableIdentity } from '../../ledger/batches.js';
import { describeRelationNow } from '../../ledger/describe.js';
import { queryJson, readJson } from '../../ledger/json-queries.js';
import { type Head, headOf, identitySchema, recordSchema, rowsExpected, type TableEntry } from '../format/entries.js';
import { strayRows } from '../verify/stored-rows.js';
import { soundUpTo, standingEntries, type TableChain } from '../verify/survey.js';

const READ_ONLY = { settings: CANONICAL_SETTINGS, readOnly: true };

/** A batch to play back. One that never reached the archive has no files. */
export type Playable = Pick<TableEntry, 'batch' | 'fields' | 'files' | 'types' | 'records'>;

const progressSchema = z.object({ stage: z.string().nullable(), first_batch: z.number(), turns: z.number() });
type Progress = z.infer<typeof progressSchema>;

export interface TablePlan {
  /** As it will be. */
  readonly table: TableIdentity;
  /** The last entry that is played back. */
  readonly head: Head | undefined;
  readonly batches: readonly Playable[];
  /** Where the table is that only lacks the last batches. Absent: it is built anew. */
  readonly behind?: { readonly relation: Relation; readonly firstBatch: number } | undefined;
  /** Batches of the ledger whose rows are in neither the database nor the archive. */
  readonly lost: readonly number[];
}

/**
 * What it takes to make one table whole, as far as its chain is sound, or nothing if it is. It writes nothing, and
 * refuses what would overwrite.
 */
export async function planTable(
  database: Database,
  scopeId: string,
  chain: TableChain | undefined,
  known: History | undefined,
): Promise<TablePlan | undefined> {
  const archived = chain ? soundUpTo(chain) : 0;
  // An erasure counts even if it follows the damage, so that the person does not come back.
  const entries = (chain ? standingEntries(chain) : []).slice(0, archived);
  const inLedger = known?.last.number ?? 0;
  const isBehind = inLedger < archived;
  const newest = inLedger <= entries.length || isBehind ? entries.at(-1)?.table : known;
  if (!newest) return undefined;
  const table = identitySchema.parse(newest);
  const split = entries.find(
    ({ number, batch }) => number <= inLedger && known?.batches[number - 1]?.runId !== batch.runId,
  );
  if (split) {
    throw new AnnalsError(
      'history_diverged',
      `Batch ${split.number} of ${table.name} is not the same in the database and in the archive, so each has history ` +
        'that the other lacks. Restore into an empty database, or keep this one and give it an archive of its own: ' +
        'annals restore --new-archive --archive PLACE',
    );
  }

  const progress = await progressOf(database, scopeId, table.id);
  const owed = known ? await owedBatches(database, known, archived) : [];
  const batches = [...entries, ...owed];
  const lost = owed.filter(
    ({ batch }) => rowsExpected(batch, 'opened') + batch.closed + rowsExpected(batch, 'superseded') > 0,
  );
  const last = chain?.entries[archived - 1];
  const anew: TablePlan = { table, head: last && headOf(last), batches, lost: lost.map(({ batch }) => batch.number) };
  if (progress?.stage) return anew;

  const relation = known?.relation ?? table.relation;
  const target = await describeRelationNow(database, relation);
  if (target.kind === null) return anew;
  if (progress) return { ...anew, behind: { relation, firstBatch: progress.first_batch } };
  if (target.kind !== 'table') throw inTheWay(table, relation, 'is no table');

  const isEmpty = await holds(database, `not exists (select from ${qualified(relation).text})`);
  const hadRows = known?.batches.reduce((sum, { opened, superseded }) => sum + opened - superseded, 0) !== 0;
  const fits = (columns: readonly HistoryColumn[] = []): boolean =>
    spell(columns) === spell(target.columns.filter((column) => !isOwnColumn(column))) &&
    target.columns.some(isOwnColumn);
  if (known && !(isEmpty && hadRows)) {
    if (!isBehind) return undefined;
    const strays = fits(known.last.columns) && (await database.execute([strayRows(known).text], READ_ONLY)).rows;
    if (!strays || strays.length > 0) throw inTheWay(table, relation, 'has changes that the ledger does not know');
    return { ...anew, behind: { relation, firstBatch: inLedger + 1 } };
  }

  // A table that outlived its ledger is kept, if it turns out to be what the archive holds.
  const isSamePlace = qualified(relation).text === qualified(table.relation).text;
  if (!isSamePlace || !fits(batches.at(-1)?.batch.columns))
    throw inTheWay(table, relation, 'has other columns than the archive');
  const isNewer = `exists (select from ${qualified(relation).text} where (${OPENED_BY} <= ${batches.length}) is not true)`;
  if (await holds(database, isNewer)) throw inTheWay(table, relation, 'has rows that the archive lacks');
  return anew;
}

export function inTheWay({ name }: TableIdentity, relation: Relation, why: string): AnnalsError {
  return new AnnalsError(
    'restore_would_overwrite',
    `${describeRelation(relation)} exists and ${why}, and restore never overwrites. To bring ${name} back from the ` +
      `archive, move it aside first (alter table ${qualified(relation).text} rename to …), then run annals restore again.`,
  );
}

export async function progressOf(database: Database, scopeId: string, table: string): Promise<Progress | undefined> {
  const row = sql`select to_jsonb(progress) from annals.restores as progress where scope_id = ${scopeId}::uuid and work = ${table}`;
  return (await queryJson(database, row, progressSchema.nullable())) ?? undefined;
}

async function holds(database: Database, condition: string): Promise<boolean> {
  return (await database.execute([`select ${condition}`], READ_ONLY)).rows[0]?.[0] === 'true';
}

async function owedBatches(database: Database, { id, batches }: History, archived: number): Promise<Playable[]> {
  if (batches.length <= archived) return [];
  const query = sql`
    select annals.batch_records(table_id, number) from annals.batches
    where table_id = ${id}::uuid and number > ${archived}
    order by number`;
  const records = await readJson(database, query, z.array(recordSchema));
  return batches
    .slice(archived)
    .map((batch, index) => ({ batch, fields: [], files: [], types: [], records: records[index] ?? [] }));
}

function spell(columns: readonly Pick<HistoryColumn, 'name' | 'type'>[]): string {
  return columns
    .map(({ name, type }) => JSON.stringify([name, type]))
    .sort()
    .join();
}
