import type { Cell } from '../../database/database.js';
import { UsageError } from '../../errors.js';
import type { Version } from '../../ledger/report-versions.js';
import { findReportPeriod, type PeriodName, periodName } from '../read/periods.js';
import { loadProvenance } from '../read/provenance.js';
import { findVersion, listVersions } from '../read/versions.js';
import type { ReportSession } from '../report-table.js';
import { compareFigures, type Figures } from './figures.js';
import { type LogicChange, logicChanges, type SourceChanges, sourceChanges } from './input-changes.js';
import type { Obstacle } from './obstacles.js';
import { planVerifiedRerun } from './replay.js';
import { planRerun } from './rerun.js';

export interface ExplainRequest {
  readonly report: string;
  /** Absent for a whole-table report. */
  readonly period?: PeriodName | undefined;
  /** A version's number, time or label. Default: the approved version if it is earlier, else the one before `to`. */
  readonly from?: string | undefined;
  /** Default: the latest version. */
  readonly to?: string | undefined;
}

export interface Explanation extends Figures {
  readonly report: string;
  readonly period: readonly Cell[];
  readonly from: Version;
  readonly to: Version;
  /** Why the changes are not split into data and logic. Empty when they are. */
  readonly obstacles: readonly Obstacle[];
  readonly sources: readonly SourceChanges[];
  readonly logic: readonly LogicChange[];
}

/** Why a period's figures moved between two versions. The data part is what the old logic makes of the new data. */
export async function explain(session: ReportSession, request: ExplainRequest): Promise<Explanation> {
  const reportPeriod = await findReportPeriod(session, request.report, request.period);
  const { report, period } = reportPeriod;
  const versions = await listVersions(session, report, period);
  const versionNamed = (written: string): Promise<Version> => findVersion(session, report, period, written, versions);

  const last = request.to === undefined ? versions.at(-1) : await versionNamed(request.to);
  const earlier = versions.slice(0, last && versions.indexOf(last));
  const first =
    request.from === undefined
      ? (earlier.find(({ approved }) => approved) ?? earlier.at(-1))
      : await versionNamed(request.from);
  if (!first || !last) {
    throw new UsageError(
      'nothing_to_explain',
      `${report.name} for ${periodName(period.values)} has no version before version ${last?.version}.`,
    );
  }

  const from = await loadProvenance(session, report, first);
  const to = await loadProvenance(session, report, last);
  // New logic that reads something live would have that input's changes counted as its own.
  const ofNewLogic = await planRerun(session, report, to, to);
  const oldLogicOnNewData =
    'obstacles' in ofNewLogic ? ofNewLogic : await planVerifiedRerun(reportPeriod, from, to, ofNewLogic);
  return {
    report: report.name,
    period: period.values,
    from: first,
    to: last,
    ...(await compareFigures(reportPeriod, from, to, 'obstacles' in oldLogicOnNewData ? undefined : oldLogicOnNewData)),
    obstacles: 'obstacles' in oldLogicOnNewData ? oldLogicOnNewData.obstacles : [],
    sources: await sourceChanges(reportPeriod, from, to),
    logic: await logicChanges(reportPeriod, from, to),
  };
}

/** Leaves out SQL that only rendered differently, as with the run's time, unless no edit explains a change of logic. */
export function relevantLogicChanges({ changes, added, removed, logic }: Explanation): readonly LogicChange[] {
  const edits = logic.filter(({ change }) => change !== 'rendered');
  const hasLogicCause = [...changes, ...added, ...removed].some(({ cause }) => cause === 'logic' || cause === 'both');
  return edits.length === 0 && hasLogicCause ? logic : edits;
}
