import { contractNamed } from '../contracts/check-table.js';
import { UsageError } from '../errors.js';
import type { Contract, ContractObject } from '../project/contract.js';
import type { Manifest, TransferNode } from '../project/manifest.js';

/** The object of a contract that a transfer's rows must keep. */
export interface ContractedObject {
  readonly contract: Contract;
  readonly object: ContractObject;
}

/** Of a contract's several objects, the one that the transfer names, or else the one called like a table of it. */
export function contractedObjectOf(manifest: Manifest, { id, name, path }: TransferNode): ContractedObject | undefined {
  // As declared: a caller's choice of tables does not change what they are held to.
  const node = manifest.nodes[id];
  if (node?.kind !== 'transfer' || node.contract === undefined) return undefined;
  const contract = contractNamed(manifest, node.contract);
  const { objects } = contract;
  const tables = [node.from, node.to].flatMap((place) => [place.label, 'relation' in place ? place.relation.name : '']);
  const [object] =
    node.object === undefined && objects.length === 1
      ? objects
      : (node.object === undefined ? tables : [node.object]).flatMap((wanted) =>
          objects.filter((candidate) => candidate.name === wanted || candidate.table === wanted),
        );
  if (object) return { contract, object };
  throw new UsageError(
    'unknown_contract',
    `The transfer ${name} needs "object" to name one of the objects of the contract ${contract.id}: ` +
      `${objects.map((candidate) => candidate.name).join(', ')}.`,
    { location: { file: path } },
  );
}
