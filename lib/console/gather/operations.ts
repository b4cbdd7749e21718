import { z } from 'zod';
import { json, type Sql, sql } from '../../database/sql.js';
import { readJson } from '../../ledger/json-queries.js';
import { runSchema } from '../../ledger/runs.js';
import type { ReportSession } from '../../reports/report-table.js';
import { MOST } from '../limits.js';

const runSummarySchema = runSchema.extend({
  nodeCount: z.number(),
  opened: z.number(),
  closed: z.number(),
  problemCount: z.number(),
  problems: z.array(z.object({ name: z.string(), message: z.string() })),
});

const archiveSchema = z.object({
  /** Ledger rows that the journal is still owed. */
  recordsOwed: z.number(),
  tables: z.array(z.object({ name: z.string(), batches: z.number(), archived: z.number() })),
  verified: z.object({ at: z.string(), status: z.string() }).nullable(),
});

export type RunSummary = z.infer<typeof runSummarySchema>;

/** What ran, and what the archive has of it. The archive itself is not opened: this is the ledger's word. */
export interface Operations {
  readonly runCount: number;
  /** Newest first. */
  readonly runs: readonly RunSummary[];
  readonly lastOfJobs: readonly RunSummary[];
  readonly archive: z.infer<typeof archiveSchema>;
}

export async function readOperations(session: ReportSession): Promise<Operations> {
  const { database, scope, project } = session;
  const runs = sql`annals.runs where scope_id = ${scope.id}::uuid`;
  const [[runCount] = []] = await database.query(sql`select count(*)::text from ${runs}`);
  const archive = sql`
    select jsonb_build_object(
      'recordsOwed', (select count(*) from annals.archive_queue where scope_id = ${scope.id}::uuid),
      'tables', array(
        select jsonb_build_object(
          'name', name, 'batches', annals.next_batch(id) - 1,
          'archived', coalesce((annals.archive_head(scope_id, id::text)->>'number')::integer, 0)
        )
        from annals.tables
        where scope_id = ${scope.id}::uuid
        order by name
      ),
      'verified', (
        select jsonb_build_object('at', annals.iso(started_at), 'status', status)
        from ${runs} and command = 'verify' and status <> 'running'
        order by started_at desc
        limit 1
      )
    )`;
  return {
    runCount: Number(runCount),
    runs: await summarize(session, sql`select id from ${runs} order by started_at desc limit ${MOST.runs}`),
    lastOfJobs: await summarize(
      session,
      sql`
        select distinct on (job) id from ${runs} and ${json(Object.keys(project.manifest.jobs))} ? job
        order by job, started_at desc`,
    ),
    archive: archiveSchema.parse((await readJson(database, archive, z.unknown()))[0]),
  };
}

function summarize({ database }: ReportSession, ids: Sql): Promise<RunSummary[]> {
  const summaries = sql`
    select annals.run_json(run) || jsonb_build_object(
      'nodeCount', tally.nodes, 'opened', tally.opened, 'closed', tally.closed, 'problemCount', tally.problems,
      'problems', array(
        select jsonb_build_object('name', name, 'message', left(coalesce(error_message, error_code, status), 2000))
        from annals.entries
        where run_id = run.id and status in ('error', 'fail')
        order by position
        limit ${MOST.problems}
      )
    )
    from annals.runs as run, lateral (
      select count(*) as nodes, count(*) filter (where status in ('error', 'fail')) as problems,
        coalesce(sum(opened) filter (where kind = 'snapshot'), 0) as opened,
        coalesce(sum(closed) filter (where kind = 'snapshot'), 0) as closed
      from annals.entries
      where run_id = run.id
    ) as tally
    where run.id in (${ids})
    order by run.started_at desc`;
  return readJson(database, summaries, runSummarySchema);
}
