import type { Relation } from '../../database/sql.js';
import { isEphemeral } from '../../project/context/node-members.js';
import type { Contract, ContractObject } from '../../project/contract.js';
import { isTest } from '../../project/is-test.js';
import type { Manifest, ProjectNode } from '../../project/manifest.js';
import { isView } from '../../project/node-relation.js';

/** An object of a contract, and the node that must keep it. */
export interface Gate {
  readonly contract: Contract;
  readonly object: ContractObject;
  readonly node: ProjectNode;
}

/** The check of a gated node that a run reads without building it, such as a source. It has an entry of its own. */
export interface GateNode {
  readonly kind: 'contract';
  readonly id: string;
  readonly name: string;
  /** It only names a lock. */
  readonly relation: Relation;
  readonly gated: ProjectNode;
}

/** Two nodes that name one table, such as a source declared twice, share its gates. */
export function gatesOf({ contracts = {}, nodes }: Manifest, node: ProjectNode): Gate[] {
  if (isTest(node) || node.kind === 'transfer' || isEphemeral(node)) return [];
  const { schema, name } = node.relation;
  return Object.values(contracts).flatMap((contract) =>
    contract.objects.flatMap((object) => {
      const named = object.node === undefined ? undefined : nodes[object.node];
      return named?.relation.schema === schema && named.relation.name === name ? { contract, object, node: named } : [];
    }),
  );
}

export function gateNodeOf(gated: ProjectNode): GateNode {
  const name = gated.kind === 'source' ? `${gated.sourceName}.${gated.name}` : gated.name;
  const id = `contract.${gated.id}`;
  return { kind: 'contract', id, name, relation: { schema: 'annals', name: id }, gated };
}

/** The nodes whose rows a query of these nodes reads: they, and through views and ephemeral models theirs. */
export function nodesRead({ nodes }: Manifest, ids: readonly string[]): ProjectNode[] {
  const reached = new Set(ids.flatMap((id) => nodes[id] ?? []));
  for (const node of reached) {
    if (!isView(node) && !isEphemeral(node)) continue;
    for (const parent of node.dependsOn.flatMap((id) => nodes[id] ?? [])) reached.add(parent);
  }
  return [...reached];
}
