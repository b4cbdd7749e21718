import { isNumber } from '../../history/column-types.js';
import { isMoment } from '../../history/conversions.js';
import type { TableRecord } from '../../ledger/batches.js';
import { readPeriodTotals, type Version } from '../../ledger/report-versions.js';
import { currentApprovals, isOfPeriod, readTrail } from '../../reports/approvals/trail.js';
import { inCalendarOrder } from '../../reports/read/calendar-order.js';
import type { ReportPeriod } from '../../reports/read/periods.js';
import { listPeriods, type Period } from '../../reports/read/periods.js';
import { readRestatements } from '../../reports/read/restated.js';
import { listVersions } from '../../reports/read/versions.js';
import { periodColumns, type ReportSession } from '../../reports/report-table.js';
import type { Approval } from '../../stores/approvals/approval-event.js';
import { type Excerpt, excerpt } from '../excerpt.js';
import { LIMITS } from '../limits.js';
import { readSeries, type Series } from './series.js';

export interface PeriodSummary {
  readonly period: Period;
  readonly versionCount: number;
  readonly latest: number;
  readonly recordedAt: string;
  readonly approval: Approval | undefined;
  /** `restated`: the latest version holds other rows than the approved one. */
  readonly status: 'approved' | 'restated' | 'awaiting';
}

export interface PeriodDetail extends PeriodSummary, ReportPeriod {
  /** Newest first, as is the trail. */
  readonly versions: Excerpt<Version>;
  readonly trail: Excerpt<Approval>;
  /** Oldest first: the first, the approved and the latest version, and the newest that changed something. */
  readonly charted: readonly Version[];
  readonly series: Series;
}

export interface Report {
  /** Newest first. Those with recent versions or approvals have their detail. */
  readonly periods: readonly (PeriodSummary | PeriodDetail)[];
}

export function hasDetail(period: PeriodSummary): period is PeriodDetail {
  return 'series' in period;
}

export async function readReport(session: ReportSession, report: TableRecord): Promise<Report> {
  const trail = await readTrail(session, report.name);
  const summaries = await summarize(session, report, trail);
  const activity = ({ recordedAt, approval }: PeriodSummary): string =>
    approval && approval.at > recordedAt ? approval.at : recordedAt;
  const active = summaries.toSorted((one, other) => activity(other).localeCompare(activity(one)));
  const detailed = new Set(active.slice(0, LIMITS.periodPages));

  const periods: (PeriodSummary | PeriodDetail)[] = [];
  for (const summary of summaries) {
    const reportPeriod = { session, report, period: summary.period };
    periods.push(detailed.has(summary) ? await readDetail(reportPeriod, summary, trail) : summary);
  }
  return { periods };
}

async function summarize(
  session: ReportSession,
  report: TableRecord,
  trail: readonly Approval[],
): Promise<PeriodSummary[]> {
  const totalsById = new Map(
    (await readPeriodTotals(session.database, report.id)).map((totals) => [totals.id, totals]),
  );
  const approvals = new Map(currentApprovals(trail).map((event) => [JSON.stringify(event.period), event]));
  const restated = await readRestatements(session.database, report);

  const periods = await listPeriods(session, report);
  const months = inCalendarOrder(periods);
  const summaries = (months ?? periods).toReversed().flatMap((period) => {
    const totals = totalsById.get(period.id);
    if (!totals) return [];
    const approval = totals.approved ? approvals.get(JSON.stringify(period.values)) : undefined;
    const status: PeriodSummary['status'] =
      approval === undefined ? 'awaiting' : restated.has(period.id) ? 'restated' : 'approved';
    return { ...totals, period, approval, status };
  });
  // Periods named by other text are ordered by their first version.
  const isOrdered = months || periodColumns(report.last).some(({ type }) => isNumber(type) || isMoment(type));
  return isOrdered ? summaries : summaries.sort((one, other) => other.firstAt.localeCompare(one.firstAt));
}

async function readDetail(
  reportPeriod: ReportPeriod,
  summary: PeriodSummary,
  trail: readonly Approval[],
): Promise<PeriodDetail> {
  const versions = await listVersions(reportPeriod.session, reportPeriod.report, reportPeriod.period);
  const alwaysCharted = versions.filter(
    ({ approved }, index) => approved || index === 0 || index === versions.length - 1,
  );
  const changes = versions.filter(({ digest }, index) => digest !== versions[index - 1]?.digest);
  const chosen = new Set([...new Set([...alwaysCharted, ...changes.reverse()])].slice(0, LIMITS.chartedVersions));
  const charted = versions.filter((version) => chosen.has(version));
  return {
    ...summary,
    ...reportPeriod,
    versions: excerpt(versions.toReversed(), LIMITS.listedVersions),
    trail: excerpt(trail.filter((event) => isOfPeriod(event, summary.period.values)).reverse(), LIMITS.approvalEvents),
    charted,
    series: await readSeries(reportPeriod, charted),
  };
}
