import type { NodeContext } from '../engine/context.js';
import { type HostContext, renderHost } from '../engine/render-host.js';
import { AnnalsError } from '../errors.js';
import { str } from '../jinja/index.js';
import { type Entry, endingsOf } from '../ledger/entries.js';
import { fillHoles } from '../ledger/stored-sql.js';
import { relationValueOf } from '../project/context/node-members.js';
import { own } from '../project/data.js';
import { batchResultsSchema } from '../project/event-time.js';
import { findingSchema } from '../project/freshness.js';
import { renderNode } from '../project/render.js';
import type { NodeOutcome } from '../project/rendering.js';
import { secretsOf } from '../project/secrets/secrets.js';

export type OutcomeContext = HostContext & Pick<NodeContext, 'compiled'>;

/** How the nodes of a run ended, with the times and the SQL that dbt's results have. */
export async function outcomesOf(context: OutcomeContext, entries: readonly Entry[]): Promise<NodeOutcome[]> {
  const { database, run, compiled } = context;
  const endings = await endingsOf(database, run.id, [...compiled.keys()]);
  const secrets = secretsOf(context.project);
  const threadOf = threadsOf(entries, endings);
  const outcomes: NodeOutcome[] = [];
  for (const { node: id, status, error, warnings, ms, opened, details } of entries) {
    const ending = endings.get(id);
    if (status === 'skipped' || !ending) {
      outcomes.push({ id, status, message: undefined, ms: 0 });
      continue;
    }
    const code = compiled.get(id)?.sql ?? (await earlierSql(context, id, ending.sql));
    const startMs = ending.finishedMs - ms;
    const compiledMs = startMs + Math.min(compiled.get(id)?.ms ?? 0, ms);
    outcomes.push({
      id,
      status,
      message: error?.message ?? (status === 'warn' ? warnings.at(-1)?.message : undefined),
      ms,
      rows: typeof details.comparedRows === 'number' ? details.comparedRows : opened,
      isNew: compiled.get(id)?.isNew,
      failures: typeof details.failures === 'string' ? details.failures : undefined,
      timing: [phase('compile', startMs, compiledMs), phase('execute', compiledMs, ending.finishedMs)],
      thread: threadOf.get(id),
      freshness: findingSchema.safeParse(details.freshness).data,
      batches: batchResultsSchema.safeParse(details.batches).data,
      // A hook may store this text, and a marker in it would be sent as the secret's value.
      compiledCode: code === undefined ? undefined : secrets.hide(code),
    });
  }
  return outcomes;
}

function phase(name: string, fromMs: number, toMs: number): NonNullable<NodeOutcome['timing']>[number] {
  const iso = (ms: number): string => new Date(ms).toISOString().replace('Z', '000Z');
  return { name, startedAt: iso(fromMs), completedAt: iso(toMs) };
}

/** Numbers the nodes so that those which ran side by side differ. */
function threadsOf(
  entries: readonly Entry[],
  endings: ReadonlyMap<string, { finishedMs: number }>,
): Map<string, number> {
  const spans = entries.map(({ node, ms }) => {
    const end = endings.get(node)?.finishedMs ?? 0;
    return { node, start: end - ms, end };
  });
  const busyUntil: number[] = [];
  const threads = new Map<string, number>();
  for (const { node, start, end } of spans.sort((one, other) => one.start - other.start)) {
    const free = busyUntil.findIndex((time) => time <= start);
    const index = free < 0 ? busyUntil.length : free;
    busyUntil[index] = end;
    threads.set(node, index + 1);
  }
  return threads;
}

/** Of a node that an earlier process of the run rendered. The ledger has no test's SQL, so that is rendered again. */
async function earlierSql(context: OutcomeContext, id: string, stored: string | null): Promise<string | undefined> {
  const { manifest } = context.project;
  const node = own(manifest.nodes, id);
  if (node?.kind === 'test') {
    const runQuery = (): Promise<never> => Promise.reject(new AnnalsError('unsupported', 'The query has run already.'));
    const host = { ...renderHost(context), runQuery, log: () => undefined };
    return renderNode(manifest, node, host).then(
      ({ sql }) => sql,
      () => undefined,
    );
  }
  if (stored === null) return undefined;
  return fillHoles(stored, (input) => {
    const parent = own(manifest.nodes, input);
    return parent ? str(relationValueOf(parent, context.databaseName)) : input;
  });
}
