import type { GateNode } from '../nodes/contract/gates.js';
import type { Manifest, ProjectNode } from '../project/manifest.js';
import type { RunRequest } from './request.js';
import { withGates } from './schedule-gates.js';

export type RunnableNode = Exclude<ProjectNode, { kind: 'source' }>;

export interface Scheduled {
  readonly node: RunnableNode | GateNode;
  /** Nodes of this run that must end first. If one of them fails, this one is skipped. */
  readonly after: readonly string[];
}

const KINDS: Record<RunRequest['command'], readonly ProjectNode['kind'][]> = {
  build: ['seed', 'model', 'snapshot', 'test', 'report', 'approvals', 'transfer'],
  run: ['model', 'report', 'approvals'],
  snapshot: ['snapshot'],
  seed: ['seed'],
  test: ['test'],
  transfer: ['transfer'],
};

/** The selected nodes that a command runs, each after all that it waits for. */
export function scheduleNodes(
  manifest: Manifest,
  selected: ReadonlySet<string>,
  command: RunRequest['command'],
): Scheduled[] {
  const ancestors = ancestorsIn(manifest);
  const nodes = Object.values(manifest.nodes).filter(
    (node): node is RunnableNode =>
      selected.has(node.id) &&
      KINDS[command].includes(node.kind) &&
      !(node.kind === 'model' && node.materialized === 'ephemeral'),
  );
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const tests = nodes.filter((node) => node.kind === 'test' && node.dependsOn.length > 0);

  const scheduled = new Map<string, Scheduled>();
  const visit = (node: RunnableNode): void => {
    if (scheduled.has(node.id)) return;
    const above = ancestors(node.id);
    // As in dbt, a test stands before everything that is downstream of all it reads.
    const gates = node.kind === 'test' ? [] : tests.filter((test) => test.dependsOn.every((id) => above.has(id)));
    const after = [...[...above].flatMap((id) => byId.get(id) ?? []), ...gates];
    for (const earlier of after) visit(earlier);
    scheduled.set(node.id, { node, after: after.map(({ id }) => id) });
  };
  for (const node of nodes) visit(node);
  return withGates(manifest, [...scheduled.values()], { command, selected }, ancestors);
}

function ancestorsIn({ nodes }: Manifest): (id: string) => ReadonlySet<string> {
  const known = new Map<string, ReadonlySet<string>>();
  const ancestors = (id: string): ReadonlySet<string> => {
    const found = known.get(id) ?? new Set(nodes[id]?.dependsOn.flatMap((parent) => [parent, ...ancestors(parent)]));
    known.set(id, found);
    return found;
  };
  return ancestors;
}
