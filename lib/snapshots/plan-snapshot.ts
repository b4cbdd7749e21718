import { sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { announceSchemaChange } from '../engine/schema-change.js';
import { configuredIndexes, grantsAndComments } from '../engine/table-options.js';
import { createHistoryTable } from '../history/operations.js';
import { writeBatch } from '../history/write-batch.js';
import type { Description } from '../ledger/describe.js';
import { FORGET_READING } from '../ledger/source-reads.js';
import { named, run, type Step } from '../ledger/steps.js';
import type { SnapshotNode } from '../project/manifest.js';
import { compareSteps } from './compare/compare.js';
import { type Comparing, chooseMethod } from './compare/method.js';
import { warnOfConfiguration } from './guards/configuration.js';
import { guardsAfterWriting, guardsBeforeComparing, guardsOfChanges } from './guards/guards.js';
import { type SnapshotRun, snapshotRun } from './snapshot-run.js';
import { dropErasedKeys, dropInheritedKeys } from './source/erased-keys.js';
import { beginReading, distrustDuplicates, keepReading } from './source/row-age.js';
import { closeRowsOfOldKey } from './tracking/new-key.js';
import { adoptionSteps } from './write/adoption.js';
import { redateClocksAhead } from './write/clocks-ahead.js';
import { firstLoad } from './write/first-load.js';
import { joinColumns } from './write/join-columns.js';
import { writeSteps } from './write/write.js';

/**
 * Memory to sort and hash a million keys. The planner cannot know that few rows have changed, and would avoid
 * parallel workers for the cost of passing them all on.
 */
const TUNING = sql`select set_config('work_mem', '128MB', true), set_config('parallel_tuple_cost', '0.005', true), ${FORGET_READING}`;

/** All the steps of one run of a snapshot, in order. `isGated`: a contract checks the source while it is read. */
export function planSnapshot(
  node: SnapshotNode,
  context: NodeContext,
  description: Description,
  { isGated }: { readonly isGated: boolean },
): Step[] {
  const snapshot = snapshotRun(node, context, description);
  const { table, operations, collations, claim, source, indexes } = snapshot;
  const method = chooseMethod(snapshot, { middleKey: description.middleKey, isGated });
  const rows = [
    ...beginReading(snapshot, method),
    ...(method.way === 'load' ? firstLoad(snapshot, method) : recordChanges(snapshot, method)),
  ];
  // Nobody configures a tracked input, or reads its table.
  const announced = node.tracks === undefined ? operations : [];

  return [
    ...named('set the memory and the planner for this transaction', run(TUNING)),
    ...source.before,
    ...(claim.exists
      ? [...claim.steps, ...indexes.drop, ...adoptionSteps(snapshot), ...redateClocksAhead(snapshot)]
      : []),
    ...writeBatch(table, { kind: 'run', operations, collations, rows }),
    ...joinColumns(snapshot),
    ...source.after,
    ...keepReading(snapshot),
    ...named(
      'warn of a changed configuration',
      warnOfConfiguration(node, announced),
      announceSchemaChange(node.name, table.shape.columns, announced),
    ),
    ...(claim.exists ? [] : named('finish the new table', configuredIndexes(node), run(sql`analyze ${table.name}`))),
    ...named('set grants and comments', grantsAndComments(node, 'table', table.shape.columns)),
  ];
}

function recordChanges(snapshot: SnapshotRun, method: Comparing): Step[] {
  const { table, claim, collations } = snapshot;
  const creation = named('make the table', createHistoryTable(table.identity, table.shape.columns, collations));
  return [
    ...(claim.exists ? [] : creation),
    ...closeRowsOfOldKey(snapshot),
    ...guardsBeforeComparing(snapshot),
    ...compareSteps(snapshot, method),
    ...distrustDuplicates(snapshot),
    ...dropErasedKeys(snapshot),
    ...dropInheritedKeys(snapshot),
    ...guardsOfChanges(snapshot),
    ...writeSteps(snapshot),
    ...guardsAfterWriting(snapshot),
    ...snapshot.indexes.create,
  ];
}
