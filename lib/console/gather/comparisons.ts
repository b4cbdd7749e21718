import type { Version } from '../../ledger/report-versions.js';
import { loadProvenance } from '../../reports/read/provenance.js';
import { type Explanation, explain, tellingLogic } from '../../reports/replay/explain.js';
import { compareFigures, type FigureChange, type RowChange } from '../../reports/replay/figures.js';
import { type LogicChange, logicChanges, type SourceChanges } from '../../reports/replay/input-changes.js';
import { MOST } from '../limits.js';
import { firstOf, orProblem, type Some, type Unreadable } from './reading.js';
import type { PeriodDetail } from './reports.js';
import { type Waterfall, waterfallsOf } from './waterfall.js';

/** How far a comparison went: the two stored versions, or a replay that splits data from logic. */
type Depth = 'versions' | 'replay';

export interface Differences extends Pick<Explanation, 'obstacles'> {
  readonly depth: Depth;
  readonly waterfalls: readonly Waterfall[];
  /** The largest first, if some are left out. */
  readonly changes: Some<FigureChange>;
  readonly added: Some<RowChange>;
  readonly removed: Some<RowChange>;
  readonly sources: Some<SourceChanges>;
  readonly logic: Some<LogicChange>;
}

export interface Comparison {
  readonly from: Version;
  readonly to: Version;
  readonly outcome: Differences | Unreadable | { readonly leftOut: 'size' | 'budget' };
}

/** For each period its main comparison, and then its last steps, newest first. */
export type Comparisons = ReadonlyMap<PeriodDetail, readonly Comparison[]>;

/**
 * Replays are what takes time, so the site has one budget for them. Main comparisons go first, and among those the
 * periods that were restated. Each report gets one whatever it costs. Past it, a main comparison is made without replay.
 */
export async function readComparisons(periods: readonly PeriodDetail[]): Promise<Comparisons> {
  const urgency = { restated: 0, awaiting: 1, approved: 2 };
  const wanted = periods
    .toSorted((one, other) => urgency[one.standing] - urgency[other.standing])
    .flatMap((period) => pairsOf(period).map(([from, to], rank) => ({ period, from, to, rank })))
    .sort((one, other) => one.rank - other.rank);

  const comparisons = new Map(periods.map((period): [PeriodDetail, Comparison[]] => [period, []]));
  const costs = new Map<string, number>();
  const spent = { replays: 0, replayedRows: 0, plainRows: 0 };
  const attempt = async ({ period, from, to, rank }: (typeof wanted)[number]): Promise<Comparison['outcome']> => {
    if (Math.max(from.rows, to.rows) > MOST.comparedRows) return { leftOut: 'size' };
    const { id } = period.subject.report;
    const isFirst = !costs.has(id);
    const cost = costs.get(id) ?? (await snapshotRows(period, to));
    costs.set(id, cost);
    const rows = from.rows + to.rows;
    if (isFirst || (spent.replays < MOST.replays && spent.replayedRows + cost + rows <= MOST.replayedRows)) {
      spent.replays += 1;
      spent.replayedRows += cost + rows;
      return differencesOf(await replayed(period, from, to), period, 'replay');
    }
    if (rank > 0 || spent.plainRows + rows > MOST.plainlyComparedRows) return { leftOut: 'budget' };
    spent.plainRows += rows;
    return differencesOf(await plainlyCompared(period, from, to), period, 'versions');
  };
  for (const one of wanted) {
    comparisons.get(one.period)?.push({ from: one.from, to: one.to, outcome: await orProblem(attempt(one)) });
  }
  return comparisons;
}

function pairsOf({ charted, standing }: PeriodDetail): [Version, Version][] {
  const start = standing === 'restated' ? charted.find(({ approved }) => approved) : charted[0];
  const latest = charted.at(-1);
  if (!start || !latest || start === latest) return [];
  const steps = charted.flatMap((to, index): [Version, Version][] => {
    const from = charted[index - 1];
    const isMain = from?.digest === start.digest && to.digest === latest.digest;
    return from && from.digest !== to.digest && !isMain ? [[from, to]] : [];
  });
  return [[start, latest], ...steps.reverse().slice(0, MOST.steps)];
}

async function snapshotRows({ subject }: PeriodDetail, version: Version): Promise<number> {
  const { snapshots } = await loadProvenance(subject.session, subject.report, version);
  return [...snapshots.values()].flatMap(({ batches }) => batches).reduce((sum, { opened }) => sum + opened, 0);
}

function replayed({ subject }: PeriodDetail, from: Version, to: Version): Promise<Explanation> {
  return explain(subject.session, {
    report: subject.report.name,
    period: subject.period.values,
    from: String(from.version),
    to: String(to.version),
  });
}

/** From the two stored versions alone, so that no snapshot is read. */
async function plainlyCompared({ subject }: PeriodDetail, from: Version, to: Version): Promise<Explanation> {
  const { session, report, period } = subject;
  const before = await loadProvenance(session, report, from);
  const after = await loadProvenance(session, report, to);
  const figures = await compareFigures(subject, before, after, undefined);
  const logic = await logicChanges(subject, before, after);
  return { report: report.name, period: period.values, from, to, ...figures, obstacles: [], sources: [], logic };
}

function differencesOf(explanation: Explanation, { series }: PeriodDetail, depth: Depth): Differences {
  const { changes, added, removed, sources, obstacles } = explanation;
  const size = ({ change }: FigureChange): number => Math.abs(Number(change)) || 0;
  const ranked =
    changes.length > MOST.changedRows ? changes.toSorted((one, other) => size(other) - size(one)) : changes;
  return {
    depth,
    obstacles,
    waterfalls: waterfallsOf(explanation, series),
    changes: firstOf(ranked, MOST.changedRows),
    added: firstOf(added, MOST.changedRows),
    removed: firstOf(removed, MOST.changedRows),
    sources: firstOf(
      sources.map((source) => ({ ...source, rows: source.rows.slice(0, MOST.changedRows) })),
      MOST.changedInputs,
    ),
    logic: firstOf(tellingLogic(explanation), MOST.changedInputs),
  };
}
