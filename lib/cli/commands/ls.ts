import type { z } from 'zod';
import { describeRelation } from '../../database/sql.js';
import type { Manifest, ProjectNode } from '../../project/manifest.js';
import { selectNodes } from '../../project/selection/selection.js';
import { raiseSelectionWarnings, raiseWarnings } from '../../project/warnings.js';
import { type CommandSpec, command } from '../command.js';
import { resourceTypeFlags, selectionFlags, selectionOf, selectionOptions } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { printable } from '../terminal.js';

export const lsCommand: CommandSpec = command({
  usage: 'ls',
  summary: "List the project's nodes",
  example: 'annals ls --select +fct_income',
  flags: [...selectionFlags(), ...resourceTypeFlags()],
  options: selectionOptions,
  async run(invocation, _args, selection) {
    const { manifest } = await invocation.project();
    const selected = selectedNodes(invocation, manifest, selection);
    if (selected.length === 0) raiseWarnings(manifest, [{ name: 'NoNodesSelected', message: 'No node is selected.' }]);
    // A report is built with its model, and is no model itself.
    const nodes = selected
      .filter(({ kind }) => selection.resourceType?.some((asked) => [kind, 'all', 'default'].includes(asked)) ?? true)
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
  for (const warning of raiseSelectionWarnings(manifest, warnings)) invocation.warn(warning);
  return Object.values(manifest.nodes).filter(({ id }) => ids.has(id));
}
