import type { NodeContext } from '../engine/context.js';
import type { Ending } from '../engine/execute.js';
import { awaitWork } from '../ledger/apply.js';

/**
 * Starts a node, unless an earlier process left its statement running: then it waits for that. Planning it again would
 * block on its locks, and repeat its hooks.
 */
export async function startOrAwait(
  node: string,
  context: NodeContext,
  resumed: boolean,
  start: () => Promise<Ending>,
): Promise<Ending> {
  const begun = resumed ? await awaitWork(context.database, { run: context.run.id, node }, context) : undefined;
  if (!begun) return start();
  return 'entry' in begun ? begun.entry : undefined;
}
