/** Queries that are rendered as a model is, and never built: the text of `--inline`, and analyses. */
import type { Manifest, ModelNode, ShownNode, Template } from './manifest.js';
import { withAllReportViews } from './report-view-nodes.js';
import { UNBUILT_MODEL } from './unmanaged.js';

export function inlineNode(manifest: Manifest, text: string): ModelNode {
  const { project, target } = manifest;
  const name = 'inline_query';
  const node = {
    kind: 'sql_operation',
    id: `sql_operation.${project}.${name}`,
    name,
    package: project,
    path: '--inline',
    fqn: [project, name],
    tags: [],
    dependsOn: [],
    relation: { schema: target.schema, name },
  };
  return queryNode(manifest, node, { text, file: node.path, line: 1 });
}

/** Nothing waits for it, so it may refer to any node. */
export function queryNode(manifest: Manifest, node: ShownNode, template: Template): ModelNode {
  return {
    ...node,
    ...UNBUILT_MODEL,
    template,
    dependsOn: withAllReportViews(manifest).map(({ id }) => id),
    materialized: 'view',
  };
}
