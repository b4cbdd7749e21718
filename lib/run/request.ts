import type { NodeContext, TransferRunner } from '../engine/context.js';
import type { Retry } from '../engine/retry.js';
import type { Plan } from '../ledger/apply.js';
import type { Entry } from '../ledger/entries.js';
import type { NewRun, Run } from '../ledger/runs.js';
import type { Span } from '../project/event-time.js';
import type { TransferOptions } from '../project/manifest.js';
import type { IndirectSelection } from '../project/selection/selector.js';
import type { LineageSettings } from './lineage/settings.js';

export const RUN_COMMANDS = ['build', 'run', 'snapshot', 'seed', 'test', 'transfer', 'source freshness'] as const;

export interface RunRequest {
  readonly command: (typeof RUN_COMMANDS)[number];
  readonly select?: readonly string[] | undefined;
  readonly exclude?: readonly string[] | undefined;
  readonly indirectSelection?: IndirectSelection | undefined;
  readonly resourceTypes?: readonly string[] | undefined;
  readonly excludeResourceTypes?: readonly string[] | undefined;
  /** Default: the project's `fail_fast`. */
  readonly failFast?: boolean | undefined;
  /** For the command `transfer`, in place of a selection. */
  readonly transfer?: TransferOptions | undefined;
  /** A run with a key that was used before is finished if need be, and never done twice. */
  readonly runKey?: string | undefined;
  readonly job?: string | undefined;
  /** Pins the clock, in ISO 8601 with a zone. */
  readonly at?: string | undefined;
  readonly fullRefresh?: boolean | undefined;
  readonly allowMassDelete?: boolean | undefined;
  /** Build models from no rows, to try their SQL. History is left as it is. */
  readonly empty?: boolean | undefined;
  /** What microbatch models cover, in place of their last batches. */
  readonly eventTime?: Span | undefined;
  /** Do only what an earlier run left undone. */
  readonly retry?: Retry | undefined;
  readonly threads?: number | undefined;
  /** Do everything in one transaction and roll it back. */
  readonly dryRun?: boolean | undefined;
  /** Who asked, for the ledger. */
  readonly caller?: string | undefined;
  readonly gitCommit?: string | undefined;
}

export interface RunControls {
  /** Cancels the running statements and skips the rest. The run ends as an error. */
  readonly cancel?: AbortSignal | undefined;
  /** Starts nothing more and returns with the status `running`. Send the same `runKey` again to go on. */
  readonly handOver?: AbortSignal | undefined;
  /** What templates print, which may hold row values. */
  readonly log?: ((message: string) => void) | undefined;
  /** Awaited once the ledger has the run, before any node, and again each time that its key comes back. */
  readonly onStart?: ((run: Run) => Promise<void>) | undefined;
  /** Without it, a transfer fails. */
  readonly transfer?: TransferRunner | undefined;
  /** Where to send OpenLineage events. */
  readonly lineage?: LineageSettings | undefined;
  /** Gets each node's query as it is rendered. */
  readonly compiled?: NodeContext['compiled'] | undefined;
  readonly onPlan?: ((plan: Plan) => void) | undefined;
  readonly onEntry?: ((entry: Entry) => void) | undefined;
}

/** A request as the ledger records it. The caller is by default the local user. */
export type RunRecord = Omit<NewRun, 'scopeId' | 'caller'> & Pick<RunRequest, 'caller'>;

export function recordOf(request: Omit<RunRequest, 'command'> & { readonly command: string }): RunRecord {
  const { command, job, at, caller, gitCommit } = request;
  const { select = [], exclude = [], fullRefresh = false, allowMassDelete = false, transfer } = request;
  const { empty, eventTime, retry } = request;
  const rare = { empty: empty || undefined, eventTime, retried: retry?.nodes };
  const recorded = { select, exclude, fullRefresh, allowMassDelete, transfer, ...rare };
  return { key: request.runKey, command, job, at, caller, gitCommit, request: recorded };
}
