import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, sql } from '../database/sql.js';
import { queryJson } from './json-queries.js';
import { type Run, runSchema } from './runs.js';

/** A run's metrics go through here too, so that it is counted once, however many invocations see it end. */
const CHANNELS = ['eventbridge', 'sns', 'metrics'] as const;

const claimSchema = z.object({ run: runSchema, channel: z.enum(CHANNELS), sent: z.array(z.string()) });

/** The right to send one run's events on one channel. */
export type OutboxClaim = z.infer<typeof claimSchema>;

/** Enough to catch up after an outage, and few enough to end before Lambda's deadline. */
const MOST_CLAIMS = 20;

/** Notes that a run's events are to be sent. A run that has ended has its row already, or its events were sent. */
export async function queueEvents(database: Database, run: Run): Promise<void> {
  await database.query(sql`
    insert into annals.outbox (run_id, channel)
    select id, channel from annals.runs, jsonb_array_elements_text(${json(CHANNELS)}) as channel
    where id = ${run.id}::uuid and status = 'running'
    for share of runs
    on conflict do nothing`);
}

/**
 * Claims the unsent events of `own`, and of other runs that ended or seem abandoned. A holder takes its own claim again
 * at once, as when Lambda retries an invocation that died. Anyone else waits until the claim is stale.
 */
export async function claimEvents(database: Database, own: Run, holder: string): Promise<OutboxClaim[]> {
  await database.query(sql`
    update annals.outbox set holder = ${holder}, held_at = clock_timestamp()
    where (run_id, channel) in (
      select run_id, channel from annals.outbox as unsent join annals.runs on runs.id = run_id
      where scope_id = ${own.scopeId}::uuid
        and (runs.id = ${own.id}::uuid or status <> 'running' or started_at < now() - interval '12 hours')
        and (holder is null or holder = ${holder} or held_at < now() - interval '5 minutes')
      order by runs.id = ${own.id}::uuid desc, held_at nulls first
      limit ${MOST_CLAIMS}
      for update of unsent skip locked
    )`);
  const claims = sql`
    select coalesce(jsonb_agg(
      jsonb_build_object('run', annals.run_json(runs) || '{"request": {}}', 'channel', channel, 'sent', sent)
      order by started_at, channel
    ), '[]')
    from annals.outbox join annals.runs on runs.id = run_id
    where holder = ${holder}`;
  return queryJson(database, claims, z.array(claimSchema));
}

export async function markSent(
  database: Database,
  { run, channel }: OutboxClaim,
  ids: readonly string[],
): Promise<void> {
  await database.query(sql`
    update annals.outbox set sent = sent || ${json(ids)}, held_at = clock_timestamp()
    where run_id = ${run.id}::uuid and channel = ${channel}`);
}

/** With `allSent`, the row goes if its run can have no more events. No run goes on for over two weeks. */
export async function releaseClaim(database: Database, { run, channel }: OutboxClaim, allSent: boolean): Promise<void> {
  const row = sql`run_id = ${run.id}::uuid and channel = ${channel}`;
  const isOver = run.status !== 'running' || Date.now() - Date.parse(run.startedAt) > 15 * 86_400_000;
  await database.query(
    allSent && isOver
      ? sql`delete from annals.outbox where ${row}`
      : sql`update annals.outbox set holder = null where ${row}`,
  );
}
