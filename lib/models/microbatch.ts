/**
 * dbt's `microbatch` strategy. Each batch commits with an entry of its own, so a long load can be handed over between
 * two of them and none is done twice. The model's entry comes last, and sums them up.
 */
import { json, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { type Ending, execute, inputsOf, recordOutcome } from '../engine/execute.js';
import { LATER_HOOKS, resumeHooksAfterCommit } from '../engine/hooks.js';
import type { Part, RecordedQuery } from '../engine/materialize.js';
import { AnnalsError } from '../errors.js';
import { counted as countOf } from '../files/text/counted.js';
import { awaitWork } from '../ledger/apply.js';
import { describeRelationNow, type Target } from '../ledger/describe.js';
import { type Entry, hasFailed, MICROBATCH, microbatchEntriesOf, withFinalStatus } from '../ledger/entries.js';
import { counted, named, note, warn } from '../ledger/steps.js';
import { batchEnd, batchLabel, batchStart, joinSpans, type Span, splitSpan } from '../project/event-time.js';
import type { MicrobatchOptions, ModelNode } from '../project/manifest.js';

/** A dry run is one transaction, which holds the locks of every batch until its end. */
const MOST_BATCHES_OF_DRY_RUN = 50;

/** `extendsTable`: the batch adds to the table even under a full refresh, since an earlier one has replaced it. */
type RunBatch = (node: ModelNode, part: Part, place: { isFirst: boolean; extendsTable: boolean }) => Promise<Ending>;

export async function runMicrobatches(
  node: ModelNode,
  options: MicrobatchOptions,
  context: NodeContext,
  runBatch: RunBatch,
): Promise<Ending> {
  const startedAt = performance.now();
  const { database, run } = context;
  const { size } = options;
  // In this order: a table that this run's first batch has made is then never seen without that batch's entry.
  const { kind } = await describeRelationNow(database, node.relation);
  const earlier = new Map((await microbatchEntriesOf(database, run.id, node.id)).map((entry) => [entry.node, entry]));
  const [begunAt] = [...earlier.keys()].map((id) => id.slice(node.id.length + 1));
  const retried = context.retry?.batches[node.id];
  const isIncremental = kind === 'table' && !(node.fullRefresh ?? context.fullRefresh);
  const [start, end] = spanOf(options, context, isIncremental);
  const spans: Span[] = retried && kind === 'table' ? retried.failed : [[begunAt ?? start, end]];
  const all = spans.flatMap((span) => splitSpan(span, size));
  const batches = all.slice(context.empty ? -1 : context.dryRun ? -MOST_BATCHES_OF_DRY_RUN : 0);
  const isRetry = spans === retried?.failed;

  const ended: { span: Span; entry: Entry }[] = [];
  let recorded: RecordedQuery | undefined;
  let mayBeRunning = true;
  for (const [index, span] of batches.entries()) {
    const id = `${node.id}@${span[0]}`;
    let entry = earlier.get(id);
    if (!entry && mayBeRunning) {
      mayBeRunning = false;
      const begun = await awaitWork(database, { run: run.id, node: id }, context);
      if (begun && 'running' in begun) return undefined;
      entry = begun?.entry;
    } else if (!entry && context.handOver?.aborted) return undefined;
    if (!entry && context.cancel?.aborted) break;

    const part: Part = {
      task: { id, name: `${node.name} ${batchLabel(span[0], size)}`, kind: MICROBATCH, relation: node.relation },
      span,
      onPlanned: (query) => {
        recorded = query;
      },
    };
    // As in dbt, the first batch has the pre-hooks, and the last one the post-hooks.
    const hooks = {
      preHooks: node.preHooks.filter((hook) => index === 0 || hook.isHeader),
      postHooks: index === batches.length - 1 ? node.postHooks : [],
    };
    const batch = { ...node, ...hooks };
    entry = entry
      ? await resumeHooksAfterCommit(batch, context, withFinalStatus(entry))
      : await runBatch(batch, part, { isFirst: index === 0, extendsTable: index > 0 || isRetry });
    if (!entry) return undefined;
    ended.push({ span, entry });
    if (index === 0 && hasFailed(entry)) break;
  }

  const entries = ended.map(({ entry }) => entry);
  const successful = ended.filter(({ entry }) => !entry.error).map(({ span }) => span);
  const done = new Set(successful);
  const failed = batches.filter((span) => !done.has(span));
  const results = {
    successful: joinSpans([...(isRetry ? (retried?.successful ?? []) : []), ...successful]),
    failed: joinSpans(failed),
  };
  const total = (count: 'opened' | 'closed'): number => entries.reduce((sum, entry) => sum + entry[count], 0);
  const counts = { opened: total('opened'), closed: total('closed') };
  const warnings = [
    ...new Map(entries.flatMap((entry) => entry.warnings).map((warning) => [warning.message, warning])).values(),
    ...(batches.length < all.length && !context.empty ? [dryRunWarning(batches.length, all.length)] : []),
  ].slice(0, 20);

  if (failed.length > 0) {
    const error = failureOf(entries, failed.length, batches.length);
    const outcome = { status: 'error', error, warnings, details: { batches: results }, entry: counts } as const;
    return recordOutcome(node, context, outcome, startedAt);
  }
  // The batches of a history model under --empty, or those that a later run has overtaken.
  if (entries.every(({ status }) => status === 'skipped')) {
    return recordOutcome(node, context, { status: 'skipped', warnings }, startedAt);
  }
  const details = Object.entries({
    ...entries.at(-1)?.details,
    // The last batch has run them.
    [LATER_HOOKS]: undefined,
    memo: entries[0]?.details.memo,
    emptied: entries.find((entry) => entry.details.emptied)?.details.emptied,
    batches: results,
  });
  const steps = named(
    'sum up the batches',
    counted(counts),
    warnings.map(({ code, message }) => warn(code, message)),
    details.flatMap(([key, value]) =>
      value === undefined || key === 'events' ? [] : note(key, sql`select ${json(value)}`),
    ),
  );
  const inputs = inputsOf(context.project.manifest, node.dependsOn);
  return execute(
    node,
    context,
    async () => ({ materialized: node.materialized, extendsTable: true, inputs, ...recorded, steps }),
    startedAt,
  );
}

/** Throws unless a batch may be merged into the table that is there. */
export function checkBatch({ name, path, incremental }: ModelNode, { run }: NodeContext, { history }: Target): void {
  if (incremental.uniqueKey.length === 0) {
    throw new AnnalsError('bad_config', `On PostgreSQL, microbatch merges by a key. Give ${name} a unique_key.`, {
      location: { file: path },
    });
  }
  // The ledger's own check goes by the entry's node, which is another for each batch.
  if (history && history.last.clock > run.clock) {
    throw new AnnalsError(
      'clock_backwards',
      `${name} was last written at ${history.last.clock}, after this run's clock, ${run.clock}. ` +
        'History only moves forward: to load earlier batches, use --event-time-start and --event-time-end.',
    );
  }
}

/** What a run covers: the span that it was given, the last batches, or all since `begin`. */
export function spanOf(
  { size, begin, lookback }: MicrobatchOptions,
  context: NodeContext,
  isIncremental: boolean,
): Span {
  const { eventTime, retry, run } = context;
  const end = batchEnd(eventTime?.[1] ?? retry?.clock ?? run.clock, size);
  return [eventTime?.[0] ?? (isIncremental ? batchStart(end, size, -lookback - 1) : begin), end];
}

function failureOf(entries: readonly Entry[], failed: number, total: number): NonNullable<Entry['error']> {
  const first = entries.find(({ error }) => error);
  const kept = failed < total ? ' The others are written, and annals retry does only these.' : '';
  const summary = `${failed} of ${countOf(total, 'batch', 'batches')} failed or did not run.${kept}`;
  if (!first?.error) return { code: 'cancelled', message: `The run was cancelled. ${summary}` };
  return { ...first.error, message: `${summary}\nThe first was ${first.name}: ${first.error.message}` };
}

function dryRunWarning(tried: number, total: number): Entry['warnings'][number] {
  return { code: 'batches_left_out', message: `The dry run tried only the last ${tried} of ${total} batches.` };
}
