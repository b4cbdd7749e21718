import { z } from 'zod';
import { UsageError } from '../errors.js';
import { type S3Object, s3ObjectAt } from '../stores/objects/s3-object.js';
import type {
  CsvFile,
  Manifest,
  Transfer,
  TransferNode,
  TransferOptions,
  TransferSource,
  TransferTarget,
} from './manifest.js';

const name = z.string().regex(/^[\p{L}\p{N}_.:@/+=" -]{1,300}$/u, 'must be a name');

export const transferOptions = z.object({
  id: name.optional(),
  checks: z.enum(['run', 'skip']).optional(),
  soda: name.optional(),
  from: name.optional(),
  to: name.optional(),
}) satisfies z.ZodType<TransferOptions>;

export function transfersOf({ nodes }: Pick<Manifest, 'nodes'>): TransferNode[] {
  return Object.values(nodes).filter((node) => node.kind === 'transfer');
}

/** The transfer of that name, or else all that have a contract of that id. */
export function transfersCalled(manifest: Pick<Manifest, 'nodes'>, id: string): TransferNode[] {
  const transfers = transfersOf(manifest);
  const named = transfers.filter((transfer) => transfer.name === id);
  return named.length > 0 ? named : transfers.filter(({ contract }) => contract === id);
}

export function placesOf({ from, to, otherFrom, otherTo }: Transfer): (TransferSource | TransferTarget)[] {
  return [from, to, ...otherFrom, ...otherTo];
}

/** The transfer with the tables that its caller named. */
export function withChosenTables(node: TransferNode, options: TransferOptions): TransferNode {
  const choose = <Place extends TransferSource | TransferTarget>(
    side: 'from' | 'to',
    usual: Place,
    others: readonly Place[],
  ): Place => {
    const allowed = [usual, ...others];
    const chosen = allowed.find(({ label }) => label === (options[side] ?? usual.label));
    if (chosen) return chosen;
    throw new UsageError(
      'table_not_allowed',
      `The transfer ${node.name} does not list ${options[side]} as a "${side}". It allows: ` +
        `${allowed.map(({ label }) => label).join(', ')}. Add it to allow.${side} in ${node.path}.`,
    );
  };
  const to = choose('to', node.to, node.otherTo);
  const relation = to.kind === 'project' ? to.relation : node.relation;
  return { ...node, from: choose('from', node.from, node.otherFrom), to, relation };
}

export function s3ObjectOf({ label }: CsvFile): S3Object | undefined {
  return s3ObjectAt(label);
}
