import { UsageError } from '../errors.js';
import type { Manifest, ProjectNode } from './manifest.js';

/** Throws the fault that the parse found in the node, if there is one. */
export function refuseFaulty({ fault }: Pick<ProjectNode, 'fault'>): void {
  if (fault) throw new UsageError(fault.code, fault.message);
}

/** A fault may have cut a node's config short, and with it the tag that would have selected the node. */
export function unselectedFaults(manifest: Manifest, selected: ReadonlySet<string>): string[] {
  const names = faultyNodes(manifest).flatMap(({ id, name }) => (selected.has(id) ? [] : name));
  const shown = names.length > 5 ? `${names.slice(0, 5).join(', ')} and ${names.length - 5} more` : names.join(', ');
  return names.length > 0 ? [`Not selected, and unable to run: ${shown}. annals doctor says why.`] : [];
}

export function faultyNodes({ nodes }: Manifest): (ProjectNode & Required<Pick<ProjectNode, 'fault'>>)[] {
  return Object.values(nodes).flatMap((node) => (node.fault ? { ...node, fault: node.fault } : []));
}
