import type { z } from 'zod';
import type { Manifest, ProjectNode, ShownNode } from '../project/manifest.js';
import { selectNodes } from '../project/selection/selection.js';
import { unbuiltNodes } from '../project/unbuilt-nodes.js';
import { raiseSelectionWarnings } from '../project/warnings.js';
import { selectionOf, type selectionOptions } from './flags.js';
import type { Invocation } from './invocation.js';

type Selection = z.infer<typeof selectionOptions>;

/** For the commands that are no run. `unbuilt` are the analyses, the exposures and the like. */
export function selectedNodes(
  invocation: Invocation,
  manifest: Manifest,
  selection: Selection,
): { nodes: ProjectNode[]; unbuilt: ShownNode[] } {
  const { ids, warnings } = selectNodes(manifest, selectionOf(selection));
  for (const warning of raiseSelectionWarnings(manifest, warnings)) invocation.warn(warning);
  return {
    nodes: Object.values(manifest.nodes).filter(({ id }) => ids.has(id)),
    unbuilt: unbuiltNodes(manifest).filter(({ id }) => ids.has(id)),
  };
}

/** Whether the selection spells out the node's name, as `+orders` and `orders.v2` do. */
export function isNamed({ name }: Pick<ShownNode, 'name'>, selection: Selection): boolean {
  return selectionOf(selection).select.some((text) => text.split(/[\s,+@./:]/).includes(name));
}

/** With its version, as `orders.v2`. */
export function versionedName({ name, version }: Pick<ShownNode, 'name' | 'version'>): string {
  return version ? `${name}.v${version.label}` : name;
}
