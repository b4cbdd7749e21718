import { isEphemeral } from './context/node-members.js';
import type { ProjectNode } from './manifest.js';

/** Whether a table or a view of the database stands for the node. */
export function hasRelation(node: ProjectNode): boolean {
  if (node.kind === 'test') return node.storeFailures !== false;
  return node.kind !== 'unit_test' && !isEphemeral(node);
}

export function isView(node: ProjectNode | undefined): boolean {
  return node?.kind === 'model' && node.materialized === 'view';
}
