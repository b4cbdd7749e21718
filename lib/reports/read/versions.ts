import { z } from 'zod';
import { join, json, qualified, raw, type Sql, sql } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import type { TableRecord } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import type { ReportSession } from '../report-table.js';
import { type Period, periodName } from './periods.js';
import { fold, secondsOf, timesMeantBy } from './written-times.js';

const VERSIONS_SHOWN = 20;

const versionSchema = z.object({
  period: z.array(z.string().nullable()),
  version: z.number(),
  recordedAt: z.string(),
  /** The same on the clocks of the project's time zone, to the second. */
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
});

export type Version = z.infer<typeof versionSchema>;

/** Oldest first within a period. */
export function listVersions(session: ReportSession, report: TableRecord, period?: Period): Promise<Version[]> {
  const versions = sql`
    select jsonb_build_object(
      'period', period::jsonb, 'version', version, 'recordedAt', annals.iso(recorded_at),
      'localTime', to_char(recorded_at at time zone ${session.project.manifest.timezone}, 'YYYY-MM-DD HH24:MI:SS'),
      'label', label, 'cause', cause, 'logic', logic_number, 'rows', row_count, 'digest', digest, 'batch', batch,
      'approved', (period, version) in (
        select period, version from annals.approved_versions where table_id = ${report.id}::uuid
      )
    )
    from annals.report_versions
    left join annals.report_lineages using (table_id, batch)
    where table_id = ${report.id}::uuid and ${period ? sql`period = ${period.id}` : sql`true`}
    order by period, recorded_at, version`;
  return readJson(session.database, versions, versionSchema);
}

/** The version that a number, a label or a time names. One that fits two versions is an error. */
export async function findVersion(
  session: ReportSession,
  report: TableRecord,
  period: Period,
  written: string,
  known?: readonly Version[],
): Promise<Version> {
  const versions = known ?? (await listVersions(session, report, period));
  const folded = fold(written).replace(/[–—]/, '-');
  const number = /^v?(\d{1,9})(?:[.,]0+)?$/.exec(folded)?.[1];
  const numbers = number ? [Number(number)] : await versionsAt(session, report, period, timesMeantBy(folded));
  const matches = versions.filter(({ version, label }) => numbers.includes(version) || fold(label) === folded);

  const [match, another] = matches;
  if (match && !another) return match;
  const subject = `${report.name} for ${periodName(period.values)}`;
  if (match) {
    const problem = `"${written}" fits ${matches.length} versions of ${subject}. Name one by its number:`;
    throw new UsageError('ambiguous_version', `${problem}\n${listed(matches)}`);
  }
  const problem = `"${written}" is not the number, time or label of a version of ${subject}. It has:`;
  throw new UsageError('unknown_version', `${problem}\n${listed(versions)}`);
}

/** A query of one version's stored rows, in the columns of today. */
export function rowsOf(report: TableRecord, period: Period, { version }: Version): Sql {
  return sql`select * from ${qualified(report.relation)} where annals_period = ${period.id} and annals_version = ${version}`;
}

/** The versions that a run recorded at one of these times, or found still true. */
async function versionsAt(
  { database, project }: ReportSession,
  report: TableRecord,
  period: Period,
  times: readonly string[],
): Promise<number[]> {
  if (times.length === 0) return [];
  const rows = await database.query(sql`
    with versions as (
      select * from annals.report_versions where table_id = ${report.id}::uuid and period = ${period.id}
    ),
    sightings(moment, version) as (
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
    from sightings, unnest(array[${join(secondsOf(raw('moment'), project.manifest.timezone))}]) as spelt
    where spelt in (select jsonb_array_elements_text(${json(times)}))`);
  return rows.map(([version]) => Number(version));
}

function listed(versions: readonly Version[]): string {
  const lines = versions
    .slice(-VERSIONS_SHOWN)
    .map(({ version, localTime, label }) => `  version ${version}, recorded ${localTime}, label "${label}"`);
  const earlier = versions.length - lines.length;
  return [...(earlier > 0 ? [`  ${earlier} earlier ones, and`] : []), ...lines].join('\n');
}

/** Why a version was recorded, in words. */
export function causeOf({ cause, logic, version }: Version): string {
  if (logic === null) return 'imported';
  return cause === 'both' ? 'data and logic' : (cause ?? (version === 1 ? 'first' : 'unchanged'));
}
