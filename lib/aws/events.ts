import { z } from 'zod';
import { type Entry, hasFailed, isOfNode } from '../ledger/entries.js';
import type { Run } from '../ledger/runs.js';

const MOST_NODES = 50;
const MOST_LINES = 100;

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

/** One message for people about all of a run's events. SNS takes a subject of up to 99 ASCII characters. */
export function messageAbout(
  deployment: string,
  run: Run,
  events: readonly RunEvent[],
): { subject: string; text: string } {
  const types = [...new Set(events.map(({ type }) => type.replace('_', ' ')))];
  const lines = events.flatMap(linesAbout);
  const text = [
    `${run.job ? `The job ${run.job}` : `A manual ${run.command}`} of ${deployment}, started ${run.startedAt.slice(0, 19).replace('T', ' ')} UTC:`,
    '',
    ...lines.slice(0, MOST_LINES).map((line) => line.slice(0, 500)),
    ...(lines.length > MOST_LINES ? [`And ${lines.length - MOST_LINES} more.`] : []),
    '',
    `For the details: annals runs ${run.id} --stack STACK`,
  ];
  return { subject: `${deployment}: ${types.join(', ')}`.slice(0, 99), text: text.join('\n') };
}

function linesAbout(event: RunEvent): string[] {
  if (event.type === 'schema_changed') return [`The columns of ${event.node} changed: ${event.changes.join('; ')}.`];
  if (event.type === 'contract_changed') {
    return [`The contract ${event.contract} changed. Its version was ${event.previous} and is ${event.version}.`];
  }
  if (event.type === 'contract_broken') {
    return [`${event.node} breaks the contract ${event.contract} ${event.version}: ${event.rules.join(', ')}.`];
  }
  if (event.type === 'failed') {
    return [
      `The run failed. Nodes that failed: ${event.failed}. Skipped: ${event.skipped}.`,
      ...event.nodes.map(
        ({ kind, name, code, sqlState }) => `  ${kind} ${name}: ${code}${sqlState ? ` (SQLSTATE ${sqlState})` : ''}`,
      ),
    ];
  }
  const version = `Version ${event.version} of ${event.report}${event.period ? ` for ${event.period}` : ''}`;
  return event.type === 'restated'
    ? [`${version} differs from the approved one, which stays correct. Cause: ${event.cause}.`]
    : [`${version} awaits approval.`];
}
