import type { ProjectNode } from './manifest.js';

export function keepsHistory(node: ProjectNode): boolean {
  if (node.kind === 'model') return node.materialized === 'incremental' && node.fullRefresh === false;
  return node.kind === 'snapshot' || node.kind === 'report';
}
