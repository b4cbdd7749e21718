import { rowsEverOpened } from '../../ledger/batches.js';
import type { Version } from '../../ledger/report-versions.js';
import type { SearchControls } from '../../reports/causes/budget.js';
import { type Cause, NO_CAUSES } from '../../reports/causes/causes.js';
import { causesTitle, searchNotes } from '../../reports/causes/describe-causes.js';
import { loadProvenance } from '../../reports/read/provenance.js';
import { type Explanation, explain, relevantLogicChanges } from '../../reports/replay/explain.js';
import { compareFigures, type FigureChange, type RowChange } from '../../reports/replay/figures.js';
import { type LogicChange, logicChanges } from '../../reports/replay/logic-changes.js';
import { type Excerpt, excerpt } from '../excerpt.js';
import { LIMITS } from '../limits.js';
import type { PeriodDetail } from './reports.js';
import { orUnreadable, type Unreadable } from './unreadable.js';
import { type Waterfall, waterfallsOf } from './waterfall.js';

/** How far a comparison went: the two stored versions, or a replay that splits data from logic. */
type Depth = 'versions' | 'replay';

export interface DataCauses {
  readonly title: string;
  readonly causes: Excerpt<Omit<Cause, 'effects'> & { readonly effects: Excerpt<Cause['effects'][number]> }>;
  readonly notes: readonly string[];
}

export interface Differences extends Pick<Explanation, 'obstacles'> {
  readonly depth: Depth;
  readonly waterfalls: readonly Waterfall[];
  /** The largest first, if some are left out. */
  readonly changes: Excerpt<FigureChange>;
  readonly added: Excerpt<RowChange>;
  readonly removed: Excerpt<RowChange>;
  /** Absent if no input row changed. */
  readonly data: DataCauses | undefined;
  readonly logic: Excerpt<LogicChange>;
}

export interface VersionComparison {
  readonly from: Version;
  readonly to: Version;
  readonly outcome: Differences | Unreadable | { readonly leftOut: 'size' | 'budget' };
}

/** For each period its main comparison, and then its last steps, newest first. */
export type ComparisonsByPeriod = ReadonlyMap<PeriodDetail, readonly VersionComparison[]>;

/**
 * Replays take most of the time, so the site has one budget for them. Main comparisons go first, and among those the
 * restated periods. Each report gets one replay whatever it costs. Past the budget, main comparisons have no replay.
 */
export async function readComparisons(periods: readonly PeriodDetail[]): Promise<ComparisonsByPeriod> {
  const priority = { restated: 0, awaiting: 1, approved: 2 };
  const wanted = periods
    .toSorted((one, other) => priority[one.status] - priority[other.status])
    .flatMap((period) => pairsOf(period).map(([from, to], rank) => ({ period, from, to, rank })))
    .sort((one, other) => one.rank - other.rank);

  const comparisons = new Map(periods.map((period): [PeriodDetail, VersionComparison[]] => [period, []]));
  const costs = new Map<string, number>();
  const spent = { replays: 0, replayedRows: 0, rowsWithoutReplay: 0, seconds: 0 };
  const attempt = async ({
    period,
    from,
    to,
    rank,
  }: (typeof wanted)[number]): Promise<VersionComparison['outcome']> => {
    if (Math.max(from.rows, to.rows) > LIMITS.comparedRows) return { leftOut: 'size' };
    const { id } = period.report;
    const isFirst = !costs.has(id);
    const cost = costs.get(id) ?? (await snapshotRows(period, to));
    costs.set(id, cost);
    const rows = from.rows + to.rows;
    if (isFirst || (spent.replays < LIMITS.replays && spent.replayedRows + cost + rows <= LIMITS.replayedRows)) {
      spent.replays += 1;
      spent.replayedRows += cost + rows;
      const startedAt = performance.now();
      const maxSeconds = Math.min(LIMITS.searchSeconds, Math.max(0, LIMITS.searchSecondsInAll - spent.seconds));
      const explanation = await compareByReplay(period, from, to, { maxReruns: LIMITS.searchReruns, maxSeconds });
      spent.seconds += (performance.now() - startedAt) / 1000;
      return differencesOf(explanation, period, 'replay');
    }
    if (rank > 0 || spent.rowsWithoutReplay + rows > LIMITS.rowsComparedWithoutReplay) return { leftOut: 'budget' };
    spent.rowsWithoutReplay += rows;
    return differencesOf(await compareWithoutReplay(period, from, to), period, 'versions');
  };
  for (const one of wanted) {
    comparisons.get(one.period)?.push({ from: one.from, to: one.to, outcome: await orUnreadable(attempt(one)) });
  }
  return comparisons;
}

function pairsOf({ charted, status }: PeriodDetail): [Version, Version][] {
  const start = status === 'restated' ? charted.find(({ approved }) => approved) : charted[0];
  const latest = charted.at(-1);
  if (!start || !latest || start === latest) return [];
  const steps = charted.flatMap((to, index): [Version, Version][] => {
    const from = charted[index - 1];
    const isMain = from?.digest === start.digest && to.digest === latest.digest;
    return from && from.digest !== to.digest && !isMain ? [[from, to]] : [];
  });
  return [[start, latest], ...steps.reverse().slice(0, LIMITS.steps)];
}

async function snapshotRows({ session, report }: PeriodDetail, version: Version): Promise<number> {
  const { snapshots } = await loadProvenance(session, report, version);
  return rowsEverOpened(session.database, [...snapshots.keys()]);
}

function compareByReplay(
  { session, report, period }: PeriodDetail,
  from: Version,
  to: Version,
  budget: SearchControls,
): Promise<Explanation> {
  const versions = { from: String(from.version), to: String(to.version) };
  return explain(session, { report: report.name, period: period.values, ...versions }, budget);
}

/** From the two stored versions alone, so that no snapshot is read. */
async function compareWithoutReplay(reportPeriod: PeriodDetail, from: Version, to: Version): Promise<Explanation> {
  const { session, report, period } = reportPeriod;
  const before = await loadProvenance(session, report, from);
  const after = await loadProvenance(session, report, to);
  const figures = await compareFigures(reportPeriod, before, after, undefined);
  const logic = await logicChanges(reportPeriod, before, after);
  return { report: report.name, period: period.values, from, to, ...figures, obstacles: [], ...NO_CAUSES, logic };
}

function differencesOf(explanation: Explanation, { series }: PeriodDetail, depth: Depth): Differences {
  const { changes, added, removed, obstacles } = explanation;
  const size = ({ change }: FigureChange): number => Math.abs(Number(change)) || 0;
  const ranked =
    changes.length > LIMITS.changedRows ? changes.toSorted((one, other) => size(other) - size(one)) : changes;
  return {
    depth,
    obstacles,
    waterfalls: waterfallsOf(explanation, series),
    changes: excerpt(ranked, LIMITS.changedRows),
    added: excerpt(added, LIMITS.changedRows),
    removed: excerpt(removed, LIMITS.changedRows),
    data: explanation.search?.changedRows ? dataCauses(explanation) : undefined,
    logic: excerpt(relevantLogicChanges(explanation), LIMITS.changedInputs),
  };
}

function dataCauses(explanation: Explanation): DataCauses {
  const causes = explanation.causes.map((cause) => ({ ...cause, effects: excerpt(cause.effects, LIMITS.effects) }));
  return {
    title: causesTitle(explanation),
    causes: excerpt(causes, LIMITS.changedRows),
    notes: searchNotes(explanation),
  };
}
