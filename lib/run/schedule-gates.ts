import { type GateNode, gateNodeOf, gatesOf, nodesRead } from '../engine/gates/gates.js';
import type { Manifest, ProjectNode } from '../project/manifest.js';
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

/** The nodes that the relationships in a node's contracts refer to. */
export function relationshipParents(
  manifest: Manifest,
  command: RunRequest['command'],
  node: ProjectNode | GateNode,
): string[] {
  if (!isGated(manifest, command)) return [];
  const rules = gatesOf(manifest, node.kind === 'contract' ? node.gated : node).flatMap(({ object }) => object.rules);
  return rules.flatMap(({ check }) => ('parent' in check ? (check.parent.node ?? []) : []));
}

function isGated({ contracts }: Manifest, command: RunRequest['command']): boolean {
  return contracts !== undefined && GATED_COMMANDS.includes(command);
}
