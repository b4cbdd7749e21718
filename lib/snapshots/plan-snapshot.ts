import { json, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import type { NodeQuery } from '../engine/materialize.js';
import { announceSchemaChange } from '../engine/schema-change.js';
import { configuredIndexes, grantsAndComments } from '../engine/table-options.js';
import { createHistoryTable } from '../history/operations.js';
import { withoutDefaultGrants } from '../history/tracked.js';
import { writeBatch } from '../history/write-batch.js';
import { CUT_MOMENT } from '../ledger/cuts.js';
import type { Description } from '../ledger/describe.js';
import { FORGET_READING } from '../ledger/source-reads.js';
import { named, run, type Step, when } from '../ledger/steps.js';
import type { SnapshotNode } from '../project/manifest.js';
import { compareStates } from './capture/compare-states.js';
import { keepLogRead, readLog, warnOfTrigger } from './capture/read-log.js';
import { writeStates } from './capture/write-states.js';
import { COMPARING_SETTINGS, compareSteps } from './compare/compare.js';
import { type Comparing, chooseMethod } from './compare/method.js';
import { takeFromCut } from './cut/member.js';
import { type Moment, ONLY_SNAPSHOT } from './cut/moment.js';
import { warnOfConfiguration } from './guards/configuration.js';
import { guardsAfterWriting, guardsBeforeComparing, guardsOfChanges } from './guards/guards.js';
import { raiseTimeTypeWarning } from './guards/time-type.js';
import { type SnapshotRun, snapshotRun } from './snapshot-run.js';
import { carryErasedKeysOver, dropErasedKeys } from './source/erased-keys.js';
import { beginReading, distrustDuplicates, keepReading } from './source/row-age.js';
import { closeRowsOfOldKey } from './tracking/new-key.js';
import { adoptionSteps } from './write/adoption.js';
import { redateClocksAhead } from './write/clocks-ahead.js';
import { firstLoad } from './write/first-load.js';
import { joinColumns } from './write/join-columns.js';
import { placeLateRows } from './write/late-rows.js';
import { writeSteps } from './write/write.js';

const TUNING = sql`select annals.use_settings(${json(COMPARING_SETTINGS)}), ${FORGET_READING}`;

/** All the steps of one run of a snapshot, in order. */
export function planSnapshot(
  node: SnapshotNode,
  context: NodeContext,
  description: Description,
  query: NodeQuery,
  moment: Moment = ONLY_SNAPSHOT,
): Step[] {
  const snapshot = snapshotRun(node, context, description);
  raiseTimeTypeWarning(context.project.manifest, snapshot);
  const { table, operations, collations, claim, source, indexes } = snapshot;
  const method = chooseMethod(snapshot, query.isGated);
  const begin = beginReading(snapshot, { byAge: method.way === 'row age' });
  const rows = [
    ...(moment.isInCut ? when(sql`${CUT_MOMENT} is null`, begin) : begin),
    ...readLog(snapshot, query.text, method),
    ...(method.way === 'load' ? firstLoad(snapshot, method) : recordChanges(snapshot, method, moment)),
  ];
  // Nobody configures a tracked input, or reads its table.
  const announced = node.tracks === undefined ? operations : [];

  return [
    ...named('set the memory and the planner for this transaction', run(TUNING)),
    ...source.before,
    ...snapshot.tokens.inheriting,
    ...takeFromCut(snapshot, query, moment),
    ...(claim.exists
      ? [...claim.steps, ...indexes.drop, ...adoptionSteps(snapshot), ...redateClocksAhead(snapshot)]
      : []),
    ...writeBatch(table, { kind: 'run', operations, collations, rows }),
    ...placeLateRows(snapshot),
    ...joinColumns(snapshot),
    ...source.after,
    ...keepReading(snapshot),
    ...keepLogRead(snapshot),
    ...warnOfTrigger(snapshot, description),
    ...named(
      'warn of a changed configuration',
      warnOfConfiguration(node, announced, claim.operations),
      announceSchemaChange(node.name, table.shape.columns, announced),
    ),
    ...(claim.exists ? [] : named('finish the new table', configuredIndexes(node), run(sql`analyze ${table.name}`))),
    ...(claim.exists ? [] : withoutDefaultGrants(table.identity)),
    ...named('set grants and comments', grantsAndComments(node, 'table', table.shape.columns)),
  ];
}

function recordChanges(snapshot: SnapshotRun, method: Comparing, { isInCut }: Moment): Step[] {
  const { table, claim, collations } = snapshot;
  const creation = named('make the table', createHistoryTable(table.identity, table.shape.columns, collations));
  return [
    ...(claim.exists ? [] : creation),
    ...closeRowsOfOldKey(snapshot),
    ...guardsBeforeComparing(snapshot),
    ...compareStates(snapshot, method),
    ...compareSteps(snapshot, method, isInCut || method.way === 'log'),
    ...distrustDuplicates(snapshot),
    ...carryErasedKeysOver(snapshot),
    ...dropErasedKeys(snapshot),
    ...guardsOfChanges(snapshot),
    ...writeStates(snapshot),
    ...writeSteps(snapshot),
    ...guardsAfterWriting(snapshot),
    ...snapshot.indexes.create,
  ];
}
