/** Queries over many runs and their entries, for the console. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { readJson } from './json-queries.js';
import { runSchema } from './runs.js';

const runSummarySchema = runSchema.extend({
  nodeCount: z.number(),
  opened: z.number(),
  closed: z.number(),
  problemCount: z.number(),
  problems: z.array(z.object({ name: z.string(), message: z.string() })),
});

/** `opened` and `closed` count the versions of snapshots. `problems` has the first few nodes that failed. */
export type RunSummary = z.infer<typeof runSummarySchema>;

export interface LastContractCheck<Report> {
  readonly at: string;
  /** What the node warned of besides the rules, such as checks that a caller skipped. */
  readonly warnings: readonly string[];
  readonly report: Report;
}

export async function countRuns(database: Database, scopeId: string): Promise<number> {
  const [[count] = []] = await database.query(
    sql`select count(*)::text from annals.runs where scope_id = ${scopeId}::uuid`,
  );
  return Number(count);
}

/** Newest first. */
export function summarizeLastRuns(
  database: Database,
  scopeId: string,
  runLimit: number,
  problemLimit: number,
): Promise<RunSummary[]> {
  return summarize(database, lastRunIds(scopeId, runLimit), problemLimit);
}

export function summarizeLastRunOfJobs(
  database: Database,
  scopeId: string,
  jobs: readonly string[],
  problemLimit: number,
): Promise<RunSummary[]> {
  const ids = sql`
    select distinct on (job) id from annals.runs
    where scope_id = ${scopeId}::uuid and ${json(jobs)} ? job
    order by job, started_at desc`;
  return summarize(database, ids, problemLimit);
}

/** One for each object of each contract that one of the last `runLimit` runs checked. */
export function readLastContractChecks<Report>(
  database: Database,
  scopeId: string,
  runLimit: number,
  reportSchema: z.ZodType<Report>,
): Promise<LastContractCheck<Report>[]> {
  const checks = sql`
    select distinct on (report->>'contract', report->>'object') jsonb_build_object(
      'at', annals.iso(clock), 'report', report,
      'warnings', jsonb_path_query_array(warnings, '$[*] ? (@.code == "checks_skipped").message')
    )
    from annals.entries, jsonb_path_query(details, '$.contracts[*]') as report
    where run_id in (${lastRunIds(scopeId, runLimit)})
    order by report->>'contract', report->>'object', position desc, report ? 'code' desc`;
  return readJson(database, checks, z.object({ at: z.string(), warnings: z.array(z.string()), report: reportSchema }));
}

function lastRunIds(scopeId: string, limit: number): Sql {
  return sql`select id from annals.runs where scope_id = ${scopeId}::uuid order by started_at desc limit ${limit}`;
}

function summarize(database: Database, ids: Sql, problemLimit: number): Promise<RunSummary[]> {
  const summaries = sql`
    select annals.run_json(run) || jsonb_build_object(
      'nodeCount', totals.nodes, 'opened', totals.opened, 'closed', totals.closed, 'problemCount', totals.problems,
      'problems', array(
        select jsonb_build_object('name', name, 'message', left(coalesce(error_message, error_code, status), 2000))
        from annals.entries
        where run_id = run.id and kind <> 'microbatch' and error_code is not null and status <> 'skipped'
        order by position
        limit ${problemLimit}
      )
    )
    from annals.runs as run, lateral (
      select count(*) as nodes, count(*) filter (where error_code is not null and status <> 'skipped') as problems,
        coalesce(sum(opened) filter (where kind = 'snapshot'), 0) as opened,
        coalesce(sum(closed) filter (where kind = 'snapshot'), 0) as closed
      from annals.entries
      where run_id = run.id and kind not in ('microbatch', 'cut')
    ) as totals
    where run.id in (${ids})
    order by run.started_at desc`;
  return readJson(database, summaries, runSummarySchema);
}
