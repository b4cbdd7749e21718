import { sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { type Claim, claimTable } from '../../history/claim.js';
import { createHistoryTable, operationSteps } from '../../history/operations.js';
import type { Operation } from '../../ledger/batches.js';
import type { Description, Target } from '../../ledger/describe.js';
import { recordBatch, run, type Step, warn } from '../../ledger/steps.js';
import type { SnapshotNode } from '../../project/manifest.js';
import type { NodeContext } from '../context.js';
import type { Ending } from '../execute.js';
import { materialize } from '../materialize.js';
import { announceSchemaChange } from '../schema-change.js';
import { configuredIndexes, trimmings } from '../trimmings.js';
import { adoptRows, isOpenEnded, refuseDamage } from './adoption.js';
import { amendRows } from './amendments.js';
import { type Pass, stageChanges } from './changes.js';
import { comparisonOf } from './comparison.js';
import { define, probesOf } from './definition.js';
import { dropErasedKeys } from './erased-keys.js';
import { guardDeletions, guardKeys, guardNewKey, warnOfTimes } from './guards.js';
import { planIndexes } from './indexes.js';
import { markerLookup } from './marker.js';
import { rolesOf, snapshotTable } from './table.js';
import { writeVersions } from './versions.js';

/** Enough to sort and hash a million keys in memory. */
const TUNING = sql`select set_config('work_mem', '128MB', true)`;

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
    plan: (description) => ({ writesHistory: true, steps: planSnapshot(node, context, description) }),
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
  const { onDuplicateKey, updatedAt, hardDeletes } = node.snapshot;
  if ((onDuplicateKey === 'latest' || onDuplicateKey === 'history') && updatedAt === undefined) {
    throw new AnnalsError(
      'bad_config',
      `on_duplicate_key: ${onDuplicateKey} needs updated_at, to order the rows of a key.`,
      {
        location: { file: node.path },
      },
    );
  }
  const { timezone } = context.project.manifest;
  const claim = claimSnapshot(node, context, description.target);
  const definition = define(node, description, claim, timezone);
  const pass: Pass = { ...definition, comparison: comparisonOf(definition, claim), clock: context.run.clock, timezone };
  const { table, operations, comparison } = pass;
  const indexes = planIndexes(definition, description.target.indexes, !claim.exists);
  const isBridging = comparison.key !== definition.key;

  return [
    run(TUNING),
    ...(claim.exists
      ? [
          ...claim.steps,
          ...indexes.drop,
          ...adopt(pass, claim),
          ...operationSteps(table.identity, table.shape.columns, operations),
          ...refuseDamage(table, comparison.key, context.run.id),
        ]
      : [createHistoryTable(table.identity, table.shape.columns)]),
    ...(comparison.keyChanged && !isBridging ? [guardNewKey(pass)] : []),
    ...indexes.beforeWrites,
    ...stageChanges(pass),
    ...(claim.last ? dropErasedKeys(pass) : []),
    ...guardKeys(pass),
    ...(hardDeletes === 'ignore' || context.allowMassDelete ? [] : [guardDeletions(pass)]),
    ...warnOfTimes(pass),
    ...amendRows(pass),
    ...writeVersions(pass, indexes.keyIsIndexed && !isBridging),
    ...(isBridging ? [guardNewKey(pass)] : []),
    ...indexes.afterWrites,
    recordBatch({ table: table.identity, kind: 'run', shape: table.shape, operations }),
    ...warnOfConfiguration(node, operations),
    ...announceSchemaChange(node.name, table.shape.columns, operations),
    ...(claim.exists ? [] : [...configuredIndexes(node), run(sql`analyze ${table.name}`)]),
    ...trimmings(node, 'table', table.shape.columns),
  ];
}

/** What dbt wrote, before or between our runs, becomes a batch of its own, in the shape that it was found in. */
function adopt({ table }: Pass, claim: Claim): Step[] {
  const { key, marker, config } = claim.last ?? table.shape;
  const found = snapshotTable(claim.table, { columns: [...claim.columns], key, marker, config });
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
