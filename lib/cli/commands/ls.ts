import { Option } from 'commander';
import { z } from 'zod';
import { describeRelation } from '../../database/sql.js';
import type { Manifest, ProjectNode } from '../../project/manifest.js';
import { selectNodes } from '../../project/selection/selection.js';
import { type CommandSpec, command } from '../command.js';
import { selectionFlags, selectionOf, selectionOptions } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { printable } from '../terminal.js';

/** dbt's words. */
const EVERY_KIND = ['all', 'default'];

export const lsCommand: CommandSpec = command({
  usage: 'ls',
  summary: "List the project's nodes",
  example: 'annals ls --select +fct_income',
  flags: [...selectionFlags(), new Option('--resource-type <kinds...>', 'only these kinds, such as snapshot')],
  options: selectionOptions.extend({ resourceType: z.array(z.string()).optional() }),
  async run(invocation, _args, { resourceType, ...selection }) {
    const { manifest } = await invocation.project();
    const ofKinds = resourceType?.some((kind) => EVERY_KIND.includes(kind)) ? undefined : resourceType;
    const select = ofKinds?.map((kind) => `resource_type:${kind}`) ?? [];
    // It refuses a kind that does not exist.
    selectNodes(manifest, { select, exclude: [] });
    const nodes = selectedNodes(invocation, manifest, selection)
      .filter(({ kind }) => ofKinds?.includes(kind) ?? true)
      .sort((left, right) => (left.id < right.id ? -1 : 1))
      .map(({ id, name, kind, path, tags, dependsOn, relation }) => ({
        id,
        name,
        kind,
        path,
        tags,
        dependsOn,
        relation: describeRelation(relation),
      }));
    return { json: { nodes }, text: printable(nodes.map(({ id }) => id).join('\n')) };
  },
});

export function selectedNodes(
  invocation: Invocation,
  manifest: Manifest,
  selection: z.infer<typeof selectionOptions>,
): ProjectNode[] {
  const { ids, warnings } = selectNodes(manifest, selectionOf(selection));
  for (const warning of warnings) invocation.warn(warning);
  return Object.values(manifest.nodes).filter(({ id }) => ids.has(id));
}
