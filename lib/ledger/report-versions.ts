/** Reads the reports, their versions, and which are approved. A period is named by its id, a JSON array of text. */

import { z } from 'zod';
import type { Cell, Database } from '../database/database.js';
import { join, json, raw, type Sql, sql } from '../database/sql.js';
import { type TableRecord, tableRecordSchema } from './batches.js';
import { startOfBatchRun } from './clocks.js';
import { queryJson, readJson } from './json-queries.js';

const versionSchema = z.object({
  period: z.array(z.string().nullable()),
  version: z.number(),
  recordedAt: z.string(),
  /** The same in the project's time zone, to the second. */
  localTime: z.string(),
  label: z.string(),
  cause: z.enum(['data', 'logic', 'both']).nullable(),
  /** The logic number. Null for an imported version. */
  logic: z.number().nullable(),
  rows: z.number(),
  digest: z.string(),
  /** The batch of the report's table that wrote it. */
  batch: z.number(),
  approved: z.boolean(),
  /** Only if its run could not track an input: why. */
  untracked: z.array(z.string()).optional(),
});

const periodTotalsSchema = z.object({
  id: z.string(),
  versionCount: z.number(),
  firstAt: z.string(),
  /** The number of the latest version. `rows`, `recordedAt` and `digest` are of that one. */
  latest: z.number(),
  rows: z.number(),
  recordedAt: z.string(),
  digest: z.string(),
  /** Whether any version is approved. */
  approved: z.boolean(),
});

export type Version = z.infer<typeof versionSchema>;
export type PeriodTotals = z.infer<typeof periodTotalsSchema>;

export function listReports(database: Database, scopeId: string): Promise<TableRecord[]> {
  const tables = sql`
    select coalesce(jsonb_agg(annals.table_json(history) order by name), '[]')
    from annals.tables as history
    where scope_id = ${scopeId}::uuid and kind = 'report'`;
  return queryJson(database, tables, z.array(tableRecordSchema));
}

/** Of one period or of all, and oldest first within a period. */
export function readVersions(
  database: Database,
  tableId: string,
  timezone: string,
  periodId?: string,
): Promise<Version[]> {
  const versions = sql`
    select jsonb_build_object(
      'period', period::jsonb, 'version', version, 'recordedAt', annals.iso(recorded_at),
      'localTime', to_char(recorded_at at time zone ${timezone}, 'YYYY-MM-DD HH24:MI:SS'),
      'label', label, 'cause', cause, 'logic', logic_number, 'rows', row_count, 'digest', digest, 'batch', batch,
      'approved', ${isApproved(tableId)}
    ) || jsonb_strip_nulls(jsonb_build_object(
      'untracked', nullif(jsonb_path_query_array(lineage, '$.steps[*].untracked'), '[]')
    ))
    from annals.report_versions
    left join annals.report_lineages using (table_id, batch)
    where table_id = ${tableId}::uuid and ${periodId === undefined ? sql`true` : sql`period = ${periodId}`}
    order by period, ${orderingTime(tableId)}, version`;
  return readJson(database, versions, versionSchema);
}

export function readPeriodTotals(database: Database, tableId: string): Promise<PeriodTotals[]> {
  const totals = sql`
    select jsonb_build_object(
      'id', period, 'versionCount', totals.versions, 'firstAt', annals.iso(totals.first_at),
      'latest', version, 'rows', latest.row_count, 'recordedAt', annals.iso(recorded_at), 'digest', digest,
      'approved', period in (select period from annals.approved_versions where table_id = ${tableId}::uuid)
    )
    from (
      select period, count(*) as versions, min(recorded_at) as first_at,
        (array_agg(version order by least(recorded_at, started_at) desc, version desc))[1] as version
      from annals.report_versions
      left join (
        select number as batch, started_at from annals.batches join annals.runs on runs.id = batches.run_id
        where table_id = ${tableId}::uuid
      ) as starts using (batch)
      where table_id = ${tableId}::uuid
      group by period
    ) as totals
    join annals.report_versions as latest using (period, version)
    where table_id = ${tableId}::uuid`;
  return readJson(database, totals, periodTotalsSchema);
}

/** The versions that a run recorded, or found unchanged, at one of `times`. `textsOf` gives a time's possible texts. */
export async function readVersionNumbersAt(
  database: Database,
  report: TableRecord,
  periodId: string,
  times: readonly string[],
  textsOf: (time: Sql) => Sql[],
): Promise<number[]> {
  const rows = await database.query(sql`
    with versions as (
      select * from annals.report_versions where table_id = ${report.id}::uuid and period = ${periodId}
    ),
    run_times(moment, version) as (
      select recorded_at, version from versions
      union all
      select jsonb_array_elements_text(confirmed_at)::timestamptz, version from versions
      union all
      select clock, null from annals.entries
      where scope_id = ${report.scopeId}::uuid and node = ${report.node} and status = 'success'
    )
    select distinct coalesce(version, (
      select version from versions where recorded_at <= moment order by recorded_at desc, version desc limit 1
    ), 0)::text
    from run_times, unnest(array[${join(textsOf(raw('moment')))}]) as time_text
    where time_text in (select jsonb_array_elements_text(${json(times)}))`);
  return rows.map(([version]) => Number(version));
}

/** A query of `period`, `version`, `batch`, `recorded_at`, `label`, `cause` and `row_count`. */
export function versionsQuery(tableId: string): Sql {
  return sql`
    select period, version, batch, recorded_at, label, cause, row_count
    from annals.report_versions
    where table_id = ${tableId}::uuid`;
}

/** A query of each period's approved version, with its approval. */
export function approvedVersionsQuery(tableId: string): Sql {
  return sql`select * from annals.approved_versions where table_id = ${tableId}::uuid`;
}

/** True of a row whose `period` and `version` are approved. */
export function isApproved(tableId: string): Sql {
  return sql`(period, version) in (select period, version from annals.approved_versions where table_id = ${tableId}::uuid)`;
}

/** A query of each period's newest version. `highest` is another number where older versions were imported later. */
export function latestVersionsQuery(tableId: string): Sql {
  return sql`
    select distinct on (period) period, version, batch, row_count, max(version) over (partition by period) as highest
    from annals.report_versions
    where table_id = ${tableId}::uuid
    order by period, ${orderingTime(tableId)} desc, version desc`;
}

/** True of a view that reads the versions itself, as a report's do and those that users build on them do not. */
export function readsVersions(view: Sql): Sql {
  return sql`exists (
    select from pg_rewrite
    join pg_depend on (classid, objid) = ('pg_rewrite'::regclass, pg_rewrite.oid)
    where ev_class = ${view} and refclassid = 'pg_class'::regclass
      and refobjid in ('annals.report_versions'::regclass, 'annals.approved_versions'::regclass)
  )`;
}

/** A query of each `period`, with the `recorded_at` of its first version that was not imported. */
export function firstRecordedQuery(tableId: string): Sql {
  return sql`
    select period, min(recorded_at) as recorded_at
    from annals.report_versions join annals.report_lineages using (table_id, batch)
    where table_id = ${tableId}::uuid
    group by period`;
}

/** When a version was recorded, as a subquery. */
export function timeOfVersion(scopeId: string, report: string, period: readonly Cell[], version: number): Sql {
  return sql`(
    select least(recorded_at, runs.started_at)
    from annals.tables as history
    join annals.report_versions as versions on versions.table_id = history.id
    join annals.batches on (batches.table_id, batches.number) = (history.id, versions.batch)
    join annals.runs on runs.id = batches.run_id
    where (history.scope_id, history.name, history.kind) = (${scopeId}::uuid, ${report}, 'report')
      and (versions.period, versions.version) = ((${json(period)})::text, ${version})
  )`;
}

function orderingTime(tableId: string): Sql {
  return sql`least(recorded_at, ${startOfBatchRun(tableId, raw('report_versions.batch'))})`;
}

/** The name of the `period` of a row of `annals.report_versions`, in the zone of its batch. */
export function periodNameOf(alias: string): Sql {
  const row = raw(alias);
  return sql`annals.local_period_name(${row}.period, (
    select config->>'timezone' from annals.batches where (table_id, number) = (${row}.table_id, ${row}.batch)
  ))`;
}
