/**
 * An observation is what a source looked like at one time: a run's read, also one that changed nothing, or an extract.
 * A snapshot's table follows from those that stand, in the order of their times.
 */
import type { Database } from '../../database/database.js';
import { isInQuery, withInQuery } from '../../history/columns.js';
import { batchOf } from '../../history/known-at.js';
import type { Batch, History, Shape } from '../../ledger/batches.js';
import { type BriefBatch, type Reading, readBriefBatches, readReadings } from '../../ledger/observations.js';

export interface Observation extends Reading {
  /** What it wrote, without what it adopted. */
  readonly batches: readonly BriefBatch[];
  /** The columns that it read, and how it compared them. */
  readonly shape: Shape;
}

export interface Timeline {
  /** By their clocks. */
  readonly standing: readonly Observation[];
  /** Standing or not. */
  readonly all: readonly Observation[];
  readonly batches: readonly BriefBatch[];
  /** The numbers of the batches that were undone, and of those among them after which the table was put back. */
  readonly takenBack: readonly number[];
  readonly rewound: readonly number[];
}

export async function loadTimeline(database: Database, history: History): Promise<Timeline> {
  const readings = await readReadings(database, history);
  const batches = await readBriefBatches(database, history);
  const written = new Map<string, BriefBatch[]>();
  for (const batch of batches.filter(({ kind }) => kind === 'run' || kind === 'backfill')) {
    written.set(batch.runId, [...(written.get(batch.runId) ?? []), batch]);
  }
  const all = readings.map((reading): Observation => {
    const own = written.get(reading.runId) ?? [];
    return { ...reading, batches: own, shape: shapeSeen(history, reading, own) };
  });

  const withdrawn = new Set(operationsOf(history).flatMap((one) => (one.op === 'withdraw' ? one.run : [])));
  const rewinds = history.changes.flatMap((undo) =>
    undo.operations.flatMap((one) => {
      const undone = one.op === 'undo' ? batches[one.batch - 1] : undefined;
      return undone ? { undone, undo } : [];
    }),
  );
  const stands = (observation: Observation): boolean =>
    !withdrawn.has(observation.runId) && !rewinds.some(({ undone, undo }) => goesWith(observation, undone, undo));
  const rewound = rewinds.map(({ undone }) => undone.number);
  const takenBack = [
    ...rewound,
    ...[...withdrawn].flatMap((runId) => written.get(runId) ?? []).map(({ number }) => number),
  ];
  const standing = all.filter(stands).sort((left, right) => compareTimes(left.clock, right.clock));
  return { standing, all, batches, takenBack, rewound };
}

function operationsOf({ changes }: History): Batch['operations'] {
  return changes.flatMap(({ operations }) => operations);
}

export function isLateExtract({ batches }: Observation): boolean {
  return batches[0]?.kind === 'backfill';
}

/** The ledger spells all times alike, so their texts sort. */
function compareTimes(left: string, right: string): number {
  return Number(left > right) - Number(left < right);
}

/** Going back to before a run's batch also drops the runs after it, which saw nothing but its rows again. */
function goesWith(observation: Observation, undone: BriefBatch, undo: Batch): boolean {
  const [first] = observation.batches;
  if (observation.runId === undone.runId) return first === undefined || first.number >= undone.number;
  const { finishedAt } = observation;
  return undone.kind !== 'backfill' && finishedAt > undone.committedAt && finishedAt < undo.committedAt;
}

/** A run that changes the columns or the configuration always writes a batch, so any other saw the last one's. */
function shapeSeen(history: History, { finishedAt }: Reading, own: readonly BriefBatch[]): Shape {
  const before = history.changes.findLast(({ committedAt }) => committedAt <= finishedAt);
  const number = own.at(-1)?.number ?? before?.number ?? 1;
  const shape = batchOf(history, number);
  const extract = history.changes
    .find((batch) => own.length > 0 && batch.number === number)
    ?.operations.find((one) => one.op === 'extract');
  if (!extract) return shape;
  const columns = shape.columns.map((column) => withInQuery(column, extract.columns.includes(column.id)));
  return { ...shape, columns, config: extract.config };
}

export function columnsRead({ columns }: Shape): number[] {
  return columns.filter(isInQuery).map(({ id }) => id);
}
