import type { Cell } from '../../database/database.js';
import { UsageError } from '../../errors.js';
import type { Version } from '../../ledger/report-versions.js';
import { findPeriod, type PeriodName, periodName } from '../read/periods.js';
import { loadProvenance } from '../read/provenance.js';
import { findVersion, listVersions } from '../read/versions.js';
import { findReport, type ReportSession } from '../report-table.js';
import { compareFigures, type Figures } from './figures.js';
import { type LogicChange, logicChanges, type SourceChanges, sourceChanges } from './input-changes.js';
import type { Obstacle } from './obstacles.js';
import { provenRerun } from './replay.js';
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
  const report = await findReport(session, request.report);
  const period = await findPeriod(session, report, request.period ?? '');
  const subject = { session, report, period };
  const versions = await listVersions(session, report, period);
  const named = (written: string): Promise<Version> => findVersion(session, report, period, written, versions);

  const last = request.to === undefined ? versions.at(-1) : await named(request.to);
  const earlier = versions.slice(0, last && versions.indexOf(last));
  const first =
    request.from === undefined
      ? (earlier.find(({ approved }) => approved) ?? earlier.at(-1))
      : await named(request.from);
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
  const between = 'obstacles' in ofNewLogic ? ofNewLogic : await provenRerun(subject, from, to);
  return {
    report: report.name,
    period: period.values,
    from: first,
    to: last,
    ...(await compareFigures(subject, from, to, 'obstacles' in between ? undefined : between)),
    obstacles: 'obstacles' in between ? between.obstacles : [],
    sources: await sourceChanges(subject, from, to),
    logic: await logicChanges(subject, from, to),
  };
}

/** SQL that only rendered otherwise, as with the time of the run, is noise unless it is all there is to blame. */
export function tellingLogic({ changes, added, removed, logic }: Explanation): readonly LogicChange[] {
  const edits = logic.filter(({ change }) => change !== 'rendered');
  const isBlamed = [...changes, ...added, ...removed].some(({ cause }) => cause === 'logic' || cause === 'both');
  return edits.length === 0 && isBlamed ? logic : edits;
}
