import { isSameRelation } from '../database/sql.js';
import type { Task } from '../engine/execute.js';
import { gateNodeOf } from '../engine/gates/gates.js';
import { type Edges, reach } from '../project/edges.js';
import type { Manifest, ProjectNode } from '../project/manifest.js';
import { trackedReaders } from '../project/tracked-inputs.js';
import { trackingTask } from '../snapshots/tracking/tracked-snapshot.js';

/** The tracking of one input, once in a run however many reports share it. It has an entry of its own. */
export interface TrackingNode extends Task {
  readonly kind: 'tracked';
  readonly input: ProjectNode;
}

interface Waiting<Node> {
  readonly node: Node;
  readonly after: readonly string[];
}

/** Puts the tracking of each input before the scheduled nodes that read it. `waits` has what each input waits for. */
export function withTracking<Node extends Task>(
  manifest: Manifest,
  schedule: readonly Waiting<Node>[],
  waits: Edges,
): Waiting<Node | TrackingNode>[] {
  const scope = { project: manifest.project, targetSchema: manifest.target.schema };
  const scheduled = new Set(schedule.map(({ node }) => node.id));
  const readers = trackedReaders(manifest);
  const afterById = new Map(schedule.map(({ node, after }) => [node.id, after]));
  // A source may name the table of a seed or a model, whose readers must not get its rows of the last run.
  const buildersOf = (input: ProjectNode): string[] =>
    schedule
      .filter(({ node }) => ['seed', 'model'].includes(node.kind) && isSameRelation(node.relation, input.relation))
      .map(({ node }) => node.id)
      .filter((id) => id !== input.id && ![...reach([id], afterById)].some((one) => readers.get(one)?.includes(input)));
  return schedule.flatMap(({ node, after }) => {
    const tracking = (readers.get(node.id) ?? []).map((input): Waiting<TrackingNode> => {
      const own = [input.id, gateNodeOf(input).id].filter((id) => scheduled.has(id));
      return {
        node: { ...trackingTask(input, scope), kind: 'tracked', input },
        after: [...(own.length > 0 ? own : (waits.get(input.id) ?? [])), ...buildersOf(input)],
      };
    });
    const first = tracking.filter((one) => !scheduled.has(one.node.id));
    for (const one of first) scheduled.add(one.node.id);
    return [...first, { node, after: [...after, ...tracking.map((one) => one.node.id)] }];
  });
}
