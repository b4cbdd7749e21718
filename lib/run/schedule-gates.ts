import { type GateNode, gateNodeOf, gatesOf, nodesRead } from '../engine/gates/gates.js';
import { reach } from '../project/edges.js';
import type { Manifest, ProjectNode } from '../project/manifest.js';
import type { Scheduled } from './order.js';
import type { RunRequest } from './request.js';

const GATED_COMMANDS = ['build', 'run', 'snapshot'];
const READERS = ['model', 'snapshot', 'report'];

/**
 * A check for each gated node which the run reads but does not build. `build` also checks the sources that it selects.
 * A node that is built is checked in its own transaction, and needs none.
 */
export function checksFor(
  manifest: Manifest,
  nodes: readonly ProjectNode[],
  { command, selected }: { readonly command: RunRequest['command']; readonly selected: ReadonlySet<string> },
): GateNode[] {
  if (!isGated(manifest, command)) return [];
  const built = new Set(nodes.map(({ id }) => id));
  const inputs = nodes.flatMap((node) => (READERS.includes(node.kind) ? node.dependsOn : []));
  const sources = [...selected].filter((id) => command === 'build' && manifest.nodes[id]?.kind === 'source');
  return nodesRead(manifest, [...inputs, ...sources])
    .filter((node) => !built.has(node.id) && gatesOf(manifest, node).length > 0)
    .map(gateNodeOf);
}

/** A relationship's parent is built before its child is checked, unless the parent itself waits for the child. */
export function withRelationships(
  manifest: Manifest,
  command: RunRequest['command'],
  schedule: readonly Scheduled[],
): Scheduled[] {
  const waits = new Map(schedule.map(({ node, after }) => [node.id, after]));
  for (const { node } of isGated(manifest, command) ? schedule : []) {
    for (const parent of parentsOf(manifest, node.kind === 'contract' ? node.gated : node)) {
      if (!waits.has(parent) || reach([parent], waits).has(node.id)) continue;
      waits.set(node.id, [...(waits.get(node.id) ?? []), parent]);
    }
  }
  return schedule.map(({ node }) => ({ node, after: waits.get(node.id) ?? [] }));
}

function isGated({ contracts }: Manifest, command: RunRequest['command']): boolean {
  return contracts !== undefined && GATED_COMMANDS.includes(command);
}

function parentsOf(manifest: Manifest, node: ProjectNode): string[] {
  const rules = gatesOf(manifest, node).flatMap(({ object }) => object.rules);
  return rules.flatMap(({ check }) => (check.kind === 'reference' ? (check.parent.node ?? []) : []));
}
