/**
 * What every kind of node runs on. `materialize` renders and describes a node, `hooks` and `gates/` add its hooks and
 * contract checks, and this file commits the plan together with its entry in the ledger.
 */

import { isLostConnectionState, SqlError } from '../database/database.js';
import { LockTimeoutError } from '../database/lock-retries.js';
import type { Relation } from '../database/sql.js';
import type { ErrorCode } from '../error-codes.js';
import { AnnalsError } from '../errors.js';
import { applyPlan, type Plan, type Send } from '../ledger/apply.js';
import type { Failure } from '../ledger/describe.js';
import { amendEntry, type Entry, type Input } from '../ledger/entries.js';
import type { Step } from '../ledger/steps.js';
import type { Manifest } from '../project/manifest.js';
import { secretsOf } from '../project/secrets/secrets.js';
import type { NodeContext } from './context.js';
import { forDisposableTarget } from './disposable-work.js';
import { withSecrets } from './plan-secrets.js';

/** Whatever gets a ledger entry: a node of the project, a run's hook, an undo. `relation` is what it locks. */
export interface Task extends Pick<Plan, 'takesAnyClock' | 'skipsOnFailure'> {
  readonly id: string;
  readonly name: string;
  readonly kind: string;
  readonly relation: Relation;
}

export interface Work
  extends Pick<
    Plan,
    'writesHistory' | 'extendsTable' | 'materialized' | 'sql' | 'templateHash' | 'upload' | 'outcome'
  > {
  readonly steps: readonly Step[];
  readonly inputs?: readonly Input[];
  /** A better message for a step that PostgreSQL refused. */
  readonly explain?: (failure: Failure) => Promise<string>;
  /** Is given what a failed `expect` step found, before the next plan is made. */
  readonly onAgain?: (found: unknown) => void;
  /** For a plan that is not one statement. */
  readonly send?: Send | undefined;
}

/** Nothing when the task was handed over while its statement still runs. */
export type Ending = Entry | undefined;

const MOST_ATTEMPTS = 20;

/** Errors that say nothing about the node. They end the invocation, and a retry takes the run up again. */
const OUTAGE_CODES: readonly ErrorCode[] = ['database_unreachable', 'outcome_unknown'];

/**
 * Plans a task and commits it with its entry. `plan` is called again when the database changed in between, or the
 * statement was lost. An AnnalsError from it becomes the task's failure. A task that waits for a lock can be handed over.
 */
export async function execute(
  task: Task,
  context: NodeContext,
  plan: (attempt: number) => Promise<Work>,
  startedAt = performance.now(),
): Promise<Ending> {
  try {
    for (let attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
      const { explain, onAgain, send, ...work } = forDisposableTarget(context, task.relation, await plan(attempt));
      if (context.cancel?.aborted) throw cancelled();
      const planned = { ...blankPlan(task, context, startedAt), ...work };
      context.onPlan?.(planned);
      const applied = await applyPlan(
        context.database,
        await withSecrets(planned, secretsOf(context.project)),
        context,
        send,
      );
      if ('running' in applied) return undefined;
      if ('again' in applied) {
        if (applied.found) onAgain?.(applied.found);
        continue;
      }
      const { entry, failure } = applied;
      if (!failure || !explain || entry.error?.code !== 'sql_error') return entry;
      const error = { ...entry.error, message: await explain(failure) };
      return await amendEntry(context.database, context.run.id, { ...entry, error });
    }
    throw new AnnalsError(
      'unsettled',
      `${task.name} or its query changed between planning and writing, ${MOST_ATTEMPTS} times in a row. ` +
        'Stop whatever else alters it, then run again.',
    );
  } catch (thrown) {
    const wasWaiting = thrown instanceof LockTimeoutError;
    const error = wasWaiting && context.cancel?.aborted ? cancelled() : thrown;
    if (error instanceof LockTimeoutError && context.handOver?.aborted) return undefined;
    if (!isOwnFailure(error)) throw error;
    const sqlState = sqlStateOf(error);
    const outcome = { status: 'error', error: { code: error.code, message: error.message, sqlState } } as const;
    return recordOutcome(task, context, outcome, startedAt);
  }
}

/** Records how a task ended without doing it. If this run has an entry for it already, that one stands. */
export async function recordOutcome(
  task: Task,
  context: NodeContext,
  outcome: NonNullable<Plan['outcome']>,
  startedAt = performance.now(),
): Promise<Ending> {
  const plan = await withSecrets({ ...blankPlan(task, context, startedAt), outcome }, secretsOf(context.project));
  for (let attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
    const applied = await applyPlan(context.database, plan, { handOver: context.handOver });
    if ('running' in applied) return undefined;
    if ('entry' in applied) return applied.entry;
  }
  throw new AnnalsError('database_unreachable', `The ledger did not take the result of ${task.name}. Run again.`);
}

export function inputsOf(manifest: Manifest, ids: readonly string[]): Input[] {
  return ids.flatMap((id) => {
    const node = manifest.nodes[id];
    return node ? [{ node: id, kind: node.kind, ...node.relation }] : [];
  });
}

export function isOwnFailure(error: unknown): error is AnnalsError {
  if (!(error instanceof AnnalsError) || OUTAGE_CODES.includes(error.code)) return false;
  if (error instanceof SqlError && isLostConnectionState(error.fields.sqlState)) return false;
  // A template reports a failed `run_query` at its own line, with the cause attached.
  return !(error.cause instanceof AnnalsError) || isOwnFailure(error.cause);
}

export function cancelled(): AnnalsError {
  return new AnnalsError('cancelled', 'The run was cancelled.');
}

export function sqlStateOf(error: unknown): string | undefined {
  if (error instanceof SqlError) return error.fields.sqlState;
  return error instanceof AnnalsError ? sqlStateOf(error.cause) : undefined;
}

function blankPlan(
  { id, name, kind, relation, takesAnyClock, skipsOnFailure }: Task,
  { run, settings, dryRun, empty }: NodeContext,
  startedAt: number,
): Plan {
  return {
    run: run.id,
    node: id,
    name,
    kind,
    takesAnyClock,
    skipsOnFailure,
    schema: relation.schema,
    table: relation.name,
    settings,
    dryRun,
    empty,
    elapsedMs: Math.round(performance.now() - startedAt),
    inputs: [],
    steps: [],
  };
}
