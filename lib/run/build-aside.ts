import { sha256 } from '../files/text/hash.js';
import { edgesOf } from '../project/edges.js';
import type { Manifest, ProjectNode } from '../project/manifest.js';

/** An index or a constraint with a fixed name cannot be made beside the one that the real table has. */
const MAY_NAME_AN_INDEX = /\b(index|constraint)\b/i;

/**
 * The project with these views and tables under other names, which their refs follow. A dry run that has given way
 * goes on with it: replacing the real ones would be in the way of their readers again each time.
 */
export function withModelsAside(manifest: Manifest, ids: ReadonlySet<string>): Manifest {
  const { children } = edgesOf(manifest);
  // Such a view would go on showing the real relation, and so give the wrong counts.
  const feedsViewThatStays = (id: string): boolean =>
    (children.get(id) ?? []).some((childId) => {
      const child = manifest.nodes[childId];
      if (child?.kind !== 'model') return false;
      if (child.materialized === 'ephemeral') return feedsViewThatStays(childId);
      return child.materialized === 'view' && !ids.has(childId);
    });
  const canMove = (node: ProjectNode): boolean =>
    node.kind === 'model' &&
    ['view', 'materialized_view', 'table'].includes(node.materialized) &&
    ids.has(node.id) &&
    !node.dbt &&
    !node.constraints.some((constraint) => constraint.name) &&
    !node.postHooks.some(({ template }) => MAY_NAME_AN_INDEX.test(template.text)) &&
    !feedsViewThatStays(node.id);
  const moved = (node: ProjectNode): ProjectNode => {
    const name = `dry_${sha256(node.id).slice(0, 8)}_${node.name.replace(/\W/g, '').slice(0, 40)}`;
    return { ...node, relation: { ...node.relation, name } };
  };
  const nodes = Object.entries(manifest.nodes).map(([id, node]) => [id, canMove(node) ? moved(node) : node]);
  return { ...manifest, nodes: Object.fromEntries(nodes) };
}
