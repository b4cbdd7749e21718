/**
 * Runs. `runLifecycle` takes every kind of run through the same stages, and each kind brings only its own work:
 * `run-project` the nodes of the graph, `run-task` one change such as an undo, and `run-verification` a check of the
 * archive. `open-session` has the checks that precede every write. `order` schedules the nodes, `walk` runs them,
 * `lineage/` reports them to a catalogue, and `notify/` tells people.
 */

import { updateArchive } from '../archive/write/write.js';
import type { Database } from '../database/database.js';
import type { NodeContext } from '../engine/context.js';
import { UsageError } from '../errors.js';
import type { Session, Stores } from '../history/session.js';
import { type Entry, entriesOf, isOfNode } from '../ledger/entries.js';
import { finishRun, type Run, startRun } from '../ledger/runs.js';
import { requestWithZone } from '../ledger/zones.js';
import type { Project } from '../project/manifest.js';
import { transferOptions } from '../project/transfer.js';
import { checkStores, isStoresFailure } from './check-stores.js';
import { storesOfTarget } from './disposable-stores.js';
import { announcingApprovals, notifyWebhooks, queueRun } from './notify/notify.js';
import { openSession, openSessionAfterRuns } from './open-session.js';
import type { RunControls, RunRecord } from './request.js';
import { nodeResult, type RunResult } from './result.js';
import { localUser, type RunFlags, runContext } from './run-context.js';

/** What one kind of run brings to the lifecycle. */
export interface RunKind {
  readonly asked: RunRecord;
  readonly flags: RunFlags;
  /** For a series of runs, which opens the stores and checks them only once. */
  readonly session?: Session | undefined;
  /** Warnings about the request itself. */
  readonly warnings?: readonly string[];
  /** Does what `progress` has no entry for. False if it was handed over before its end. */
  readonly work: (context: NodeContext, progress: Progress) => Promise<boolean>;
}

export interface Progress {
  /** By node id. A resumed run starts with those that it has already. */
  readonly entries: ReadonlyMap<string, Entry>;
  /** Another process has had this run, and may have left statements running. */
  readonly resumed: boolean;
  readonly record: (entry: Entry) => void;
  readonly warn: (warnings: readonly string[]) => void;
}

export interface LifecycleControls extends RunControls {
  readonly onWebhookFailure?: (warning: string) => void;
  /** Only a deployment has an event bus and a topic. Their events are queued before the work, so that a crash cannot lose them. */
  readonly events?: {
    queue(run: Run): Promise<void>;
    /** False if some are still unsent. */
    send(run: Run): Promise<boolean>;
  };
}

export interface RunOutcome {
  /** As it was when this process started or resumed it. */
  readonly run: Run;
  readonly result: RunResult;
  readonly hasUnsentEvents: boolean;
}

/**
 * A node's failure is in the result. A throw means that the run is unfinished, and the same key takes it up again.
 * The run itself holds no lock: its key lets it happen once, and each plan locks the table that it writes.
 */
export async function runLifecycle(
  project: Project,
  given: Stores,
  kind: RunKind,
  controls: LifecycleControls,
): Promise<RunOutcome> {
  const { asked, flags } = kind;
  const stores = await storesOfTarget(project, given);

  async function stages(database: Database): Promise<RunOutcome> {
    // Open: bring the ledger up to date, and refuse stores that do not belong together.
    const session = kind.session
      ? { ...kind.session, database }
      : await openSession(project, { ...stores, database }, flags);

    // Record the run, or find the one that has its key.
    const caller = asked.caller ?? localUser();
    const request = requestWithZone(asked.request, session.project.manifest.timezone);
    const { run, resumed } = await startRun(database, { ...asked, scopeId: session.scope.id, caller, request });
    refuseReusedKey(run, asked);
    await controls.onStart?.(run);
    await controls.events?.queue(run);
    if (!flags.dryRun) await queueRun(session, run);

    // Work, unless an earlier process has ended the run, and close the record.
    const warnings = [...(kind.warnings ?? [])];
    const progress = progressOf(resumed ? await entriesOf(database, run.id) : undefined, warnings, controls);
    let { status } = run;
    if (status === 'running') {
      const context = await runContext(session, run, flags, controls);
      if ((await kind.work(context, progress)) && (await checkStores(context, progress.record))) {
        status = [...progress.entries.values()].some(({ error }) => error) ? 'error' : 'success';
        await finishRun(database, run, status);
      }
    } else if (status === 'success' && session.suspectedCopy) {
      // The original ended this run before it was copied.
      status = 'error';
      warnings.push(session.suspectedCopy.message);
    }

    // Archive. This follows the close, so that the archive gets the run's end too.
    const mayArchive = !session.suspectedCopy && ![...progress.entries.values()].some(isStoresFailure);
    if (status !== 'running' && !flags.dryRun && mayArchive) {
      const archived = await updateArchive(session, { stop: controls.handOver });
      warnings.push(...archived.warnings);
      if (archived.stopped) status = 'running';
    }

    // Send the events.
    const hasUnsentEvents = status !== 'running' && (await controls.events?.send(run)) === false;
    if (status !== 'running' && !flags.dryRun) {
      const failures = await notifyWebhooks(session, run.startedAt, run);
      for (const failure of failures) controls.onWebhookFailure?.(failure);
      warnings.push(...failures);
    }

    const nodes = [...progress.entries.values()].map(nodeResult);
    return { run, result: { run: run.id, status, nodes, warnings }, hasUnsentEvents };
  }

  const onRestart = (waiter: string): void => controls.log?.(`The dry run gave way to ${waiter}, and starts again.`);
  if (!flags.dryRun) return stages(stores.database);
  const { address } = stores.database;
  return stores.database.dryRun((database) => stages({ ...database, address }), { onRestart });
}

/** Approvals are recorded in their own log and not as a run, so they are neither recorded nor closed. */
export async function approvalLifecycle<Result extends { readonly warnings: readonly string[] }>(
  project: Project,
  stores: Stores,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  const session = await openSessionAfterRuns(project, stores);
  return announcingApprovals(session, async () => {
    const result = await work(session);
    return { ...result, warnings: [...result.warnings, ...(await updateArchive(session)).warnings] };
  });
}

function refuseReusedKey(run: Run, asked: RunRecord): void {
  const selectionOf = ({ command, request }: Pick<Run, 'command' | 'request'>): string =>
    JSON.stringify([
      command,
      request.select,
      request.exclude,
      request.empty,
      request.eventTime,
      transferOptions.parse(request.transfer ?? {}),
    ]);
  // A job may have been redefined between two deliveries of one event.
  if (asked.job ? asked.job === run.job : selectionOf(asked) === selectionOf(run)) return;
  throw new UsageError(
    'run_key_reused',
    `The run key ${run.key} was already used for another job, command or selection. Choose a new one.`,
  );
}

/** `earlier` are the entries of a run that is resumed. */
function progressOf(earlier: readonly Entry[] | undefined, warnings: string[], { onEntry }: RunControls): Progress {
  // A result must not depend on whether the run was resumed.
  const ofNodes = (earlier ?? []).filter(isOfNode);
  const entries = new Map(ofNodes.map((entry) => [entry.node, entry]));
  return {
    entries,
    resumed: earlier !== undefined,
    record: (entry) => {
      entries.set(entry.node, entry);
      onEntry?.(entry);
    },
    warn: (more) => warnings.push(...more),
  };
}
