import { UsageError } from '../errors.js';
import type { Manifest, TransferNode, TransferOptions } from '../project/manifest.js';
import { transfersCalled, withChosenTables } from '../project/transfer.js';
import { type Scheduled, scheduleNodes } from './order.js';
import type { RunRequest } from './request.js';

/** What a request with a transfer's id runs. Nothing when it has no id, and so selects as any command does. */
export function scheduleTransfers(
  manifest: Manifest,
  {
    command,
    transfer = {},
    select = [],
    exclude = [],
  }: Pick<RunRequest, 'transfer' | 'select' | 'exclude'> & { readonly command: string },
): Scheduled[] | undefined {
  const { id } = transfer;
  if (Object.values(transfer).every((value) => value === undefined)) return undefined;
  if (command !== 'transfer' || id === undefined || select.length + exclude.length > 0) {
    throw new UsageError(
      'bad_usage',
      'checks, soda, from and to go with the command transfer and an id, and no selection.',
    );
  }
  const called = transfersCalled(manifest, id);
  if (called.length === 0) return [{ node: unknownTransfer(manifest, transfer), after: [] }];
  for (const node of called) withChosenTables(node, transfer);
  return scheduleNodes(manifest, new Set(called.map((node) => node.id)), command);
}

/** A node that the manifest lacks, so that the ledger records the refusal like any other. */
function unknownTransfer({ project, target }: Manifest, { id: name = '' }: TransferOptions): TransferNode {
  const relation = { schema: target.schema, name };
  const nowhere = { kind: 'project', label: name, relation } as const;
  return {
    kind: 'transfer',
    id: `transfer.${project}.${name}`,
    name,
    package: project,
    path: 'annals.yml',
    relation,
    fqn: [],
    tags: [],
    dependsOn: [],
    from: nowhere,
    to: nowhere,
    otherFrom: [],
    otherTo: [],
    key: [],
    contract: name,
    deleteStale: false,
    sql: {},
  };
}
