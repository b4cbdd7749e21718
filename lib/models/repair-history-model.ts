import type { NodeContext } from '../engine/context.js';
import { type Ending, execute } from '../engine/execute.js';
import { AnnalsError } from '../errors.js';
import { describeRelationNow } from '../ledger/describe.js';
import { takeBackStrayChanges } from '../ledger/guard.js';
import type { ModelNode } from '../project/manifest.js';

/** Puts back the rows that a connection in replica mode changed. Its entry is apart from the node's. */
export function repairHistoryModel({ id, name, relation }: ModelNode, context: NodeContext): Promise<Ending> {
  return execute({ id: `repair.${id}`, name, kind: 'repair', relation }, context, async () => {
    const { history } = await describeRelationNow(context.database, relation);
    if (history?.scopeId !== context.scope.id) {
      throw new AnnalsError('nothing_recorded', `${name} keeps no history to repair. Rebuild it with --full-refresh.`);
    }
    return { writesHistory: true, steps: takeBackStrayChanges(history) };
  });
}
