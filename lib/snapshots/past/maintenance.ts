import { SqlError } from '../../database/database.js';
import { describeRelation } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { type Ending, execute } from '../../engine/execute.js';
import { LaterErasureCheck } from '../../engine/later-erasures.js';
import { AnnalsError } from '../../errors.js';
import type { Claim } from '../../history/claim.js';
import { type Description, describe, isUnchanged } from '../../ledger/describe.js';
import { expect, type Step } from '../../ledger/steps.js';
import type { SnapshotNode } from '../../project/manifest.js';
import { markerLookup } from '../marker.js';
import { claimSnapshot } from '../snapshot-run.js';

/** Work on a snapshot's table that reads no source. Its entry is apart from the node's, and sets no clock for it. */
export function maintain(
  action: 'repair' | 'undo',
  node: SnapshotNode,
  context: NodeContext,
  plan: (claim: Claim, description: Description) => Step[] | Promise<Step[]>,
): Promise<Ending> {
  const subject = { scope: context.scope.id, node: node.id, relation: node.relation };
  const task = { id: `${action}.${node.id}`, name: node.name, kind: action, relation: node.relation };
  const erased = new LaterErasureCheck(context);
  return execute(task, context, async () => {
    const lookup = markerLookup(node.snapshot)?.text;
    const described = await describe(context.database, {
      ...subject,
      settings: context.settings,
      statements: [],
      lookup,
    });
    if ('error' in described)
      throw new SqlError(`${node.path}: ${described.error.message}`, { sqlState: described.error.sqlState });
    const description = erased.describe(described);
    const claim = claimSnapshot(node, context, description.target);
    if (!claim.exists) {
      throw new AnnalsError('nothing_recorded', `There is no table ${describeRelation(node.relation)} to ${action}.`);
    }
    const planned = await plan(claim, description);
    // A repair adopts rows that others wrote. An undo brings back only what the erasure has reached.
    const steps = action === 'repair' ? erased.around(planned, description, node.dependsOn) : planned;
    return {
      writesHistory: true,
      onAgain: (found) => erased.useFound(found),
      steps: [expect(isUnchanged(subject, description)), ...steps],
    };
  });
}
