import { Dict, type Value } from '../../jinja/index.js';
import { type DataMap, own, toValue } from '../data.js';
import { BATCH_SIZES, type BatchResults, type Span, splitSpan } from '../event-time.js';
import type { Manifest, ProjectNode } from '../manifest.js';
import { Moment } from '../python/datetime.js';
import { type Members, Module } from '../python/objects.js';
import type { NodeOutcome } from '../rendering.js';
import { withCompiledCode } from './node-data.js';
import { nodeValue } from './node-members.js';
import { withPrimaryKey } from './primary-keys.js';

/** A result as dbt's `to_dict()` and `run_results.json` have it, less what they say of the node itself. */
export function resultData(node: Pick<ProjectNode, 'config'> & { kind: string }, outcome: NodeOutcome): DataMap {
  const { status, failures, timing = [], thread = 1 } = outcome;
  const response = responseOf(node, outcome);
  const count = failures !== undefined && /^-?\d+$/.test(failures) ? Number(failures) : failures;
  return {
    status,
    timing: timing.map(({ name, startedAt, completedAt }) => ({
      name,
      started_at: startedAt,
      completed_at: completedAt,
    })),
    thread_id: `Thread-${thread} (worker)`,
    execution_time: outcome.ms / 1000,
    adapter_response: response,
    message: outcome.message ?? (status === 'success' ? (response._message ?? null) : null),
    failures: count ?? (status === 'pass' ? 0 : null),
    batch_results: null,
    ...(outcome.batches && batchData(node, outcome, outcome.batches)),
  };
}

/** dbt lists each batch, and has a status for a model that got only some of them done. */
function batchData({ config }: Pick<ProjectNode, 'config'>, { status }: NodeOutcome, ended: BatchResults): DataMap {
  const size = BATCH_SIZES.find((one) => one === config?.batch_size) ?? 'day';
  const each = (spans: readonly Span[]): string[][] =>
    spans.flatMap((span) => splitSpan(span, size)).map((batch) => batch.map((time) => time.replace('Z', '+00:00')));
  return {
    status: ended.failed.length > 0 && ended.successful.length > 0 ? 'partial success' : status,
    ...(status === 'success' && { message: 'SUCCESS' }),
    failures: 0,
    batch_results: { successful: each(ended.successful), failed: each(ended.failed) },
  };
}

/** PostgreSQL's answer to the statement with which dbt would build the node. */
function responseOf(
  { kind, config }: Parameters<typeof resultData>[0],
  { status, rows = 0, isNew, batches }: NodeOutcome,
): DataMap {
  const response = (code: string, count: number, text = `${code} ${count}`): DataMap => ({
    _message: text,
    code,
    rows_affected: count,
  });
  if (status === 'error' || status === 'skipped' || batches) return {};
  if (status !== 'success') return response('SELECT', kind === 'unit_test' ? rows : 1);
  if (kind === 'seed') return response('INSERT', rows);
  if (config?.materialized === 'view') return response('CREATE VIEW', -1, 'CREATE VIEW');
  const isCreated = isNew || config?.materialized === 'table' || config?.materialized === 'materialized_view';
  return isCreated ? response('SELECT', rows) : response('INSERT', rows, `INSERT 0 ${rows}`);
}

/** `results`, for `on-run-end`. */
export function resultsValue(manifest: Manifest, outcomes: readonly NodeOutcome[], database: string): Value[] {
  return outcomes.flatMap((outcome) => {
    const node = own(manifest.nodes, outcome.id);
    if (!node) return [];
    const data = { ...resultData(node, outcome), agate_table: null };
    const fields = Object.entries(data).map(([key, item]): [string, Value] => [key, toValue(item)]);
    let shown: Value | undefined;
    const shownNode = (): Value => {
      shown ??= nodeValue(withCompiledCode(withPrimaryKey(manifest, node), outcome.compiledCode), database);
      return shown;
    };
    return new Module('RunResult', {
      ...Object.fromEntries(fields),
      ...(node.kind === 'source' && freshnessMembers(outcome)),
      timing: (outcome.timing ?? []).map(timingValue),
      get node(): Value {
        return shownNode();
      },
      to_dict: () => new Dict([...fields, ['node', shownNode()]]),
    });
  });
}

/** dbt tells a stale source from one that could not be read by its status. */
function freshnessMembers({ status, freshness }: NodeOutcome): Members {
  if (!freshness) return { status: status === 'error' ? 'runtime error' : status };
  const { loadedAt, checkedAt, ageSeconds } = freshness;
  return {
    max_loaded_at: Moment.parse(loadedAt) ?? null,
    snapshotted_at: Moment.parse(checkedAt) ?? null,
    age: ageSeconds,
  };
}

/** Its times are datetimes in UTC, without a zone. */
function timingValue({ name, startedAt, completedAt }: NonNullable<NodeOutcome['timing']>[number]): Value {
  const momentOf = (time: string): Value => Moment.parse(time.replace(/Z$/, '')) ?? null;
  return new Module('TimingInfo', {
    name,
    started_at: momentOf(startedAt),
    completed_at: momentOf(completedAt),
    to_dict: () => toValue({ name, started_at: startedAt, completed_at: completedAt }),
  });
}
