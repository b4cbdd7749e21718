import { describeRelation, ident, join, qualified, type Relation, sql } from '../database/sql.js';
import { replaceTable } from '../engine/replace.js';
import { AnnalsError } from '../errors.js';
import { refuseHistory } from '../history/claim.js';
import { makeSchemas } from '../ledger/apply.js';
import { describeRelationNow, type Target } from '../ledger/describe.js';
import { expect, run, type Step } from '../ledger/steps.js';
import { checkTargetStructure, declaredColumns } from './checks.js';
import type { Delivery, Job, Stage } from './job.js';
import { guardEmptying, mergeSteps, refuseBadKeys } from './merge.js';
import { refuseLostStage } from './stage.js';
import { inspectTarget, isCheckedKey, keyOf, routesOf, type TargetTable } from './target-table.js';
import { type Arrival, defineRows } from './typed-rows.js';

/** The comment of a table that a transfer made, and may therefore rebuild. It survives a dump, and not a drop. */
const MARK = 'Landed by annals, which rebuilds it when the columns of its source change.';

/** A target in the project's database. Its rows commit with the ledger's entry. */
export async function landing(job: Job, stage: Stage, relation: Relation): Promise<Delivery> {
  await makeSchemas(job.context.database, [relation.schema]);
  let planned: Step[] | undefined = await planLanding(job, stage, relation);
  return async () => {
    const steps = planned ?? (await planLanding(job, stage, relation));
    // A second call means that the table changed under the first plan.
    planned = undefined;
    await job.lease.confirm();
    return steps;
  };
}

async function planLanding(job: Job, stage: Stage, relation: Relation): Promise<Step[]> {
  const { node, context } = job;
  const target = await describeRelationNow(context.database, relation);
  refuseHistory(node.name, target);
  const table = await inspectTarget(job, context.database, relation, stage);
  if (!table && node.sql.upsert) {
    throw new AnnalsError(
      'missing_target',
      `${describeRelation(relation)} does not exist. A transfer with its own upsert does not create it.`,
    );
  }
  const state = sql`annals.state_of(null, null, ${relation.schema}, ${relation.name})`;
  return [
    expect(sql`${state}->'history' = 'null' and ${state}->>'kind' is not distinct from ${target.kind}`),
    refuseLostStage(stage),
    ...(table && !isOutgrown(job, stage, table)
      ? await refill(job, stage, relation, table)
      : rebuild(job, stage, relation, target)),
  ];
}

/** Only a plain mirror is rebuilt: any other table may hold what its source no longer has. */
function isOutgrown(job: Job, { columns }: Stage, table: TargetTable): boolean {
  const { deleteStale, sql: own } = job.node;
  if (table.comment !== MARK || !deleteStale || own.upsert || own.delete) return false;
  const shape = (some: Stage['columns'], key: readonly string[]): string =>
    JSON.stringify([some.map(({ name, type }) => `${name} ${type}`).sort(), key]);
  return shape(columns, keyOf(job, columns, [])) !== shape(table.columns, table.primaryKey);
}

function rebuild(job: Job, stage: Stage, relation: Relation, target: Target): Step[] {
  const { columns } = stage;
  const table = qualified(relation);
  const key = keyOf(job, columns, []);
  const constraints = key.length === 0 ? [] : [sql`add primary key (${join(key.map(ident))})`];
  job.findings.transfer.outputColumns = job.findings.transfer.inputColumns;
  return [
    ...(target.kind === null ? [] : guardEmptying(job, stage, table)),
    ...(isCheckedKey(job, key) ? [] : refuseBadKeys(stage.table, key)),
    ...replaceTable({ relation }, target, { columns, rows: sql`select * from ${stage.table}`, constraints }),
    run(sql`comment on table ${table} is ${MARK}`),
    run(sql`analyze ${table}`),
  ];
}

async function refill(job: Job, stage: Stage, relation: Relation, table: TargetTable): Promise<Step[]> {
  await checkTargetStructure(job, job.context.database, relation, table.columns);
  const declared = declaredColumns(job, stage);
  const moved = stage.columns.filter(
    (column) => declared.includes(column) || table.columns.some(({ name }) => name === column.name),
  );
  const routes = routesOf(job, moved, table);
  const key = keyOf(job, routes, table.primaryKey);
  const cell: Arrival['cell'] = ({ name, isConverted }) => (isConverted ? sql`${ident(name)}::text` : ident(name));
  job.findings.transfer.outputColumns = table.columns.map(({ name, type }) => ({ name, type }));
  return [
    ...defineRows(job, { table: stage.table, routes, cell }, key),
    ...mergeSteps(job, stage, { relation, columns: routes.map(({ name }) => name), key }),
  ];
}
