import type { Settings } from '../database/database.js';
import type { Session } from '../history/session.js';
import type { Plan, StopSignals } from '../ledger/apply.js';
import type { Entry } from '../ledger/entries.js';
import type { Run } from '../ledger/runs.js';
import type { Span } from '../project/event-time.js';
import type { TransferNode } from '../project/manifest.js';
import type { Retry } from './retry.js';

/** Does a transfer, in this process or another. Gives nothing when the run was handed over meanwhile. */
export type TransferRunner = (node: TransferNode, context: NodeContext) => Promise<Entry | undefined>;

/** What a node may know of the run that it is part of. */
export interface NodeContext extends Session, StopSignals {
  readonly run: Run;
  readonly databaseName: string;
  readonly settings: Settings;
  readonly selected: readonly string[];
  readonly fullRefresh: boolean;
  readonly allowMassDelete: boolean;
  /** `ref` and `source` give no rows, and no history is written. */
  readonly empty: boolean;
  /** The ids of the incremental models that lack rows because of such a run. */
  readonly emptiedModels: readonly string[];
  /** What microbatch models cover, in place of their last batches. */
  readonly eventTime?: Span | undefined;
  readonly retry?: Retry | undefined;
  /** The database is one transaction that will be rolled back: write nowhere else. */
  readonly dryRun: boolean;
  /** What templates print. It may hold row values. */
  readonly log: (message: string) => void;
  /** By node id: the queries that this process has rendered, how long each render took, and whether the table is new. */
  readonly compiled: Map<string, { readonly sql: string; readonly ms: number; readonly isNew?: boolean }>;
  readonly transfer?: TransferRunner | undefined;
  readonly onPlan?: ((plan: Plan) => void) | undefined;
}
