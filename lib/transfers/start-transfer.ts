import type { NodeContext } from '../engine/context.js';
import { type Ending, inputsOf, recordOutcome } from '../engine/execute.js';
import type { ErrorCode } from '../error-codes.js';
import { didYouMean } from '../files/text/suggest.js';
import { emptiedInputOutcome } from '../ledger/empty.js';
import type { TransferNode } from '../project/manifest.js';
import { transferOptions, transfersOf } from '../project/transfer.js';
import { outcomeForTarget } from './for-target.js';

/** Hands a transfer to whatever runs them here. This file imports no driver, so that a run's bundle carries none. */
export async function startTransfer(node: TransferNode, context: NodeContext): Promise<Ending> {
  const fail = (code: ErrorCode, message: string): Promise<Ending> =>
    recordOutcome(node, context, { status: 'error', error: { code, message } });
  const known = transfersOf(context.project.manifest);
  if (!known.some(({ id }) => id === node.id)) {
    const ids = [...new Set(known.flatMap(({ name, contract }) => [name, contract ?? name]))];
    const choice = ids.length > 0 ? `Known ids: ${ids.join(', ')}.` : 'Declare one under transfers in annals.yml.';
    const hint = didYouMean(node.name, ids);
    return fail('unknown_contract', `No transfer has the name or the contract ${node.name}.${hint} ${choice}`);
  }
  const isNamed = transferOptions.parse(context.run.request.transfer ?? {}).id !== undefined;
  const isCopy = context.scope.originalStores !== null;
  const outcome = outcomeForTarget(node, context.project.manifest.target, { isNamed, isCopy });
  if (outcome) return recordOutcome(node, context, outcome);
  const inputs = inputsOf(context.project.manifest, node.dependsOn);
  const emptied = inputs.length > 0 && (await emptiedInputOutcome(context.database, context.scope.id, inputs));
  if (emptied) return recordOutcome(node, context, emptied);
  return context.transfer
    ? context.transfer(node, context)
    : fail('transfers_unavailable', 'This run was given no way to run transfers. Pass the control "transfer".');
}
