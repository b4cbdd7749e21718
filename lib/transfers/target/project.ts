import { describeRelation, ident, qualified, type Relation, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { refuseHistory } from '../../history/claim.js';
import { makeSchemas } from '../../ledger/apply.js';
import { describeRelationNow } from '../../ledger/describe.js';
import { allowUpdates } from '../../ledger/publications.js';
import { expect, named, run, type Step } from '../../ledger/steps.js';
import type { ActiveTransfer, Stage, TargetWriter } from '../active-transfer.js';
import { checkTargetStructure, declaredColumns } from '../checks.js';
import { refuseLostStage } from '../source/stage.js';
import { guardShrinking } from './deletions.js';
import { mergeSteps, refuseBadKeys } from './merge.js';
import { createTable, MADE_BY_TRANSFER, rebuildTable } from './own-table.js';
import { inspectTarget, isCheckedKey, keyOf, mapColumns, type TargetTable } from './table.js';
import { defineRows, type LoadedRows } from './typed-rows.js';

/** A target in the project's database. Its rows commit with the ledger's entry. */
export async function projectTarget(transfer: ActiveTransfer, stage: Stage, relation: Relation): Promise<TargetWriter> {
  await makeSchemas(transfer.context.database, [relation.schema]);
  let planned: Step[] | undefined = await planWrite(transfer, stage, relation);
  return async () => {
    const steps = planned ?? (await planWrite(transfer, stage, relation));
    // A second call means that the table changed under the first plan.
    planned = undefined;
    await transfer.lease.confirm();
    return steps;
  };
}

async function planWrite(transfer: ActiveTransfer, stage: Stage, relation: Relation): Promise<Step[]> {
  const { node, context } = transfer;
  const target = await describeRelationNow(context.database, relation);
  refuseHistory(node.name, target);
  const table = await inspectTarget(transfer, context.database, relation, stage);
  if (!table && node.sql.upsert) {
    throw new AnnalsError(
      'missing_target',
      `${describeRelation(relation)} does not exist. A transfer with its own upsert does not create it.`,
    );
  }
  const state = sql`annals.state_of(null, null, ${relation.schema}, ${relation.name})`;
  return [
    ...named(
      'check the target and the copy of the source',
      expect(sql`${state}->'history' = 'null' and ${state}->>'kind' is not distinct from ${target.kind}`),
      refuseLostStage(stage),
    ),
    ...(table && !needsRebuild(transfer, stage, table)
      ? await mergeInto(transfer, stage, relation, table)
      : copyWhole(transfer, stage, relation, table)),
  ];
}

/** Only an exact copy of the source is rebuilt: any other table may hold what its source no longer has. */
function needsRebuild(transfer: ActiveTransfer, { columns }: Stage, table: TargetTable): boolean {
  const { deleteStale, sql: own } = transfer.node;
  if (table.comment !== MADE_BY_TRANSFER || !deleteStale || own.upsert || own.delete) return false;
  const shape = (some: Stage['columns'], key: readonly string[]): string =>
    JSON.stringify([some.map(({ name, type }) => `${name} ${type}`).sort(), key]);
  return shape(columns, keyOf(transfer, columns, table.primaryKey)) !== shape(table.columns, table.primaryKey);
}

function copyWhole(transfer: ActiveTransfer, stage: Stage, relation: Relation, table: TargetTable | undefined): Step[] {
  const key = keyOf(transfer, stage.columns, table?.primaryKey ?? []);
  transfer.findings.details.outputColumns = transfer.findings.details.inputColumns;
  return [
    ...(table ? guardShrinking(transfer, stage, qualified(relation)) : []),
    ...(isCheckedKey(transfer, key) ? [] : refuseBadKeys(stage.table, key)),
    ...(table ? rebuildTable(relation, table, stage, key) : createTable(relation, stage, key)),
    ...named('analyze the table', run(sql`analyze ${qualified(relation)}`)),
  ];
}

async function mergeInto(
  transfer: ActiveTransfer,
  stage: Stage,
  relation: Relation,
  table: TargetTable,
): Promise<Step[]> {
  await checkTargetStructure(transfer, transfer.context.database, relation, table.columns);
  const declared = declaredColumns(transfer, stage);
  const moved = stage.columns.filter(
    (column) => declared.includes(column) || table.columns.some(({ name }) => name === column.name),
  );
  const mappings = mapColumns(transfer, moved, table);
  const key = keyOf(transfer, mappings, table.primaryKey);
  const cell: LoadedRows['cell'] = ({ name, isConverted }) => (isConverted ? sql`${ident(name)}::text` : ident(name));
  transfer.findings.details.outputColumns = table.columns.map(({ name, type }) => ({ name, type }));
  return [
    ...(table.comment === MADE_BY_TRANSFER ? allowUpdates(relation) : []),
    ...defineRows(transfer, { table: stage.table, mappings, cell }, key),
    ...mergeSteps(transfer, stage, { relation, columns: mappings.map(({ name }) => name), key }),
  ];
}
