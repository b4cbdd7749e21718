/** How far an unfinished restore has come, and the statements that put archived rows back into the ledger. */
import { z } from 'zod';
import { type Database, OutcomeUnknownError, type Settings } from '../database/database.js';
import { CANONICAL_SETTINGS } from '../database/settings.js';
import { join, json, type Sql, sql } from '../database/sql.js';
import { errorCodeSchema } from '../error-codes.js';
import { AnnalsError } from '../errors.js';
import { JOURNAL } from './archive-state.js';
import type { Batch, TableIdentity } from './batches.js';
import { queryJson, readJson, submitJson } from './json-queries.js';
import { dropComparisons } from './report-comparisons.js';
import { type Scope, updateStoreLocations } from './scopes.js';
import { run, type Step } from './steps.js';

/** Each attempt waits for the one before, for as long as the Data API lets it. */
const MOST_ATTEMPTS = 60;

const answerSchema = z.union([
  z.object({ warnings: z.array(z.string()) }),
  z.object({ refusal: z.object({ code: errorCodeSchema, message: z.string() }) }),
]);

/** A table that is built anew has this name, with the start of its stage's id, until it is whole. */
const STAGE_PREFIX = 'annals_restoring_';

const progressSchema = z.object({
  /** The id of the table that is filled in place of the real one. Null when the real one catches up. */
  stage: z.string().nullable(),
  firstBatch: z.number(),
  /** How many transactions have committed. */
  committed: z.number(),
  /** Of what they did. Null if there are none, or if release 0.1.0 committed them. */
  doneHash: z.string().nullable(),
});

export type RestoreProgress = z.infer<typeof progressSchema>;

/** One of the transactions that restore a table, counted from 1. */
export interface RestorePosition {
  readonly tableId: string;
  readonly number: number;
  /** Of what this one and all before it do. */
  readonly doneHash: string;
}

export function stageName(stage: string): string {
  return STAGE_PREFIX + stage.slice(0, 8);
}

/** Nothing unless a restore of this chain is unfinished. */
export async function restoreProgress(
  database: Database,
  scopeId: string,
  chain: string,
): Promise<RestoreProgress | undefined> {
  const progress = sql`
    select jsonb_build_object('stage', stage, 'firstBatch', first_batch, 'committed', turns, 'doneHash', done_hash)
    from annals.restores
    where scope_id = ${scopeId}::uuid and work = ${chain}`;
  return (await queryJson(database, progress, progressSchema.nullable())) ?? undefined;
}

/** Runs are refused from here until `endJournalRestore`. */
export async function beginJournalRestore(database: Database, scopeId: string): Promise<void> {
  await database.query(
    sql`insert into annals.restores (scope_id, work) values (${scopeId}::uuid, ${JOURNAL}) on conflict do nothing`,
  );
}

/** Also ties the scope to its stores. */
export async function endJournalRestore(database: Database, scope: Scope): Promise<void> {
  await database.query(sql`
    with updated as (${updateStoreLocations(scope)})
    delete from annals.restores where scope_id = ${scope.id}::uuid and work = ${JOURNAL}`);
}

/** An earlier attempt's progress is kept, unless the table that it was filling has vanished. */
export async function beginTableRestore(
  database: Database,
  scopeId: string,
  table: TableIdentity,
  { stage, firstBatch }: Pick<RestoreProgress, 'stage' | 'firstBatch'>,
): Promise<void> {
  await database.query(sql`
    insert into annals.restores as progress (scope_id, work, stage, first_batch)
    values (${scopeId}::uuid, ${table.id}, ${stage}::uuid, ${firstBatch})
    on conflict (scope_id, work) do update set stage = coalesce(progress.stage, excluded.stage), first_batch = 1, turns = 0
    where excluded.stage is not null
      and annals.relation_oid(${table.relation.schema}, ${STAGE_PREFIX} || left(progress.stage::text, 8)) is null`);
}

export function endTableRestore(scopeId: string, tableId: string): Step {
  return run(sql`delete from annals.restores where scope_id = ${scopeId}::uuid and work = ${tableId}`);
}

/** One transaction, which commits once for a `position` however often it is sent. Gives the steps' warnings. */
export async function runRestoreSteps(
  database: Database,
  scopeId: string,
  steps: readonly Step[],
  position?: RestorePosition,
): Promise<string[]> {
  const all = position ? [recordDoneHash(scopeId, position), ...steps] : steps;
  const call = (more: Settings): Sql => sql`
    annals.restore_steps(
      ${scopeId}::uuid, ${position?.tableId ?? null}, ${position?.number ?? sql`null`}, ${json(all)},
      ${json({ ...CANONICAL_SETTINGS, ...more })}
    )`;
  for (let attempt = 1; ; attempt++) {
    try {
      const answer = await database.retryOnLocks((more) => submitJson(database, call(more), answerSchema));
      if ('refusal' in answer) throw new AnnalsError(answer.refusal.code, answer.refusal.message);
      return answer.warnings;
    } catch (error) {
      if (!(error instanceof OutcomeUnknownError) || attempt === MOST_ATTEMPTS) throw error;
    }
  }
}

function recordDoneHash(scopeId: string, { tableId, doneHash }: RestorePosition): Step {
  return run(
    sql`update annals.restores set done_hash = ${doneHash} where scope_id = ${scopeId}::uuid and work = ${tableId}`,
  );
}

/** A report's checksums and a snapshot's watermark would let the next run skip rows that did not come back. */
export function clearCacheSteps(scopeId: string, { id, node }: TableIdentity): Step[] {
  return [
    run(sql`delete from annals.report_fingerprints where table_id = ${id}::uuid`),
    dropComparisons(id),
    run(sql`
      update annals.entries set details = details - 'memo'
      where scope_id = ${scopeId}::uuid and node = ${node} and details->'memo' is not null`),
  ];
}

export function clearSuperseded(tableId: string): Step {
  return run(sql`delete from annals.superseded where table_id = ${tableId}::uuid`);
}

export function moveSuperseded(fromId: string, toId: string): Step {
  return run(sql`update annals.superseded set table_id = ${toId}::uuid where table_id = ${fromId}::uuid`);
}

/** `rows` is a from clause. `cells` has an expression of text for each of the batch's columns. */
export function restoreSuperseded(
  tableId: string,
  { number, columns }: Batch,
  {
    openedBy,
    closedBy,
    cells,
  }: { readonly openedBy: Sql; readonly closedBy: Sql | null; readonly cells: readonly Sql[] },
  rows: Sql,
): Step {
  return run(sql`
    insert into annals.superseded (table_id, batch, opened_by, closed_by, cells)
    select ${tableId}::uuid, ${number}, ${openedBy}, ${closedBy},
      jsonb_object(array[${join(columns.map(({ id }) => sql`${String(id)}`))}], array[${join(cells)}])
    from ${rows}`);
}

/** `rows` is the chunk's JSON. */
export async function restoreUploadChunk(database: Database, hash: string, chunk: number, rows: string): Promise<void> {
  await database.query(sql`
    insert into annals.uploads (hash, chunk, rows) values (${hash}, ${chunk}, ${rows}::jsonb)
    on conflict do nothing`);
}

export function deleteUpload(hash: string): Step {
  return run(sql`delete from annals.uploads where hash = ${hash}`);
}

/** The rows that other rows of the journal refer to, as `runs ID`, `texts HASH` and `approvals REPORT SEQUENCE`. */
export async function referableRows(database: Database, scopeId: string): Promise<Set<string>> {
  const present = sql`
    select to_jsonb('runs ' || id) from annals.runs where scope_id = ${scopeId}::uuid
    union all
    select to_jsonb('texts ' || hash) from annals.texts
    union all
    select to_jsonb(concat_ws(' ', 'approvals', report, sequence)) from annals.approvals where scope_id = ${scopeId}::uuid`;
  return new Set(await readJson(database, present, z.string()));
}

/** Those of the ids that no run has. */
export async function missingRuns(database: Database, ids: readonly string[]): Promise<Set<string>> {
  const missing = sql`
    select to_jsonb(value) from jsonb_array_elements_text(${json(ids)})
    where not exists (select from annals.runs where id = value::uuid)`;
  return new Set(await readJson(database, missing, z.string()));
}
