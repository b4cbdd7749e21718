import { z } from 'zod';
import { type Entry, hasFailed, isOfNode } from '../../ledger/entries.js';
import type { Run } from '../../ledger/runs.js';
import type { PendingApproval } from '../../ledger/webhook-queue.js';

const MOST_NODES = 50;

/** Only these fields leave the ledger. A period's name is the one value among them. */
const nodeEvent = z.union([
  z.object({
    type: z.enum(['awaiting_approval', 'restated']),
    report: z.string(),
    period: z.string().nullable(),
    version: z.number(),
    cause: z.string().nullable(),
  }),
  z.object({ type: z.literal('schema_changed'), node: z.string(), changes: z.array(z.string()) }),
  z.object({ type: z.literal('contract_changed'), contract: z.string(), version: z.string(), previous: z.string() }),
  z.object({
    type: z.literal('contract_broken'),
    contract: z.string(),
    version: z.string(),
    node: z.string(),
    code: z.string(),
    failed: z.number(),
    errors: z.number(),
    rules: z.array(z.string()),
  }),
]);

interface FailedEvent {
  readonly type: 'failed';
  readonly failed: number;
  readonly skipped: number;
  readonly nodes: readonly { name: string; kind: string; code: string | null; sqlState: string | null }[];
}

/** `id` is the same each time that an event is sent. */
export type RunEvent = (z.infer<typeof nodeEvent> | FailedEvent) & { readonly id: string };

export function eventsOf(run: Run, entries: readonly Entry[]): RunEvent[] {
  const ofNodes = entries.flatMap(({ node, details: { events } }) =>
    (Array.isArray(events) ? events : []).flatMap((stored, index) => {
      const event = nodeEvent.safeParse(stored).data;
      return event ? { ...event, id: `${node}/${index}` } : [];
    }),
  );
  return run.status === 'error' ? [{ ...failure(entries.filter(isOfNode)), id: 'failed' }, ...ofNodes] : ofNodes;
}

function failure(entries: readonly Entry[]): FailedEvent {
  const failed = entries.filter(hasFailed);
  const skipped = entries.filter(({ status, error }) => status === 'skipped' && error);
  // A run that is cancelled between two nodes has only skipped ones.
  const nodes = (failed.length > 0 ? failed : skipped)
    .slice(0, MOST_NODES)
    .map(({ name, kind, error }) => ({ name, kind, code: error?.code ?? null, sqlState: error?.sqlState ?? null }));
  return { type: 'failed', failed: failed.length, skipped: skipped.length, nodes };
}

/** By the action in the approvals' log. `signed` is a signature that leaves the version short of its quorum. */
const DECISION_TYPES = {
  sign: 'signed',
  approve: 'approved',
  reject: 'rejected',
  revoke: 'revoked',
  withdraw: 'withdrawn',
} as const;

export interface DecisionEvent extends Pick<PendingApproval, 'report' | 'period' | 'version' | 'by' | 'verified'> {
  readonly type: (typeof DECISION_TYPES)[PendingApproval['action']];
  readonly id: string;
}

export function eventOfDecision(decision: PendingApproval): DecisionEvent {
  const { report, sequence, action, period, version, by, verified } = decision;
  return { type: DECISION_TYPES[action], id: `${report}/${sequence}`, report, period, version, by, verified };
}
