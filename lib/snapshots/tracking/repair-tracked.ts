import type { NodeContext } from '../../engine/context.js';
import type { Ending } from '../../engine/execute.js';
import { trackedInputOf } from '../../history/tracked.js';
import type { TableRecord } from '../../ledger/batches.js';
import { repairSnapshot } from '../past/repair.js';
import { snapshotOfInput } from './tracked-snapshot.js';

/** It goes by the ledger alone, since the input may be gone, or the project one that annals cannot parse. */
export function repairTracked({ node, last }: TableRecord, context: NodeContext): Promise<Ending> {
  const rules = { uniqueKey: last.key, checked: [], dropped: [] };
  return repairSnapshot(snapshotOfInput(trackedInputOf(node), '', rules, context), context);
}
