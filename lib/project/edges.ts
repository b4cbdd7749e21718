import type { Manifest } from './manifest.js';

/** From each node's id to those of its parents, or of its children. */
export type Edges = ReadonlyMap<string, readonly string[]>;

export function edgesOf(manifest: Manifest): { parents: Edges; children: Edges } {
  const nodes = Object.values(manifest.nodes);
  const children = new Map(nodes.map(({ id }): [string, string[]] => [id, []]));
  for (const { id, dependsOn } of nodes) for (const parent of dependsOn) children.get(parent)?.push(id);
  const parents = new Map(nodes.map(({ id, dependsOn }) => [id, dependsOn.filter((parent) => children.has(parent))]));
  return { parents, children };
}

/** `starts` and what lies within `depth` edges of them. */
export function reach(starts: Iterable<string>, edges: Edges, depth = Number.POSITIVE_INFINITY): Set<string> {
  const distances = new Map(Array.from(starts, (id) => [id, 0]));
  for (const [id, distance] of distances) {
    if (distance >= depth) break;
    for (const next of edges.get(id) ?? []) if (!distances.has(next)) distances.set(next, distance + 1);
  }
  return new Set(distances.keys());
}

/**
 * `starts` and all their ancestors, each after its parents. It keeps a stack of its own, since a chain of models
 * may be deeper than the call stack. `onCycle` gets a path that ends where it began.
 */
export function parentsFirst(
  starts: Iterable<string>,
  parentsOf: (id: string) => readonly string[],
  onCycle?: (path: readonly string[]) => never,
): string[] {
  const done = new Set<string>();
  const begun = new Set<string>();
  const path: { id: string; parents: Iterator<string> }[] = [];
  const enter = (id: string): void => {
    if (done.has(id)) return;
    if (begun.has(id)) {
      const ids = path.map((step) => step.id);
      onCycle?.([...ids.slice(ids.indexOf(id)), id]);
      return;
    }
    begun.add(id);
    path.push({ id, parents: parentsOf(id).values() });
  };
  for (const start of starts) {
    enter(start);
    for (let step = path.at(-1); step; step = path.at(-1)) {
      const parent = step.parents.next();
      if (parent.done) {
        done.add(step.id);
        path.pop();
      } else enter(parent.value);
    }
  }
  return [...done];
}
