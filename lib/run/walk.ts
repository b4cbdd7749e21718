import { setMaxListeners } from 'node:events';
import type { NodeContext } from '../engine/context.js';
import { type Ending, recordOutcome } from '../engine/execute.js';
import { hasHooksAfterCommit, resumeHooksAfterCommit } from '../engine/hooks.js';
import { type Entry, hasFailed, withFinalStatus } from '../ledger/entries.js';
import { Cuts } from './cuts.js';
import type { Progress } from './lifecycle.js';
import type { Scheduled } from './order.js';
import { runNode } from './run-node.js';
import { startOrAwait } from './start-or-await.js';

export interface WalkProgress extends Progress {
  readonly begin: (node: Scheduled['node']) => void;
}

export interface WalkOptions {
  readonly threads: number;
  /** The first failure cancels the running nodes and skips the rest. */
  readonly failFast: boolean;
}

const UPSTREAM_FAILED = 'upstream_failed';

/** Runs each node once all that it waits for have ended, `threads` at a time. False if it was handed over. */
export async function walk(
  schedule: readonly Scheduled[],
  given: NodeContext,
  { entries, begin, record, resumed }: WalkProgress,
  { threads, failFast }: WalkOptions,
): Promise<boolean> {
  const failure = new AbortController();
  const context = failFast
    ? { ...given, cancel: AbortSignal.any([failure.signal, ...(given.cancel ? [given.cancel] : [])]) }
    : given;
  // Each running node listens, and Node would warn of a leak at the eleventh.
  for (const signal of [context.cancel, context.handOver]) if (signal) setMaxListeners(0, signal);
  const hasEnded = (entry: Entry | undefined): boolean => entry !== undefined && !hasHooksAfterCommit(entry);
  const waiting = new Set(schedule.filter(({ node }) => !hasEnded(entries.get(node.id))));
  const unfinished = new Set([...waiting].map(({ node }) => node.id));
  const running = new Set<Promise<void>>();
  const faults: unknown[] = [];

  const isDue = (next: Scheduled): boolean => !entries.has(next.node.id) && !whySkipped(next, context, entries);
  const cuts = new Cuts(schedule, context, { isDue, resumed, threads });

  const runOrSkip = async (next: Scheduled): Promise<Ending> => {
    const moment = isDue(next) ? await cuts.momentOf(next) : undefined;
    if (moment === 'handed over') return undefined;
    const error = whySkipped(next, context, entries);
    return error
      ? recordOutcome(next.node, context, { status: 'skipped', error })
      : runNode(next.node, context, moment);
  };

  const finish = async (next: Scheduled): Promise<Ending> => {
    const { node } = next;
    const entry = entries.get(node.id) ?? (await startOrAwait(node.id, context, resumed, () => runOrSkip(next)));
    return entry && resumed ? resumeHooksAfterCommit(node, context, withFinalStatus(entry)) : entry;
  };

  const start = (next: Scheduled): void => {
    waiting.delete(next);
    if (!entries.has(next.node.id)) begin(next.node);
    const work = finish(next)
      .then((entry) => {
        if (!entry) return;
        unfinished.delete(next.node.id);
        if (entry !== entries.get(next.node.id)) record(entry);
      })
      .catch((fault) => void faults.push(fault))
      .finally(() => running.delete(work));
    running.add(work);
  };

  for (;;) {
    if (failFast && [...entries.values()].some(({ error }) => error)) failure.abort();
    for (const next of waiting) {
      if (running.size >= threads || faults.length > 0 || context.handOver?.aborted) break;
      if (!cuts.waitsOf(next).some((id) => unfinished.has(id))) start(next);
    }
    if (running.size === 0) break;
    await Promise.race(running);
  }

  if (faults.length > 0) throw faults[0];
  if (unfinished.size === 0) await cuts.dropStaged();
  return unfinished.size === 0;
}

type Skip = NonNullable<Entry['error']>;

function whySkipped({ after }: Scheduled, context: NodeContext, entries: Progress['entries']): Skip | undefined {
  if (context.cancel?.aborted) return { code: 'cancelled', message: 'Skipped, because the run was cancelled.' };
  const earlier = after.flatMap((id) => entries.get(id) ?? []);
  // A bad row in an approvals file leaves the view as true as it was.
  const failed = earlier.find((entry) => hasFailed(entry) && entry.kind !== 'approvals');
  if (failed) return { code: UPSTREAM_FAILED, message: `Skipped, because the ${failed.kind} ${failed.name} failed.` };
  return earlier.find(({ error }) => error?.code === UPSTREAM_FAILED)?.error ?? undefined;
}
