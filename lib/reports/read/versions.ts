import { qualified, type Sql, sql } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import type { TableRecord } from '../../ledger/batches.js';
import { readVersionNumbersAt, readVersions, type Version } from '../../ledger/report-versions.js';
import type { ReportSession } from '../report-table.js';
import { type Period, periodName } from './periods.js';
import { normalizeText, timesMeantBy, timeTexts } from './written-times.js';

const VERSIONS_SHOWN = 20;

/** Oldest first within a period. */
export function listVersions(session: ReportSession, report: TableRecord, period?: Period): Promise<Version[]> {
  return readVersions(session.database, report.id, session.project.manifest.timezone, period?.id);
}

/** True of `latest` and `approved`, which name another version as time goes on. */
export function isRelativeVersion(written: string): boolean {
  return ['latest', 'approved'].includes(normalizeText(written));
}

/** The version that a number, a label, a time, `latest` or `approved` names. One that fits two versions is an error. */
export async function findVersion(
  session: ReportSession,
  report: TableRecord,
  period: Period,
  written: string,
  known?: readonly Version[],
): Promise<Version> {
  const versions = known ?? (await listVersions(session, report, period));
  const normalized = normalizeText(written).replace(/[–—]/, '-');
  const subject = `${report.name} for ${periodName(period.values, session.project.manifest.timezone)}`;
  if (isRelativeVersion(written)) {
    const found = normalized === 'latest' ? versions.at(-1) : versions.find(({ approved }) => approved);
    if (found) return found;
    throw new UsageError(
      'not_approved',
      `No version of ${subject} is approved. It has:\n${describeVersions(versions)}`,
    );
  }
  const number = /^v?(\d{1,9})(?:[.,]0+)?$/.exec(normalized)?.[1];
  const numbers = number ? [Number(number)] : await versionsAt(session, report, period, timesMeantBy(normalized));
  const matches = versions.filter(
    ({ version, label }) => numbers.includes(version) || normalizeText(label) === normalized,
  );

  const [match, another] = matches;
  if (match && !another) return match;
  if (match) {
    const problem = `"${written}" fits ${matches.length} versions of ${subject}. Name one by its number:`;
    throw new UsageError('ambiguous_version', `${problem}\n${describeVersions(matches)}`);
  }
  const problem = `"${written}" is not the number, time or label of a version of ${subject}, nor latest or approved. It has:`;
  throw new UsageError('unknown_version', `${problem}\n${describeVersions(versions)}`);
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
  return readVersionNumbersAt(database, report, period.id, times, (time) => timeTexts(time, project.manifest.timezone));
}

function describeVersions(versions: readonly Version[]): string {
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
