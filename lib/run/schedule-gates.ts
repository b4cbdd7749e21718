import { gateNodeOf, gatesOf, nodesRead } from '../nodes/contract/gates.js';
import type { Manifest, ProjectNode } from '../project/manifest.js';
import type { Scheduled } from './order.js';
import type { RunRequest } from './request.js';

const GATED_COMMANDS = ['build', 'run', 'snapshot'];
const READERS = ['model', 'snapshot', 'report'];

/**
 * Puts a check before all that depends on a gated node which the run reads but does not build. `build` also checks
 * the sources that it selects. A node that is built is checked in its own transaction, and needs none.
 */
export function withGates(
  manifest: Manifest,
  schedule: readonly Scheduled[],
  { command, selected }: { readonly command: RunRequest['command']; readonly selected: ReadonlySet<string> },
  ancestors: (id: string) => ReadonlySet<string>,
): Scheduled[] {
  if (!manifest.contracts || !GATED_COMMANDS.includes(command)) return [...schedule];
  const built = new Set(schedule.map(({ node }) => node.id));
  const inputs = schedule.flatMap(({ node }) =>
    READERS.includes(node.kind) && 'dependsOn' in node ? node.dependsOn : [],
  );
  const sources = [...selected].filter((id) => command === 'build' && manifest.nodes[id]?.kind === 'source');
  const checks = nodesRead(manifest, [...inputs, ...sources])
    .filter((node) => !built.has(node.id) && gatesOf(manifest, node).length > 0)
    .map(gateNodeOf);

  const all = [
    ...checks.map((node) => ({ node, after: [...ancestors(node.gated.id)].filter((id) => built.has(id)) })),
    ...schedule,
  ].map(({ node, after }) => {
    const above = ancestors(node.kind === 'contract' ? node.gated.id : node.id);
    return { node, after: [...checks.filter(({ gated }) => above.has(gated.id)).map(({ id }) => id), ...after] };
  });

  // A relationship's parent is built before its child is checked, unless the parent itself waits for the child.
  const waits = new Map(all.map(({ node, after }) => [node.id, after]));
  for (const { node, after } of all) {
    for (const parent of parentsOf(manifest, node.kind === 'contract' ? node.gated : node)) {
      if (built.has(parent) && !waitsFor(waits, parent, node.id)) after.push(parent);
    }
  }
  return all;
}

function parentsOf(manifest: Manifest, node: ProjectNode): string[] {
  const rules = gatesOf(manifest, node).flatMap(({ object }) => object.rules);
  return rules.flatMap(({ check }) => (check.kind === 'reference' ? (check.parent.node ?? []) : []));
}

function waitsFor(waits: ReadonlyMap<string, readonly string[]>, from: string, other: string): boolean {
  const reached = new Set([from]);
  for (const id of reached) for (const earlier of waits.get(id) ?? []) reached.add(earlier);
  return reached.has(other);
}
