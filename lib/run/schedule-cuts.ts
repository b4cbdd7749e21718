/** Which snapshots of a run read their sources together, and why some cannot. */
import { nodesRead } from '../engine/gates/gates.js';
import { parentsFirst } from '../project/edges.js';
import type { Manifest, ProjectNode } from '../project/manifest.js';
import type { Scheduled } from './order.js';

export interface Cut {
  /** From 1. A later cut is of the snapshots that wait for those of an earlier one. */
  readonly number: number;
  readonly members: readonly Scheduled[];
  /** All that any member waits for. */
  readonly after: readonly string[];
}

export interface CutSchedule {
  /** By a member's id. A snapshot that would be the only member has none. */
  readonly cuts: ReadonlyMap<string, Cut>;
  /** By a snapshot's id: why its rows are not of the same moment as the others'. */
  readonly whyOwn: ReadonlyMap<string, string>;
}

/** The longest chain of snapshots that a node waits for: its length, and the name of its last. */
interface Chain {
  readonly length: number;
  readonly last?: string;
}

export function scheduleCuts(manifest: Manifest, schedule: readonly Scheduled[]): CutSchedule {
  const chains = chainsOf(schedule);
  const chainOf = ({ node }: Scheduled): Chain => chains.get(node.id) ?? { length: 0 };
  const readers = schedule.filter(readsSource);
  const cuts = new Map<string, Cut>();
  for (const length of new Set(readers.map((reader) => chainOf(reader).length))) {
    const members = readers.filter((reader) => chainOf(reader).length === length);
    const cut = { number: length + 1, members, after: [...new Set(members.flatMap(({ after }) => after))] };
    if (members.length > 1) for (const { node } of members) cuts.set(node.id, cut);
  }

  const snapshots = schedule.filter(({ node }) => node.kind === 'snapshot');
  const first = Math.min(...snapshots.map((snapshot) => chainOf(snapshot).length));
  const whyOwn = new Map<string, string>();
  for (const snapshot of snapshots.length > 1 ? snapshots : []) {
    const { id, name } = snapshot.node;
    const { length, last } = chainOf(snapshot);
    const built = nodesRead(manifest, manifest.nodes[id]?.dependsOn ?? []).find(
      (node) => chains.has(node.id) && copiesRows(node),
    );
    if (length > first) {
      whyOwn.set(
        id,
        `${name} waits for ${last}, so it read its source at a later moment than the run's first snapshots.`,
      );
    } else if (built) {
      whyOwn.set(id, `${name} reads ${built.name}, which this run built at an earlier moment than its snapshots read.`);
    }
  }
  return { cuts, whyOwn };
}

function readsSource({ node }: Scheduled): boolean {
  return node.kind === 'snapshot' || node.kind === 'tracked';
}

function copiesRows(node: ProjectNode): boolean {
  return node.kind === 'model' && node.materialized !== 'view';
}

function chainsOf(schedule: readonly Scheduled[]): Map<string, Chain> {
  const byId = new Map(schedule.map((one) => [one.node.id, one]));
  const afterOf = (id: string): readonly string[] => byId.get(id)?.after ?? [];
  const chains = new Map<string, Chain>();
  for (const id of parentsFirst(byId.keys(), afterOf)) {
    let longest: Chain = { length: 0 };
    for (const parent of afterOf(id).flatMap((parentId) => byId.get(parentId) ?? [])) {
      const above = chains.get(parent.node.id) ?? longest;
      const chain = readsSource(parent) ? { length: above.length + 1, last: parent.node.name } : above;
      if (chain.length > longest.length) longest = chain;
    }
    chains.set(id, longest);
  }
  return chains;
}
