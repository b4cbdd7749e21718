/**
 * The ledger's times. A run's clock is the time that its writes speak of. A batch also has the time at which annals
 * learnt it, which is that of its commit unless `--at` pinned what counts as now.
 */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { type Sql, sql } from '../database/sql.js';
import { queryJson } from './json-queries.js';

/** True of a time that the caller stated, unless it is in the future. The caller's clock may be a little fast. */
export function isNotInFuture(time: Sql): Sql {
  return sql`${time} <= now() + interval '5 seconds'`;
}

/**
 * When the run that wrote a batch really started. Release 0.1.0 took an `--at` up to a day ahead, so a time that is
 * later than this must not order anything.
 */
export function startOfBatchRun(tableId: string, batch: Sql): Sql {
  return sql`(
    select runs.started_at from annals.batches join annals.runs on runs.id = batches.run_id
    where batches.table_id = ${tableId}::uuid and batches.number = ${batch}
  )`;
}

/** A query of the `clock` and the real `started_at` of a table's batches that were pinned ahead, to after `time`. */
export function clocksAhead(tableId: string, time: string): Sql {
  return sql`
    select batches.clock, min(runs.started_at) as started_at
    from annals.batches join annals.runs on runs.id = batches.run_id
    where table_id = ${tableId}::uuid and batches.clock > ${time}::timestamptz and batches.clock > runs.started_at
    group by batches.clock`;
}

/** Waits for a batch that has taken its time of commit and is not yet visible. Any other will take a later time. */
export async function awaitCommits(database: Database, tableId: string): Promise<void> {
  await database.query(sql`select pg_advisory_xact_lock_shared(1634626110, hashtext(${tableId}))::text`);
}

const learntSchema = z.object({ number: z.number(), learntAt: z.string() }).nullable();

/** A backfill's clock is its extract's date, so its request has the `--at`. */
export function firstBatchLearntAfter(
  database: Database,
  tableId: string,
  time: string,
): Promise<z.infer<typeof learntSchema>> {
  const first = sql`
    select jsonb_build_object('number', number, 'learntAt', annals.iso(learnt_at))
    from annals.batches
    join annals.runs on runs.id = batches.run_id,
    least(committed_at, case
      when command = 'backfill' then (request->>'at')::timestamptz
      when pinned then batches.clock
    end) as learnt_at
    where table_id = ${tableId}::uuid and learnt_at > ${time}::timestamptz
    order by number
    limit 1`;
  return queryJson(database, first, learntSchema);
}

/** A time that names its zone, in UTC. Nothing if it is in the future. */
export async function pastTime(database: Database, time: string): Promise<string | undefined> {
  const stated = sql`${time}::timestamptz`;
  const [row] = await database.query(sql`select annals.iso(least(${stated}, now())) where ${isNotInFuture(stated)}`);
  return row?.[0] ?? undefined;
}
