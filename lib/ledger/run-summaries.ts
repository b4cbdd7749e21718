/** Queries over many runs and their entries, for the console. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { CUT, IS_OF_NODE } from './entries.js';
import { readJson } from './json-queries.js';
import { runSchema } from './runs.js';

const MESSAGE_START = 240;
const LATER_RUNS_SEARCHED = 500;

/** A run that has not ended after this long was most likely killed. */
const IS_STALLED = sql`status = 'running' and started_at < now() - interval '6 hours'`;
const IS_FAILED = sql`(status = 'error' or (${IS_STALLED}))`;
const HAS_PROBLEM = sql`error_code is not null and status <> 'skipped'`;

export const runSummarySchema = runSchema.extend({
  nodeCount: z.number(),
  problemCount: z.number(),
  /** The first node that failed, with the start of its message. */
  problem: z.object({ name: z.string(), message: z.string() }).nullable(),
  /** Of a run that did not succeed: whether one of the next runs did the same, and succeeded. */
  passedLater: z.boolean(),
});

export type RunSummary = z.infer<typeof runSummarySchema>;

const runCountsSchema = z.object({ all: z.number(), failed: z.number(), recentlyFailed: z.number() });

export type RunCounts = z.infer<typeof runCountsSchema>;

export interface LastContractCheck<Report> {
  readonly at: string;
  readonly run: string;
  /** What the node warned of besides the rules, such as checks that a caller skipped. */
  readonly warnings: readonly string[];
  readonly report: Report;
}

/** A query of the rows of `annals.runs`. */
export function runsQuery(scopeId: string, only: 'failed' | 'all'): Sql {
  return sql`select * from annals.runs where scope_id = ${scopeId}::uuid and ${only === 'failed' ? IS_FAILED : true}`;
}

/** The JSON of a {@link RunSummary}. */
export function runSummaryOf(id: Sql): Sql {
  return sql`(
    select annals.run_json(run) || jsonb_build_object(
      'nodeCount', totals.nodes, 'problemCount', totals.problems, 'passedLater', ${passedLater(sql`run`)},
      'problem', (
        select jsonb_build_object('name', name, 'message', left(message, ${MESSAGE_START})
          || case when length(message) > ${MESSAGE_START} then '…' else '' end)
        from annals.entries, coalesce(error_message, error_code) as message
        where totals.problems > 0 and run_id = run.id and ${IS_OF_NODE} and ${HAS_PROBLEM}
        order by position
        limit 1
      )
    )
    from annals.runs as run, lateral (
      select count(*) as nodes, count(*) filter (where ${HAS_PROBLEM}) as problems
      from annals.entries
      where run_id = run.id and ${IS_OF_NODE}
    ) as totals
    where run.id = ${id}
  )`;
}

export async function countRuns(database: Database, scopeId: string, recentDays: number): Promise<RunCounts> {
  const counts = sql`
    select jsonb_build_object(
      'all', count(*), 'failed', count(*) filter (where ${IS_FAILED}),
      'recentlyFailed', count(*) filter (where ${IS_FAILED} and ${isRecent(scopeId, recentDays)})
    )
    from annals.runs where scope_id = ${scopeId}::uuid`;
  return runCountsSchema.parse((await readJson(database, counts, z.unknown()))[0]);
}

/** Newest first. */
export function summarizeRecentFailures(
  database: Database,
  scopeId: string,
  recentDays: number,
  limit: number,
): Promise<RunSummary[]> {
  const failures = sql`${runsQuery(scopeId, 'failed')} and ${isRecent(scopeId, recentDays)}`;
  return summarize(database, sql`${failures} order by started_at desc limit ${limit}`);
}

export function summarizeLastRunOfJobs(
  database: Database,
  scopeId: string,
  jobs: readonly string[],
): Promise<RunSummary[]> {
  const runs = sql`
    select last.* from jsonb_array_elements_text(${json(jobs)}) as jobs(name),
      lateral (${runsQuery(scopeId, 'all')} and job = jobs.name order by started_at desc limit 1) as last`;
  return summarize(database, runs);
}

/** A query of a run's entries. `rank` puts what failed first, and then what warned. */
export function entriesQuery(runId: string): Sql {
  return sql`
    select entry, name, kind, position, ms, opened, closed, error_message, warnings,
      case when ${HAS_PROBLEM} then 0 when status = 'warn' or warnings <> '[]' then 1 else 2 end as rank
    from annals.entries as entry
    where run_id = ${runId}::uuid and kind <> ${CUT}`;
}

/** One for each object of each contract that was ever checked. It steps through an index from node to node. */
export function readLastContractChecks<Report>(
  database: Database,
  scopeId: string,
  reportSchema: z.ZodType<Report>,
): Promise<LastContractCheck<Report>[]> {
  const lastCheck = (condition: Sql): Sql => sql`(
    select node, position, run_id, clock, details, warnings from annals.entries
    where scope_id = ${scopeId}::uuid and details->'contracts'->0 is not null and ${condition}
    order by node desc, position desc
    limit 1
  )`;
  const checks = sql`
    with recursive last_of_node as (
      ${lastCheck(sql`true`)}
      union all
      select next.* from last_of_node as previous, lateral ${lastCheck(sql`node < previous.node`)} as next
    )
    select distinct on (report->>'contract', report->>'object') jsonb_build_object(
      'at', annals.iso(clock), 'run', run_id, 'report', report,
      'warnings', jsonb_path_query_array(warnings, '$[*] ? (@.code == "checks_skipped").message')
    )
    from last_of_node, jsonb_array_elements(details->'contracts') as report
    order by report->>'contract', report->>'object', position desc, report ? 'code' desc`;
  const schema = z.object({ at: z.string(), run: z.string(), warnings: z.array(z.string()), report: reportSchema });
  return readJson(database, checks, schema);
}

/** Counted back from the last run, so that a project whose runs have stopped keeps showing how they ended. */
function isRecent(scopeId: string, days: number): Sql {
  return sql`started_at > (select max(started_at) from annals.runs where scope_id = ${scopeId}::uuid) - ${days} * interval '1 day'`;
}

function passedLater(run: Sql): Sql {
  return sql`${run}.status <> 'success' and exists (
    select from (
      select command, job, request, status from annals.runs
      where scope_id = ${run}.scope_id and started_at > ${run}.started_at
      order by started_at
      limit ${LATER_RUNS_SEARCHED}
    ) as later
    where later.status = 'success' and later.command = ${run}.command and later.job is not distinct from ${run}.job
      and (later.request->'select', later.request->'exclude')
        is not distinct from (${run}.request->'select', ${run}.request->'exclude')
  )`;
}

function summarize(database: Database, runs: Sql): Promise<RunSummary[]> {
  const summaries = sql`select ${runSummaryOf(sql`chosen.id`)} from (${runs}) as chosen order by started_at desc`;
  return readJson(database, summaries, runSummarySchema);
}
