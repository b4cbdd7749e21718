import { sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import type { Ending } from '../engine/execute.js';
import { materialize } from '../engine/materialize.js';
import { announceSchemaChange } from '../engine/schema-change.js';
import { configuredIndexes, grantsAndComments } from '../engine/table-options.js';
import { type Claim, claimTable } from '../history/claim.js';
import { HistoryTable } from '../history/history-table.js';
import { createHistoryTable, operationSteps } from '../history/operations.js';
import type { Operation } from '../ledger/batches.js';
import type { Description, Target } from '../ledger/describe.js';
import { recordBatch, run, type Step, warn } from '../ledger/steps.js';
import type { SnapshotNode } from '../project/manifest.js';
import { type Pass, stageChanges } from './compare/changes.js';
import { comparisonOf } from './compare/comparison.js';
import { passOverUnchangedLinks } from './compare/unchanged-links.js';
import { define, probesOf, shapeOn } from './definition.js';
import {
  guardDeletions,
  guardDuplicates,
  guardKeyless,
  guardNewKey,
  guardRespeltKeys,
  warnOfTimes,
} from './guards/guards.js';
import { guardHooks } from './guards/hook-guard.js';
import { markerLookup } from './marker.js';
import { dropErasedKeys } from './source/erased-keys.js';
import { plainKey, sourcePass } from './source/source-pass.js';
import { rolesOf } from './table.js';
import { adoptRows, isOpenEnded, refuseDamage } from './write/adoption.js';
import { amendRows } from './write/amendments.js';
import { firstLoad, loadsAtOnce } from './write/first-load.js';
import { type IndexPlan, planIndexes } from './write/indexes.js';
import { writePlainChanges } from './write/plain-changes.js';
import { writeVersions } from './write/versions.js';

/**
 * Memory to sort and hash a million keys. The planner cannot know that few rows have changed, and would shun
 * parallel workers for the cost of passing them all on.
 */
const TUNING = sql`select set_config('work_mem', '128MB', true), set_config('parallel_tuple_cost', '0.005', true)`;

const CONSEQUENCES = new Map([
  ['checked', 'A stored value that went stale while it was not checked makes a version now, dated at this run.'],
  ['hardDeletes', 'Keys that had already left the source are dated as deleted at this run, if deletes are tracked.'],
  ['strategy', 'This run still compared the old way; the next one uses the new.'],
  ['key', 'Closed versions are kept as they were.'],
]);

export function runSnapshot(node: SnapshotNode, context: NodeContext): Promise<Ending> {
  return materialize(node, context, {
    materialized: 'snapshot',
    probe: probesOf(node.snapshot),
    lookup: markerLookup(node.snapshot),
    key: plainKey(node.snapshot),
    plan: (description) => ({
      writesHistory: true,
      steps: planSnapshot(node, context, description),
      guardHooks: (hooks) => guardHooks(node, hooks),
    }),
  });
}

export function claimSnapshot(node: SnapshotNode, { scope, project }: NodeContext, target: Target): Claim {
  const { metaColumns, renamed } = node.snapshot;
  const wanted = { node: node.id, name: node.name, kind: 'snapshot', relation: node.relation } as const;
  return claimTable(scope.id, wanted, target, {
    timezone: project.manifest.timezone,
    renamed,
    roles: rolesOf(metaColumns),
  });
}

export function planSnapshot(node: SnapshotNode, context: NodeContext, description: Description): Step[] {
  const { timezone } = context.project.manifest;
  const { clock } = context.run;
  const claim = claimSnapshot(node, context, description.target);
  const definition = define(node, description, claim, timezone);
  const comparison = comparisonOf(definition, claim);
  const source = sourcePass(definition, comparison, description, claim, clock);
  const pass: Pass = { ...definition, comparison, source, clock, timezone };
  const { table, operations } = pass;
  const indexes = planIndexes(definition, description.target.indexes, !claim.exists);

  return [
    run(TUNING),
    ...source.before,
    ...(!claim.exists && loadsAtOnce(pass)
      ? firstLoad(pass, indexes)
      : [...prepareTable(pass, context, claim, indexes), ...writeChanges(pass, context, claim, indexes)]),
    recordBatch({ table: table.identity, kind: 'run', shape: table.shape, operations }),
    ...source.after,
    ...warnOfConfiguration(node, operations),
    ...announceSchemaChange(node.name, table.shape.columns, operations),
    ...(claim.exists ? [] : [...configuredIndexes(node), run(sql`analyze ${table.name}`)]),
    ...grantsAndComments(node, 'table', table.shape.columns),
  ];
}

function prepareTable(pass: Pass, context: NodeContext, claim: Claim, indexes: IndexPlan): Step[] {
  const { table, operations, comparison, described } = pass;
  if (!claim.exists) {
    const collations = new Map(described.map(({ name, collation }) => [name, collation]));
    return [createHistoryTable(table.identity, table.shape.columns, collations)];
  }
  return [
    ...claim.steps,
    ...indexes.drop,
    ...adopt(pass, claim),
    ...operationSteps(table, operations),
    ...refuseDamage(table, comparison.key, context.run.id),
  ];
}

function writeChanges(pass: Pass, context: NodeContext, claim: Claim, planned: IndexPlan): Step[] {
  const { node, comparison, key } = pass;
  const isBridging = comparison.key !== key;
  const indexes = isBridging ? { ...planned, keyIsIndexed: false, cover: undefined } : planned;
  return [
    ...(comparison.keyChanged && !isBridging ? [guardNewKey(pass)] : []),
    ...stageChanges(pass, indexes),
    ...(claim.last ? dropErasedKeys(pass) : []),
    guardKeyless(pass),
    ...guardRespeltKeys(pass),
    ...guardDuplicates(pass),
    ...(node.snapshot.hardDeletes === 'ignore' || context.allowMassDelete ? [] : [guardDeletions(pass)]),
    ...warnOfTimes(pass),
    ...passOverUnchangedLinks(pass),
    ...amendRows(pass),
    ...(indexes.keyIsIndexed ? writePlainChanges(pass) : []),
    ...writeVersions(pass, indexes),
    ...(isBridging ? [guardNewKey(pass)] : []),
    ...indexes.create,
  ];
}

/** What dbt wrote, before or between our runs, becomes a batch of its own, in the shape that it was found in. */
function adopt({ table }: Pass, claim: Claim): Step[] {
  const found = new HistoryTable(claim.table, shapeOn(claim.columns, claim.last ?? table.shape));
  return [
    ...adoptRows(found, isOpenEnded(found, table.shape.marker)),
    recordBatch({ table: claim.table, kind: 'adopted', shape: found.shape, operations: claim.operations }),
  ];
}

function warnOfConfiguration({ name }: SnapshotNode, operations: readonly Operation[]): Step[] {
  // Under `all`, the checked columns follow the query, whose changes are announced by themselves.
  const followsQuery = operations.some(
    (one) => one.op === 'add' || one.op === 'rename' || (one.op === 'configure' && one.setting === 'columnsNotInQuery'),
  );
  return operations.flatMap((operation) => {
    if (operation.op !== 'configure' || (followsQuery && ['checked', 'key'].includes(operation.setting))) return [];
    const consequence = CONSEQUENCES.get(operation.setting);
    const [from, to] = [operation.from, operation.to].map((value) => [value].flat().join(', ') || 'none');
    const setting = { checked: 'checked columns', hardDeletes: 'hard_deletes', key: 'unique_key' }[operation.setting];
    return consequence
      ? warn(
          'config_changed',
          `The ${setting ?? operation.setting} of ${name} changed from ${from} to ${to}. ${consequence}`,
        )
      : [];
  });
}
