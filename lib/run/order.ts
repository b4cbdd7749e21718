import type { GateNode } from '../engine/gates/gates.js';
import { type Edges, edgesOf, parentsFirst, reach } from '../project/edges.js';
import type { Manifest, ProjectNode, UnitTestNode } from '../project/manifest.js';
import type { RunRequest } from './request.js';
import { checksFor, relationshipParents } from './schedule-gates.js';
import { type TrackingNode, withTracking } from './schedule-tracking.js';

export interface Scheduled {
  readonly node: ProjectNode | GateNode | TrackingNode;
  /** The nearest nodes of this run that must end first. If one fails, or is skipped for a failure, this one is skipped. */
  readonly after: readonly string[];
}

const KINDS: Record<RunRequest['command'], readonly ProjectNode['kind'][]> = {
  build: ['seed', 'model', 'snapshot', 'test', 'unit_test', 'report', 'approvals', 'transfer'],
  run: ['model', 'report', 'approvals'],
  snapshot: ['snapshot'],
  seed: ['seed'],
  test: ['test', 'unit_test'],
  transfer: ['transfer'],
  'source freshness': ['source'],
};

/** The selected nodes that a command runs, each after all that it waits for. */
export function scheduleNodes(
  manifest: Manifest,
  selected: ReadonlySet<string>,
  command: RunRequest['command'],
): Scheduled[] {
  const nodes = Object.values(manifest.nodes).filter(
    (node) =>
      selected.has(node.id) &&
      KINDS[command].includes(node.kind) &&
      !(node.kind === 'source' && !node.freshness) &&
      // An ephemeral model has nothing to run. A broken one fails, and so holds back its readers.
      !(node.kind === 'model' && node.materialized === 'ephemeral' && !node.fault),
  );
  const checks = checksFor(manifest, nodes, { command, selected });
  const edges = edgesOf(manifest);
  const byId = new Map(nodes.map((node) => [node.id, node]));

  // As in dbt, a node waits for a test if it is downstream of all that the test reads. Other tests do not wait.
  const checkGuards = checks.map(({ id, gated }) => ({ id, reads: [gated.id] }));
  const testGuards = nodes.flatMap(({ id, kind, dependsOn }) => (kind === 'test' ? { id, reads: dependsOn } : []));
  const unitTests = command === 'build' ? nodes.filter((node) => node.kind === 'unit_test') : [];
  const untested = nearestWaits(edges, byId, checkGuards, unitTests);
  const tested = command === 'build' ? nearestWaits(edges, byId, [...checkGuards, ...testGuards], unitTests) : untested;
  const afterOf = (id: string): string[] => {
    const node = byId.get(id);
    if (node?.kind !== 'unit_test') return (node?.kind === 'test' ? untested : tested).get(id) ?? [];
    // It runs when its model could.
    return (tested.get(node.model) ?? []).filter((other) => !edges.children.get(node.model)?.includes(other));
  };

  const ordered = parentsFirst(byId.keys(), afterOf).flatMap((id) => byId.get(id) ?? []);
  const schedule = withRelationships(manifest, command, [
    ...checks.map((node) => ({ node, after: untested.get(node.gated.id) ?? [] })),
    ...ordered.map((node) => ({ node, after: afterOf(node.id) })),
  ]);
  return withTracking(manifest, schedule, untested);
}

/** A relationship's parent is built before its child is checked, unless the parent itself waits for the child. */
function withRelationships(
  manifest: Manifest,
  command: RunRequest['command'],
  schedule: readonly Scheduled[],
): Scheduled[] {
  const waits = new Map(schedule.map(({ node, after }) => [node.id, after]));
  for (const { node } of schedule) {
    if (node.kind === 'tracked') continue;
    for (const parent of relationshipParents(manifest, command, node)) {
      if (!waits.has(parent) || reach([parent], waits).has(node.id)) continue;
      waits.set(node.id, [...(waits.get(node.id) ?? []), parent]);
    }
  }
  return schedule.map(({ node }) => ({ node, after: waits.get(node.id) ?? [] }));
}

/** A test or a contract's check, which holds back what lies below all the nodes that it reads. */
interface Guard {
  readonly id: string;
  readonly reads: readonly string[];
}

/** For each node of the project, the nearest nodes above it that run, the guards in between, and its own unit tests. */
function nearestWaits(
  { parents, children }: ReturnType<typeof edgesOf>,
  running: ReadonlyMap<string, unknown>,
  guards: readonly Guard[],
  unitTests: readonly UnitTestNode[],
): Map<string, string[]> {
  const guarded = new Map(Array.from(parents.keys(), (id): [string, string[]] => [id, []]));
  for (const { id, reads } of guards) for (const held of firstBelowAll(reads, children)) guarded.get(held)?.push(id);
  for (const { id, model } of unitTests) guarded.get(model)?.push(id);

  const waits = new Map<string, string[]>();
  const parentsOf = (id: string): readonly string[] => parents.get(id) ?? [];
  for (const id of parentsFirst(parents.keys(), parentsOf)) {
    const above = parentsOf(id).flatMap((parent) => (running.has(parent) ? parent : (waits.get(parent) ?? [])));
    waits.set(id, [...new Set([...above, ...(guarded.get(id) ?? [])])]);
  }
  return waits;
}

/** The topmost nodes that lie below every one of `ids`. What lies below those waits for them. */
function firstBelowAll(ids: readonly string[], children: Edges): Iterable<string> {
  const childrenOf = (id: string): readonly string[] => children.get(id) ?? [];
  if (ids.length < 2) return ids.flatMap(childrenOf);
  const [first = [], ...others] = ids.map((id) => reach(childrenOf(id), children));
  const common = [...first].filter((id) => others.every((below) => below.has(id)));
  const topmost = new Set(common);
  for (const id of common) for (const child of childrenOf(id)) topmost.delete(child);
  return topmost;
}
