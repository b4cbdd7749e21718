import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, sql } from '../database/sql.js';
import { UsageError } from '../errors.js';
import type { TableRecord } from './batches.js';
import { isNotInFuture } from './clocks.js';
import { forgetHooksRun } from './hooks-run.js';
import { queryJson, readJson } from './json-queries.js';
import type { ScopeName } from './scopes.js';
import { forgetTemporary } from './temporary-objects.js';

export const runSchema = z.object({
  id: z.string(),
  scopeId: z.string(),
  key: z.string(),
  command: z.string(),
  job: z.string().nullable(),
  request: z.record(z.string(), z.unknown()),
  /** Times are in UTC, as `2026-01-01T00:00:00.000000Z`. */
  clock: z.string(),
  pinned: z.boolean(),
  caller: z.string(),
  gitCommit: z.string().nullable(),
  status: z.enum(['running', 'success', 'error']),
  startedAt: z.string(),
  finishedAt: z.string().nullable(),
});

export type Run = z.infer<typeof runSchema>;

export interface NewRun {
  readonly scopeId: string;
  /** Absent: a run of its own. */
  readonly key?: string | undefined;
  readonly command: string;
  readonly job?: string | undefined;
  /** Names and flags, never values. */
  readonly request: Readonly<Record<string, unknown>>;
  /** A time that names its zone. Absent: the database's time. */
  readonly at?: string | undefined;
  readonly caller: string;
  readonly gitCommit?: string | undefined;
}

/** Starts a run, or finds the one that has its key; `resumed` tells which. */
export async function startRun(database: Database, request: NewRun): Promise<{ run: Run; resumed: boolean }> {
  const id = randomUUID();
  const key = request.key ?? id;
  const stated = sql`coalesce(${request.at ?? null}::timestamptz, now())`;
  await database.query(sql`
    insert into annals.runs (id, scope_id, key, command, job, request, clock, pinned, caller, git_commit)
    select ${id}::uuid, ${request.scopeId}::uuid, ${key}, ${request.command}, ${request.job ?? null},
      ${json(request.request)}, least(${stated}, now()), ${request.at !== undefined}, ${request.caller}, ${request.gitCommit ?? null}
    where ${isNotInFuture(stated)}
    on conflict do nothing`);
  const run = await queryJson(
    database,
    sql`select annals.run_json(run) from annals.runs as run where scope_id = ${request.scopeId}::uuid and key = ${key}`,
    runSchema.nullable(),
  );
  if (!run) throw clockInFuture(`--at ${request.at}`);
  return { run, resumed: run.id !== id };
}

export function clockInFuture(what: string): UsageError {
  return new UsageError(
    'clock_in_future',
    `${what} is in the future by the database's time, and would misdate the runs until then. Check it and its time zone.`,
  );
}

export async function finishRun(database: Database, run: Run, status: 'success' | 'error'): Promise<void> {
  await database.query(sql`
    with forgotten as (${forgetHooksRun(run.id)}), dropped as (${forgetTemporary(run.id)})
    update annals.runs set status = ${status}, finished_at = clock_timestamp()
    where id = ${run.id}::uuid and status = 'running'`);
}

export function findRun(database: Database, id: string): Promise<Run | null> {
  const run = sql`select annals.run_json(run) from annals.runs as run where id = ${id}::uuid`;
  return queryJson(database, run, runSchema.nullable());
}

/** The newest runs first. `match` is a run's key, or the start of its id. */
export function listRuns(database: Database, scopeId: string, limit: number, match = ''): Promise<Run[]> {
  const runs = sql`
    select annals.run_json(run) from annals.runs as run
    where scope_id = ${scopeId}::uuid and (starts_with(id::text, ${match}) or key = ${match})
    order by started_at desc
    limit ${limit}`;
  return readJson(database, runs, runSchema);
}

/** Whether a running `retire` has named the table. A killed run stays `running`, so only recent ones count. */
export async function isBeingRetired(database: Database, { scopeId, name, node }: TableRecord): Promise<boolean> {
  const runs = await database.query(sql`
    select id::text from annals.runs
    where scope_id = ${scopeId}::uuid and command = 'retire' and status = 'running'
      and started_at > now() - interval '1 hour'
      and (request->>'scope' = 'true' or jsonb_exists_any(request->'names', array[${name}::text, ${node}::text]))`);
  return runs.length > 0;
}

export async function jobsStartedBySchedule(database: Database, name: ScopeName): Promise<string[]> {
  const jobs = await database.query(sql`
    select distinct job from annals.runs join annals.scopes on scopes.id = scope_id
    where project = ${name.project} and target_schema = ${name.targetSchema} and caller = 'schedule'`);
  return jobs.flatMap(([job]) => job ?? []);
}

/** Whether the last run that kept reports took them from dbt. Nothing if there was none. */
export async function isBuiltByDbt(database: Database, name: ScopeName): Promise<boolean | undefined> {
  const [last] = await database.query(sql`
    select command from annals.runs join annals.scopes on scopes.id = scope_id
    where project = ${name.project} and target_schema = ${name.targetSchema} and command in ('record', 'build', 'run')
    order by started_at desc
    limit 1`);
  return last && last[0] === 'record';
}
