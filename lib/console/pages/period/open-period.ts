/** What all pages of a period start from: its versions, where they stand, and which of them the address names. */

import { z } from 'zod';
import type { ReadOptions } from '../../../database/database.js';
import { UsageError } from '../../../errors.js';
import { periodOfSegment, periodPath } from '../../../history/console-paths.js';
import type { Version } from '../../../ledger/report-versions.js';
import { type ApprovalStates, readApprovalStates } from '../../../reports/approvals/states.js';
import { findReportPeriod, type ReportPeriod } from '../../../reports/read/periods.js';
import { type Restatement, readRestatements } from '../../../reports/read/restated.js';
import { listVersions } from '../../../reports/read/versions.js';
import { timezoneOf } from '../../../reports/report-table.js';
import type { QueryValues } from '../../frame/address.js';
import { periodTitle } from '../../frame/format.js';
import { type PageRequest, pageOptions } from '../../frame/page.js';

export const PERIOD_ROUTE = '/reports/:report/periods/:period';

export type PeriodRequest<Query = unknown> = PageRequest<typeof PERIOD_ROUTE, Query>;

export const versionNumber = z.coerce.number().int().min(1).optional();
export const pairQuery = z.object({ from: versionNumber, to: versionNumber });

export interface OpenPeriod extends ReportPeriod {
  readonly path: string;
  /** Oldest first. */
  readonly versions: readonly Version[];
  readonly latest: Version;
  readonly approved: Version | undefined;
  readonly restatement: Restatement | undefined;
  readonly states: ApprovalStates;
  /** For the queries of its rows. */
  readonly options: ReadOptions;
}

export async function openPeriod({ session, params, timezone }: PeriodRequest): Promise<OpenPeriod> {
  const found = await findReportPeriod(session, params.report, periodOfSegment(params.period) ?? params.period);
  const { report, period } = found;
  const versions = await listVersions(session, report, period);
  const latest = versions.at(-1);
  if (!latest) throw new RangeError(`${report.name} has a period without versions`);
  const approved = versions.find((version) => version.approved);
  const restatements =
    approved && approved !== latest ? await readRestatements(session.database, report, period.id) : undefined;
  return {
    ...found,
    path: periodPath(report.name, period.values),
    versions,
    latest,
    approved,
    restatement: restatements?.get(period.id),
    states: await readApprovalStates(session, report),
    options: pageOptions(timezone),
  };
}

/** The latest, if no number is given. */
export function versionOf({ versions, latest, report, period }: OpenPeriod, number: number | undefined): Version {
  const found = number === undefined ? latest : versions.find(({ version }) => version === number);
  if (found) return found;
  const subject = `${periodTitle(period.values, timezoneOf(report))} of ${report.name}`;
  throw new UsageError('unknown_version', `${subject} has no version ${number}. Its latest is ${latest.version}.`);
}

/**
 * By default it starts at the earlier version that was approved last, so that an approved restatement still shows what
 * was signed. Without one, it starts at the last version that had other rows.
 */
export function pairOf(open: OpenPeriod, query: z.infer<typeof pairQuery>): { from: Version | undefined; to: Version } {
  const to = versionOf(open, query.to);
  if (query.from !== undefined) return { from: versionOf(open, query.from), to };
  const earlier = open.versions.slice(0, open.versions.indexOf(to));
  const approvedBefore = open.states
    .trailOf(open.period.values)
    .findLast(({ action, version }) => action === 'approve' && version < to.version);
  const other = earlier.findLast(({ digest }) => digest !== to.digest);
  return { from: earlier.find(({ version }) => version === approvedBefore?.version) ?? other ?? earlier.at(-1), to };
}

/** For a page that has nothing to show of a single version. */
export function requirePair(open: OpenPeriod, query: z.infer<typeof pairQuery>): readonly [Version, Version] {
  const { from, to } = pairOf(open, query);
  if (!from) throw new UsageError('nothing_to_explain', `There is no version before version ${to.version}.`);
  return [from, to];
}

/** The query that shows these versions. It is empty for those shown by default, so that a site has that page once. */
export function queryOfPair(open: OpenPeriod, from: Version | undefined, to: Version): QueryValues {
  return {
    from: from === pairOf(open, { to: to.version }).from ? undefined : from?.version,
    to: to === open.latest ? undefined : to.version,
  };
}
