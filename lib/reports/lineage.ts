import { sha256 } from '../files/text/hash.js';
import { isTrackingNode, trackingNodeOf } from '../history/tracked.js';
import type { Lineage, LineageStep, SnapshotStep, UpstreamEntries } from '../ledger/report-lineages.js';

type Reads = UpstreamEntries['reads'];

export interface TracedLineage {
  readonly lineage: Lineage;
  /** It decides the logic number. */
  readonly logicHash: string;
  /** The part of the logic that the lineage lacks, since it made a tracked input. */
  readonly behindTracking: readonly string[];
}

/** What made a model's rows as they are now, by the ledger's entries. */
export function traceLineage(upstream: UpstreamEntries, model: string, timezone: string): TracedLineage {
  const lineage: Lineage = { format: 1, timezone, steps: trace(upstream, model, { followsTracking: true }) };
  // An edit of an incremental model is a change of logic, whether or not its rows are tracked.
  const all = authoredIn(trace(upstream, model, { followsTracking: false }));
  const own = authoredIn(lineage.steps);
  const behindTracking = all.filter((text) => !own.includes(text));
  return { lineage, logicHash: logicHashOf(lineage, behindTracking), behindTracking };
}

export function logicHashOf({ steps }: Lineage, behindTracking: readonly string[]): string {
  return sha256([...new Set([...authoredIn(steps), ...behindTracking])].sort().join('\n'));
}

/** A text for each model's template and each seed's rows. */
function authoredIn(steps: readonly LineageStep[]): string[] {
  return steps.flatMap((step) => {
    if (step.type === 'seed') return JSON.stringify([step.node, step.upload, step.columns]);
    return step.type === 'model' ? JSON.stringify([step.node, step.template]) : [];
  });
}

function trace(
  upstream: UpstreamEntries,
  model: string,
  { followsTracking }: { readonly followsTracking: boolean },
): LineageStep[] {
  const entries = new Map(upstream.entries.map((entry) => [`${entry.run} ${entry.node}`, entry]));
  const indexByStep = new Map<string, number>();
  const visited = new Map<Reads, Map<string, number>>();
  const steps: LineageStep[] = [];

  const stepOf = (node: string, reads: Reads): LineageStep => {
    const { kind = 'model', name: relation = node, run } = reads[node] ?? {};
    const tracking = followsTracking ? reads[trackingNodeOf(node)] : undefined;
    const { table, batch } = (tracking?.kind === 'tracked' ? tracking : reads[node]) ?? {};
    const untracked = tracking?.why === undefined ? {} : { untracked: tracking.why };
    const snapshot = upstream.snapshots.find(({ id }) => id === table);
    if (snapshot && batch) return { type: 'snapshot', node, name: snapshot.name, relation, table: snapshot.id, batch };
    const entry = entries.get(`${run} ${node}`);
    const identity = { node, name: entry?.name ?? relation, relation };
    if (kind === 'seed' && entry?.upload && entry.columns) {
      return { type: 'seed', ...identity, upload: entry.upload, columns: entry.columns };
    }
    if (kind !== 'model' || !entry?.sql) return { type: 'live', ...identity, kind, ...untracked };
    // A view reads its inputs when it is read; a table read them when it was built.
    const holes = entry.inputs.filter((input) => !isTrackingNode(input));
    const inputs = Object.fromEntries(holes.map((input) => [input, visit(input, entry.reads ?? reads)]));
    const incremental = entry.materialized === 'incremental';
    return { type: 'model', ...identity, sql: entry.sql, template: entry.template, inputs, incremental, ...untracked };
  };

  const visit = (node: string, reads: Reads): number => {
    const known = visited.get(reads) ?? new Map<string, number>();
    visited.set(reads, known);
    let index = known.get(node);
    if (index !== undefined) return index;
    const step = stepOf(node, reads);
    index = indexByStep.get(JSON.stringify(step)) ?? steps.push(step) - 1;
    indexByStep.set(JSON.stringify(step), index);
    known.set(node, index);
    return index;
  };

  visit(model, upstream.reads);
  return steps;
}

/** The newest batch that a lineage read of each snapshot, by the table's id. */
export function snapshotsReadBy({ steps }: Lineage): Map<string, SnapshotStep> {
  const snapshots = steps.filter((step) => step.type === 'snapshot').sort((one, other) => one.batch - other.batch);
  return new Map(snapshots.map((step) => [step.table, step]));
}
