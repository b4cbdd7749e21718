/** What a selection can name and no run builds: analyses, exposures and the semantic layer. */
import { listOf, mapOf, textOf } from './data.js';
import type { Manifest, ShownNode } from './manifest.js';

/** A resource's `properties` are all that dbt's manifest has of it. */
export function unbuiltNodes({ shownNodes = [], resources = {}, target }: Manifest): ShownNode[] {
  const { groups: _, ...selectable } = resources;
  const declared = Object.values(selectable)
    .flatMap((section) => Object.entries(section))
    .map(([id, data]): ShownNode => {
      const text = (key: string): string => textOf(data[key] ?? '');
      return {
        kind: text('resource_type'),
        id,
        name: text('name'),
        package: text('package_name'),
        path: text('original_file_path'),
        fqn: listOf(data.fqn).map(textOf),
        tags: listOf(data.tags).map(textOf),
        dependsOn: listOf(mapOf(data.depends_on).nodes).map(textOf),
        relation: { schema: target.schema, name: text('name') },
        config: mapOf(data.config),
        properties: data,
      };
    });
  return [...shownNodes.filter(({ kind }) => kind === 'analysis'), ...declared];
}
