/** Where each period of a report stands. It reads the ledger, and none of the report's rows. */
import pMap from 'p-map';
import { z } from 'zod';
import { type Cell, ConnectionError } from '../../../database/database.js';
import { AnnalsError } from '../../../errors.js';
import { isRetired } from '../../../history/retired.js';
import type { TableRecord } from '../../../ledger/batches.js';
import { listReports, type PeriodTotals, readPeriodTotals } from '../../../ledger/report-versions.js';
import { readApprovalStates, type VersionState } from '../../../reports/approvals/states.js';
import { newestFirst } from '../../../reports/read/period-order.js';
import { type Restatement, readRestatements } from '../../../reports/read/restated.js';
import { configOf, type ReportSession } from '../../../reports/report-table.js';
import type { Approval } from '../../../stores/approvals/approval-event.js';

/**
 * The most urgent first. `rejected`: restated, and the approved version stands since the latest was rejected.
 * `immaterial`: restated by less than the report's `materiality`.
 */
export const STATUSES = ['restated', 'waiting', 'rejected', 'immaterial', 'approved'] as const;

export type Status = (typeof STATUSES)[number];

export interface Standing extends PeriodTotals {
  readonly report: TableRecord;
  readonly values: readonly Cell[];
  readonly status: Status;
  readonly approval: Approval | undefined;
  /** Who has signed or rejected the latest version. */
  readonly latestState: VersionState;
  readonly restatement: Restatement | undefined;
}

export interface ReportStandings {
  readonly report: TableRecord;
  /** Newest first. */
  readonly periods: readonly Standing[];
  /** Why it could not be read. */
  readonly problem?: string;
}

/** Through the Data API, most of a report's time is spent waiting for replies. */
const REPORTS_AT_ONCE = 4;

const valuesSchema = z.array(z.string().nullable());

/** Newest first. */
export async function readStandings(session: ReportSession, report: TableRecord): Promise<Standing[]> {
  const allTotals = await readPeriodTotals(session.database, report.id);
  const states = await readApprovalStates(session, report);
  const periods = allTotals.map((totals) => {
    const values = valuesSchema.parse(JSON.parse(totals.id));
    return { ...totals, values, approval: totals.approved ? states.approvalOf(values) : undefined };
  });
  const mayBeRestated = periods.some(({ approval, latest }) => approval && approval.version !== latest);
  const restatements = mayBeRestated ? await readRestatements(session.database, report) : undefined;
  const standings = periods.map((period) => {
    const restatement = restatements?.get(period.id);
    const latestState = states.of({ period: period.values, version: period.latest, digest: period.digest });
    const status = statusOf(period.approval !== undefined, restatement, latestState);
    return { ...period, report, restatement, latestState, status };
  });
  return newestFirst(standings, configOf(report.last).period);
}

/** A report that the project no longer declares is included until it is retired. One that cannot be read stops no other. */
export async function readAllStandings(session: ReportSession): Promise<ReportStandings[]> {
  const reports = (await listReports(session.database, session.scope.id)).filter((report) => !isRetired(report));
  const read = async (report: TableRecord): Promise<ReportStandings> => {
    try {
      return { report, periods: await readStandings(session, report) };
    } catch (error) {
      if (!(error instanceof AnnalsError) || error instanceof ConnectionError) throw error;
      return { report, periods: [], problem: `The report ${report.name} could not be read: ${error.message}` };
    }
  };
  return pMap(reports, read, { concurrency: REPORTS_AT_ONCE });
}

export function withStatus(periods: readonly Standing[], wanted: Status): Standing[] {
  return periods.filter(({ status }) => status === wanted);
}

export function statusOf(hasApproval: boolean, restatement: Restatement | undefined, latest: VersionState): Status {
  if (!hasApproval) return 'waiting';
  if (!restatement) return 'approved';
  if (latest.status === 'rejected') return 'rejected';
  return restatement.material ? 'restated' : 'immaterial';
}
