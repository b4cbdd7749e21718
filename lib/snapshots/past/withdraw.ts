/** An undo in the middle: one observation is taken out of a snapshot's history, and the later ones stay. */
import { HistoryTable } from '../../history/history-table.js';
import { writeBatch } from '../../history/write-batch.js';
import type { History } from '../../ledger/batches.js';
import type { Target } from '../../ledger/describe.js';
import type { BriefBatch } from '../../ledger/observations.js';
import type { Step } from '../../ledger/steps.js';
import type { SnapshotNode } from '../../project/manifest.js';
import { isLateExtract, type Observation, type Timeline } from './observations.js';
import { canRewind, shapeAfterUndo } from './rewind.js';
import { comparisonOf } from './splice/comparison.js';
import { rewriteVersions } from './splice/rewrite.js';
import { checkSplice, expectSameReadings, spliceOf } from './splice/splice.js';
import { replaySplice } from './splice/steps.js';
import { nameOf, refuse, type Subject } from './splice/surroundings.js';

export interface Withdrawal {
  readonly steps: Step[];
  /** The first batch that may have had its rows. Null if it never had any. */
  readonly since: number | null;
}

export function withdraw(
  node: SnapshotNode,
  target: Target,
  history: History,
  timeline: Timeline,
  observation: Observation,
): Withdrawal {
  const { runId, clock } = observation;
  const since = firstBatchWithRows(history, observation);
  const operations = [{ op: 'withdraw', run: runId, since } as const];
  if (since === null) {
    const record = writeBatch(HistoryTable.of(history), { kind: 'undo', operations, rows: [] });
    return { since, steps: [...expectSameReadings(history, timeline), ...record] };
  }

  const others = timeline.standing.filter((one) => one !== observation);
  const isLatest = timeline.standing.at(-1) === observation;
  const table = new HistoryTable(history, shapeAfterUndo(history, isLatest ? others.at(-1)?.shape : undefined));
  const advice = canRewind(history, since)
    ? ` To give up the later runs too, repeat annals undo ${node.name}, which takes back the last batch.`
    : '';
  const subject: Subject = {
    node,
    history,
    timeline,
    table,
    clock,
    takenOut: observation,
    comparison: comparisonOf(observation.shape, table.shape),
    refusal: (reason) =>
      `${node.name} has no exact history without ${nameOf(observation)}: ${reason} Nothing was changed.${advice}`,
  };
  const twin = others.find((one) => one.clock === clock);
  if (twin) refuse(subject, `run ${twin.runId.slice(0, 8)} has the same time, so their versions cannot be told apart.`);
  const splice = spliceOf(subject, target.columns);
  if (observation.isCaptured && splice.previous && isLateExtract(splice.previous)) {
    refuse(subject, `${nameOf(splice.previous)} falls among the transactions that it captured. Take that back first.`);
  }
  if (splice.unknown && !canReadLogAgain(subject)) refuse(subject, `${splice.unknown}.`);

  const rows = [...replaySplice(splice), ...rewriteVersions(splice, target)];
  return { since, steps: [...checkSplice(splice), ...writeBatch(table, { kind: 'undo', operations, rows })] };
}

/** A run that changed nothing gets versions when a splice changes what came before it. */
function firstBatchWithRows({ changes }: History, observation: Observation): number | null {
  const own = observation.batches.find(({ changedRows }) => changedRows || isLateExtract(observation));
  const splice = changes.find(
    ({ committedAt, operations }) =>
      committedAt > observation.finishedAt &&
      operations.some((one) => one.op === 'extract' || (one.op === 'withdraw' && one.since !== null)),
  );
  return (own ?? splice)?.number ?? null;
}

/**
 * What later runs saw of a log need not be known, since the next run puts back each row that the log still has. But a
 * late row may have taken over a deletion, or a version that repeated it, which another run had seen.
 */
function canReadLogAgain({ node, timeline, clock, comparison }: Subject): boolean {
  const lateRowsTakeOver = comparison.hardDeletes !== 'ignore' || comparison.strategy === 'check';
  const later = timeline.batches.filter((batch) => batch.clock >= clock && !timeline.takenBack.includes(batch.number));
  const isInTheWay = ({ kind, replacedRows }: BriefBatch): boolean =>
    kind === 'adopted' || kind === 'repair' || (kind === 'run' && replacedRows && lateRowsTakeOver);
  return node.snapshot.onDuplicateKey === 'history' && !later.some(isInTheWay);
}
