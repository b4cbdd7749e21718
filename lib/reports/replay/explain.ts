import { type Cell, isDataException } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { UsageError } from '../../errors.js';
import type { Version } from '../../ledger/report-versions.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import type { SearchControls } from '../causes/budget.js';
import { type Causes, findCauses, NO_CAUSES } from '../causes/causes.js';
import { hasOtherData } from '../causes/changed-inputs.js';
import { findReportPeriod, type PeriodName, periodName, type ReportPeriod } from '../read/periods.js';
import { loadReplayable, type Provenance } from '../read/provenance.js';
import { findVersion, listVersions } from '../read/versions.js';
import type { ReportSession } from '../report-table.js';
import { compareFigures, comparisonOf, type Figures } from './figures.js';
import { type LogicChange, logicChanges } from './logic-changes.js';
import { missingHistory, type Obstacle } from './obstacles.js';
import { planVerifiedRerun } from './replay.js';
import { planRerun, type Rerun } from './rerun.js';

export interface ExplainRequest {
  readonly report: string;
  /** Absent for a whole-table report. */
  readonly period?: PeriodName | undefined;
  /** A version's number, time or label. Default: the approved version if it is earlier, else the one before `to`. */
  readonly from?: string | undefined;
  /** Default: the latest version. */
  readonly to?: string | undefined;
}

export interface Explanation extends Figures, Causes {
  readonly report: string;
  readonly period: readonly Cell[];
  readonly from: Version;
  readonly to: Version;
  /** Why the changes are not split into data and logic. Empty when they are. */
  readonly obstacles: readonly Obstacle[];
  readonly logic: readonly LogicChange[];
}

type Split = Figures & Causes & Pick<Explanation, 'obstacles'>;

/**
 * Why a period's figures moved between two versions. The data part is what the old logic makes of the new data.
 * It writes only temporary objects, and `controls` bounds its cost.
 */
export async function explain(
  session: ReportSession,
  request: ExplainRequest,
  controls: SearchControls = {},
): Promise<Explanation> {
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
      `${report.name} for ${periodName(period.values, session.project.manifest.timezone)} has no version before version ${last?.version}.`,
    );
  }

  const from = await loadReplayable(session, report, first);
  const to = await loadReplayable(session, report, last);
  return {
    report: report.name,
    period: period.values,
    from: first,
    to: last,
    ...(await splitChanges(reportPeriod, from, to, controls)),
    logic: await logicChanges(reportPeriod, from, to),
  };
}

async function splitChanges(
  reportPeriod: ReportPeriod,
  from: Provenance,
  to: Provenance,
  controls: SearchControls,
): Promise<Split> {
  const { session, report } = reportPeriod;
  const unsplit = async (obstacles: readonly Obstacle[]): Promise<Split> => ({
    ...(await compareFigures(reportPeriod, from, to, undefined)),
    obstacles,
    ...NO_CAUSES,
  });
  // New logic that reads something live would have that input's changes counted as its own.
  const ofNewLogic = await planRerun(session, report, to, to);
  const rerun = 'obstacles' in ofNewLogic ? ofNewLogic : await planVerifiedRerun(reportPeriod, from, to, ofNewLogic);
  if ('obstacles' in rerun) return unsplit(rerun.obstacles);
  if (!rerun.reads.some(hasOtherData) && rerun.replacedInputs.length === 0)
    return { ...(await compareFigures(reportPeriod, from, to, rerun)), obstacles: [], ...NO_CAUSES };

  const outcome = await session.database.dryRun((database) =>
    splitWithCauses({ ...reportPeriod, session: { ...session, database } }, from, to, rerun, controls),
  );
  if (!('failure' in outcome)) return outcome;
  const versions = `The logic of version ${from.version.version} fails on the data of version ${to.version.version}`;
  return unsplit([missingHistory(report.name, `${versions}: ${secretsOf(session.project).hide(outcome.failure)}.`)]);
}

/** The session's database must be one transaction, which keeps the rerun's views and rows from call to call. */
async function splitWithCauses(
  reportPeriod: ReportPeriod,
  from: Provenance,
  to: Provenance,
  rerun: Rerun,
  controls: SearchControls,
): Promise<Split | { readonly failure: string }> {
  try {
    await reportPeriod.session.database.execute(rerun.setup, { settings: rerun.settings });
  } catch (error) {
    if (!isDataException(error)) throw error;
    return { failure: error.message };
  }
  return {
    ...(await compareFigures(reportPeriod, from, to, { ...rerun, setup: [], settings: CANONICAL_SETTINGS })),
    obstacles: [],
    ...(await findCauses(reportPeriod, rerun, comparisonOf(reportPeriod, from, to, rerun), controls)),
  };
}

/** Leaves out SQL that only rendered differently, as with the run's time, unless no edit explains a change of logic. */
export function relevantLogicChanges({ changes, added, removed, logic }: Explanation): readonly LogicChange[] {
  const edits = logic.filter(({ change }) => change !== 'rendered');
  const hasLogicCause = [...changes, ...added, ...removed].some(({ cause }) => cause === 'logic' || cause === 'both');
  return edits.length === 0 && hasLogicCause ? logic : edits;
}
