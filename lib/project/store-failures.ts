import type { Project, ProjectNode } from './manifest.js';

/** `--store-failures`. As in dbt, it leaves alone a test whose config decides. */
export function storingFailures(project: Project): Project {
  const { manifest } = project;
  const storing = (node: ProjectNode): ProjectNode =>
    node.kind === 'test' && (node.config?.store_failures_as ?? node.config?.store_failures ?? null) === null
      ? { ...node, storeFailures: 'table' }
      : node;
  const nodes = Object.fromEntries(Object.entries(manifest.nodes).map(([id, node]) => [id, storing(node)]));
  return { ...project, manifest: { ...manifest, nodes } };
}
