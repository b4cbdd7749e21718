/** A run's entries as the `results` of dbt's `run_results.json`. */
import type { Entry } from '../ledger/entries.js';
import { nodeData } from '../project/context/node-data.js';
import { resultData } from '../project/context/results.js';
import { type DataMap, own } from '../project/data.js';
import type { Manifest } from '../project/manifest.js';
import type { NodeOutcome } from '../project/rendering.js';
import { type OutcomeContext, outcomesOf } from './outcomes.js';

/** Tools look each result up in dbt's manifest, so a node of another kind, such as a report, is listed only if it is not done. */
const DBT_KINDS = ['model', 'seed', 'snapshot', 'test', 'unit_test', 'operation'];

export async function dbtResults(context: OutcomeContext, entries: readonly Entry[]): Promise<DataMap[]> {
  const shown = entries.filter((entry) => DBT_KINDS.includes(entry.kind) || entry.error);
  const outcomes = await outcomesOf(context, shown);
  return shown.flatMap((entry, index) => {
    const outcome = outcomes[index];
    return outcome ? [resultOf(context.project.manifest, entry, outcome, context.databaseName)] : [];
  });
}

function resultOf(manifest: Manifest, entry: Entry, outcome: NodeOutcome, database: string): DataMap {
  const node = own(manifest.nodes, entry.node);
  const data = resultData(node ?? { kind: entry.kind }, outcome);
  const hasCode = node ? 'template' in node : entry.kind === 'operation';
  const isLeftAlone = entry.status === 'skipped' && !entry.error;
  return {
    ...data,
    // Nothing is left to do for a node that --empty or a later run has left alone.
    ...(isLeftAlone && { status: 'no-op', message: entry.warnings[0]?.message ?? null }),
    failures: typeof data.failures === 'string' ? Math.trunc(Number(data.failures)) : (data.failures ?? null),
    ...(entry.kind === 'operation' && hookResult(entry)),
    unique_id: entry.node,
    compiled: hasCode ? outcome.compiledCode !== undefined : null,
    compiled_code: hasCode ? (outcome.compiledCode ?? null) : null,
    relation_name: node && hasCode ? (nodeData(node, database).relation_name ?? null) : null,
  };
}

function hookResult({ name, error }: Entry): DataMap {
  return {
    thread_id: 'main',
    adapter_response: {},
    message: error?.message ?? `${name.replace(/-(on-run-\w+)-/, '.$1.')} passed`,
    failures: error ? 1 : 0,
  };
}
