import { z } from 'zod';
import type { Cell, Database } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { queryJson, readJson } from './json-queries.js';
import { type Run, runSchema } from './runs.js';

/** After this a message is of no use. */
const PENDING_FOR = sql`interval '7 days'`;
/** No run goes on for over two weeks. */
const KEPT_FOR = sql`interval '15 days'`;
/** Far longer than a post may take. */
const CLAIMED_FOR = sql`interval '1 minute'`;

const queued = z.object({ subject: z.string(), sent: z.array(z.string()), attempts: z.int() });
const pendingRun = queued.extend({ run: runSchema });
/** It has no comment, which may quote a row. */
const pendingApproval = queued.extend({
  report: z.string(),
  sequence: z.int(),
  action: z.enum(['sign', 'approve', 'reject', 'revoke', 'withdraw']),
  period: z.array(z.string().nullable()),
  version: z.int(),
  by: z.string(),
  verified: z.boolean(),
});

export type Queued = z.infer<typeof queued>;
export type PendingRun = z.infer<typeof pendingRun>;
export type PendingApproval = z.infer<typeof pendingApproval>;

export interface WebhookQueue {
  readonly database: Database;
  readonly scopeId: string;
  /** The name of its variable. */
  readonly webhook: string;
}

/** A run that has ended has its row already, or ended before the webhook was declared. */
export async function addRun({ database, scopeId, webhook }: WebhookQueue, run: Run): Promise<void> {
  await database.query(sql`
    insert into annals.webhook_queue (scope_id, webhook, subject)
    select ${scopeId}::uuid, ${webhook}, id::text from annals.runs where id = ${run.id}::uuid and status = 'running'
    on conflict do nothing`);
}

/** Adds the decisions that were recorded from `since` on, and drops old rows. A signature on an approved version is no news. */
export async function addApprovals(queue: WebhookQueue, since: string): Promise<void> {
  const { database, scopeId, webhook } = queue;
  await database.query(sql`
    with dropped as (
      delete from annals.webhook_queue where scope_id = ${scopeId}::uuid and queued_at < now() - ${KEPT_FOR}
    )
    insert into annals.webhook_queue (scope_id, webhook, subject)
    select scope_id, ${webhook}, hash from annals.approvals
    where scope_id = ${scopeId}::uuid and body::jsonb ->> 'action' <> 'erase'
      and (body::jsonb ->> 'action', body::jsonb ->> 'signers') is distinct from ('sign', '[]')
      and (body::jsonb ->> 'recordedAt')::timestamptz >= greatest(${since}::timestamptz, now() - ${PENDING_FOR})
    order by report, sequence
    on conflict do nothing`);
}

/** The runs that have ended, or that started over 12 hours ago and may have been killed. Oldest first. */
export function pendingRuns(queue: WebhookQueue): Promise<PendingRun[]> {
  const runs = sql`
    select jsonb_build_object('subject', subject, 'sent', sent, 'attempts', attempts, 'run', annals.run_json(runs) || '{"request": {}}')
    from annals.runs join (${pendingRows(queue)}) as pending on subject = runs.id::text
    where scope_id = ${queue.scopeId}::uuid and (status <> 'running' or started_at < now() - interval '12 hours')
    order by started_at`;
  return readJson(queue.database, runs, pendingRun);
}

export function pendingApprovals(queue: WebhookQueue): Promise<PendingApproval[]> {
  const approvals = sql`
    select jsonb_build_object(
      'subject', subject, 'sent', sent, 'attempts', attempts, 'report', report, 'sequence', sequence,
      'action', event -> 'action', 'period', event -> 'period', 'version', event -> 'version',
      'by', event -> 'by', 'verified', event -> 'verified'
    )
    from annals.approvals join (${pendingRows(queue)}) as pending on subject = hash, cast(body as jsonb) as event
    where scope_id = ${queue.scopeId}::uuid
    order by event ->> 'recordedAt', report, sequence`;
  return readJson(queue.database, approvals, pendingApproval);
}

/** Gives those of the rows that this process may send. Each counts as an attempt, in case the process is killed. */
export async function claimRows(
  { database, scopeId, webhook }: WebhookQueue,
  rows: readonly Queued[],
): Promise<string[]> {
  const wanted = rows.map(({ subject, sent }) => ({ subject, sent }));
  const claimed = await database.query(sql`
    update annals.webhook_queue as queue set claimed_until = now() + ${CLAIMED_FOR}, attempts = attempts + 1
    from jsonb_to_recordset(${json(wanted)}) as wanted(subject text, sent jsonb)
    where scope_id = ${scopeId}::uuid and webhook = ${webhook} and (queue.subject, queue.sent) = (wanted.subject, wanted.sent)
      and (claimed_until > now()) is not true
    returning queue.subject`);
  return claimed.map(([subject]) => subject ?? '');
}

/** Ends the claim on each row, and gives it these values. */
export async function releaseRows(
  { database, scopeId, webhook }: WebhookQueue,
  rows: readonly (Queued & { readonly pending: boolean })[],
): Promise<void> {
  await database.query(sql`
    update annals.webhook_queue as queue set claimed_until = null, sent = done.sent, attempts = done.attempts, pending = done.pending
    from jsonb_to_recordset(${json(rows)}) as done(subject text, sent jsonb, attempts integer, pending boolean)
    where scope_id = ${scopeId}::uuid and webhook = ${webhook} and queue.subject = done.subject`);
}

/** By an event's id, the values of the period that it names, or null if the name fits several. */
export function periodsOfEvents(
  database: Database,
  run: Run,
  events: readonly { readonly id: string; readonly report: string; readonly period: string | null }[],
): Promise<Record<string, Cell[] | null>> {
  const periods = sql`
    select coalesce(jsonb_object_agg(id, period), '{}')
    from (
      select event.id, case when count(*) = 1 then min(versions.period)::jsonb end as period
      from annals.tables as history
      join annals.batches on batches.table_id = history.id and run_id = ${run.id}::uuid
      join annals.report_versions as versions on versions.table_id = history.id and batch = number
      join jsonb_to_recordset(${json(events)}) as event(id text, report text, period text)
        on event.report = history.name and event.period = annals.period_name(versions.period)
      where scope_id = ${run.scopeId}::uuid
      group by event.id
    ) as found`;
  return queryJson(database, periods, z.record(z.string(), z.array(z.string().nullable()).nullable()));
}

/** The database's clock, by which approvals are recorded. */
export function databaseTime(database: Database): Promise<string> {
  return queryJson(database, sql`to_jsonb(annals.iso(now()))`, z.string());
}

function pendingRows({ scopeId, webhook }: WebhookQueue): Sql {
  return sql`
    select subject, sent, attempts from annals.webhook_queue
    where scope_id = ${scopeId}::uuid and webhook = ${webhook} and pending and queued_at > now() - ${PENDING_FOR}`;
}
