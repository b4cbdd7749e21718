/** An undo is a new batch, and the rows that go are kept in `annals.superseded`. `rewind` and `withdraw` are its two ways. */
import { json, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import type { Ending } from '../../engine/execute.js';
import { AnnalsError } from '../../errors.js';
import type { Session } from '../../history/session.js';
import {
  type Batch,
  type History,
  lastStandingBatch,
  listHistoryTables,
  loadHistory,
  type TableRecord,
} from '../../ledger/batches.js';
import type { Target } from '../../ledger/describe.js';
import { batchNumbersOfRun, snapshotsReadIn } from '../../ledger/observations.js';
import { versionsThatRead } from '../../ledger/snapshots.js';
import { named, note, type Step, warn, warnIf } from '../../ledger/steps.js';
import type { SnapshotNode } from '../../project/manifest.js';
import { loadAdoptedHistory, refuseUnadoptedRows } from './adopted-history.js';
import { maintain } from './maintenance.js';
import { isLateExtract, loadTimeline, type Observation, type Timeline } from './observations.js';
import { warnOfReaders } from './readers.js';
import { canRewind, rewind } from './rewind.js';
import { expectSameReadings } from './splice/splice.js';
import { nameOf } from './splice/surroundings.js';
import { withdraw } from './withdraw.js';

/** With neither, the last batch that still stands. */
export interface UndoChoice {
  readonly batch?: number | undefined;
  readonly runId?: string | undefined;
}

interface Undoing {
  readonly node: SnapshotNode;
  readonly context: NodeContext;
  readonly target: Target;
  readonly history: History;
}

export function undoSnapshot(node: SnapshotNode, context: NodeContext, choice: UndoChoice = {}): Promise<Ending> {
  return maintain('undo', node, context, async (claim, { target }) => {
    const history = await loadAdoptedHistory(context.database, claim, target);
    return [
      ...refuseUnadoptedRows(history),
      ...(await planUndo({ node, context, target, history }, choice)),
      ...warnOfReaders(context, history),
    ];
  });
}

/** The snapshots and tracked inputs in which what this run saw still stands. */
export async function snapshotsToUndo({ database, scope }: Session, runId: string): Promise<TableRecord[]> {
  const read = await snapshotsReadIn(database, runId);
  const tables: TableRecord[] = [];
  for (const table of (await listHistoryTables(database, scope.id)).filter(({ node }) => read.includes(node))) {
    const { standing } = await loadTimeline(database, await loadHistory(database, table));
    if (standing.some((one) => one.runId === runId)) tables.push(table);
  }
  return tables;
}

async function planUndo(undoing: Undoing, { batch, runId }: UndoChoice): Promise<Step[]> {
  const { context, history } = undoing;
  const last = await lastStandingBatch(context.database, history);
  if (runId !== undefined) return undoRun(undoing, await loadTimeline(context.database, history), runId, last);
  if (batch === undefined) {
    if (!last) throw nothingToUndo(`Every batch of ${history.name} has been taken back already.`);
    if (isUndoable(last) && canRewind(history, last.number))
      return rewindSteps(undoing, await lastWrite(undoing, last));
    if (isUndoable(last)) return planUndo(undoing, { batch: last.number });
    throw nothingToUndo(
      `The last batch of ${history.name} is number ${last.number} (${last.kind}), which cannot be taken back.`,
    );
  }

  const timeline = await loadTimeline(context.database, history);
  const chosen = timeline.batches.find(({ number }) => number === batch);
  const name = `Batch ${batch} of ${history.name}`;
  if (!chosen) throw nothingToUndo(`${history.name} has no batch ${batch}. Its last is number ${history.last.number}.`);
  if (timeline.takenBack.includes(batch)) throw nothingToUndo(`${name} has been taken back already.`);
  if (!isUndoable(chosen)) throw nothingToUndo(`${name} (${chosen.kind}) cannot be taken back.`);
  if (chosen.kind !== 'adopted') return undoRun(undoing, timeline, chosen.runId, last);
  if (batch === last?.number && canRewind(history, batch)) return rewindSteps(undoing, [last]);
  throw new AnnalsError(
    'would_guess',
    `${name} is what dbt wrote, in runs of which there is no record. It can be taken back only while it is the last.`,
  );
}

/** A log's late rows are a second batch of their run, and go together with its first. */
async function lastWrite({ context, history }: Undoing, last: Batch): Promise<Pick<Batch, 'number' | 'clock'>[]> {
  if (last.kind !== 'run' || last.operations.length > 0) return [last];
  const numbers = await batchNumbersOfRun(context.database, history.id, last.runId);
  return numbers.filter((number) => number <= last.number).map((number) => ({ number, clock: last.clock }));
}

function undoRun(undoing: Undoing, timeline: Timeline, runId: string, last: Batch | undefined): Step[] {
  const { node, target, history } = undoing;
  const observation = timeline.standing.find((one) => one.runId === runId);
  if (!observation) {
    const reason = timeline.all.some((one) => one.runId === runId) ? 'was taken back already' : 'is not on record';
    throw nothingToUndo(`What run ${runId.slice(0, 8)} read of ${node.name} ${reason}.`);
  }
  const own = observation.batches.filter(({ number }) => !timeline.takenBack.includes(number));
  const [first] = own;
  const isLast = own.some(({ number }) => number === last?.number) && !isSeenAgain(node, timeline, observation);
  if (first && isLast && canRewind(history, first.number)) {
    return [...expectSameReadings(history, timeline), ...rewindSteps(undoing, own)];
  }
  const { steps, since } = withdraw(node, target, history, timeline, observation);
  const what = first
    ? `Batch ${first.number} of ${node.name}, ${nameOf(observation)},`
    : `In ${node.name}, ${nameOf(observation)}`;
  return [
    ...steps,
    ...announce(history, first?.number ?? null, since, `${what} was taken back. What other runs saw stays.`),
  ];
}

/** A later run that changed nothing has seen the same rows, and is kept. A log gives its rows again by itself. */
function isSeenAgain({ snapshot }: SnapshotNode, { standing }: Timeline, observation: Observation): boolean {
  if (isLateExtract(observation) || snapshot.onDuplicateKey === 'history') return false;
  return standing.some(({ finishedAt }) => finishedAt > observation.finishedAt);
}

function rewindSteps({ history, target }: Undoing, batches: readonly Pick<Batch, 'number' | 'clock'>[]): Step[] {
  const numbers = batches.map(({ number }) => number);
  const first = Math.min(...numbers);
  const message = `Batch ${first} of ${history.name}, from ${batches[0]?.clock}, was taken back. The next run compares the source anew.`;
  return [...rewind(history, numbers, target.indexes), ...announce(history, first, first, message)];
}

function announce({ id }: History, batch: number | null, since: number | null, message: string): Step[] {
  return named(
    'say what was taken back',
    note('undone', sql`select ${json(batch)}`),
    warn('undone', message),
    since === null
      ? []
      : warnIf('versions_read_batch', {
          before: 'These report versions read the batch, and stay as they were recorded: ',
          items: versionsThatRead(id, since),
          after: '.',
        }),
  );
}

/** What dbt wrote before the first run is many runs in one batch, and taking back a repair would bring the damage back. */
function isUndoable({ kind, number }: Pick<Batch, 'kind' | 'number'>): boolean {
  return kind === 'run' || kind === 'backfill' || (kind === 'adopted' && number > 1);
}

function nothingToUndo(message: string): AnnalsError {
  return new AnnalsError('nothing_to_undo', message);
}
