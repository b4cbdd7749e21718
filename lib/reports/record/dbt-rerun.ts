/** Sets up the SQL of dbt's models over the inputs as they were tracked, or as they are where they were not. */

import { join, qualified, type Relation, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { knownAt } from '../../history/known-at.js';
import { withEarlierLabels } from '../../history/renamed-labels.js';
import { asReadBy } from '../../history/tracked.js';
import { eitherSignal } from '../../ledger/apply.js';
import { type History, loadHistory, type TableRecord } from '../../ledger/batches.js';
import { readTexts } from '../../ledger/dbt-records.js';
import { type DescribedColumn, describe } from '../../ledger/describe.js';
import type { Lineage, LineageStep, SnapshotStep } from '../../ledger/report-lineages.js';
import { fillHoles } from '../../ledger/stored-sql.js';
import type { ProjectNode, ReportNode } from '../../project/manifest.js';
import { isView } from '../../project/node-relation.js';
import { secretNamesIn } from '../../project/secrets/markers.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import { neededSteps } from '../replay/rerun.js';
import { defineModel, stepView, undeclaredReadsQuery } from '../replay/step-views.js';

export interface DbtRerun {
  /** The models whose SQL it runs. The node is absent if the report no longer reads one that a stale table did. */
  readonly models: readonly { readonly name: string; readonly node: ProjectNode | undefined; readonly sql: string }[];
  /** All else that it reads. */
  readonly inputs: readonly RerunInput[];
  /**
   * Statements that follow `setup`, after which `result` has the rows that the SQL gives on these batches, by table id.
   * Nothing if an input has none of them.
   */
  setupAt(batches: Readonly<Record<string, number>>): readonly Sql[] | undefined;
  /** After `setup`, the relation `result` has the rows. */
  readonly query:
    | {
        readonly setup: readonly Sql[];
        readonly result: Sql;
        readonly columns: readonly DescribedColumn[];
        /** It reads a table by name, or calls a function that may. */
        readonly readsUndeclared: boolean;
      }
    | { readonly problem: string };
}

export interface RerunInput {
  readonly name: string;
  readonly relation: Relation;
  readonly tracked?: { readonly history: TableRecord; readonly batch: number } | undefined;
}

/** Nothing if no table lies between the inputs and the report: its rows then come from that SQL in any case. */
export async function planDbtRerun(
  report: ReportNode,
  context: NodeContext,
  lineage: Lineage,
  tables: readonly TableRecord[],
): Promise<DbtRerun | undefined> {
  const { database, project } = context;
  const { nodes } = project.manifest;
  const steps = neededSteps(lineage);
  const rerun = steps.flatMap(([index, step]) => (isRerun(step) ? { index, step } : []));
  if (rerun.every(({ step }) => isView(nodes[step.node]))) return undefined;

  const texts = await readTexts(
    database,
    rerun.map(({ step }) => step.sql),
  );
  const snapshots = new Map<string, History>();
  for (const table of tables) {
    snapshots.set(table.id, await withEarlierLabels(database, await loadHistory(database, table)));
  }
  const relationOf = (step: LineageStep): Relation =>
    nodes[step.node]?.relation ?? { schema: project.manifest.target.schema, name: step.relation };
  const setupOf = (batchOf: (step: SnapshotStep) => number): Sql[] =>
    steps.flatMap(([index, step]): Sql[] => {
      if (isRerun(step)) return defineModel(index, step, lineage.steps, { texts, snapshots });
      const history = step.type === 'snapshot' && snapshots.get(step.table);
      const rows = history
        ? asReadBy(
            history,
            knownAt(history, batchOf(step), { shapeOf: step.batch, ownColumns: true }),
            { logic: step.batch, data: batchOf(step) },
            lineage.timezone,
          )
        : sql`select * from ${qualified(relationOf(step))}`;
      return [sql`create temp view ${stepView(index)} as\n${rows}`];
    });
  const setup = setupOf(({ batch }) => batch);
  const indexes = rerun.map(({ index }) => index);
  return {
    models: rerun.map(({ step }) => ({
      name: step.name,
      node: nodes[step.node],
      sql: fillHoles(texts.get(step.sql) ?? '', () => 'input'),
    })),
    inputs: steps
      .filter(([, step]) => !isRerun(step))
      .map(([, step]) => {
        const history = step.type === 'snapshot' && tables.find(({ id }) => id === step.table);
        return {
          name: step.name,
          relation: relationOf(step),
          tracked: history ? { history, batch: step.batch } : undefined,
        };
      }),
    setupAt: (batches) =>
      steps.every(([, step]) => isRerun(step) || (step.type === 'snapshot' && step.table in batches))
        ? [
            sql`drop view ${join(steps.map(([index]) => stepView(index)))} cascade`,
            ...setupOf(({ table, batch }) => Math.min(batches[table] ?? batch, batch)),
          ]
        : undefined,
    query: await describeRerun(report, context, setup, stepView(lineage.steps.length - 1), indexes),
  };
}

async function describeRerun(
  { id, relation }: ReportNode,
  context: NodeContext,
  setup: readonly Sql[],
  result: Sql,
  models: readonly number[],
): Promise<DbtRerun['query']> {
  const secrets = secretsOf(context.project);
  const texts = [...setup, sql`create temp view annals_query as select * from ${result}`].map(({ text }) => text);
  const unset = texts.flatMap(secretNamesIn).find((name) => !secrets.isSet(name));
  if (unset !== undefined) return { problem: `the secret ${unset} is not set` };
  const request = {
    scope: context.scope.id,
    node: id,
    relation,
    settings: context.settings,
    statements: await Promise.all(texts.map((text) => secrets.revealStored(text))),
    lookup: undeclaredReadsQuery(models).text,
  };
  const answer = await describe(context.database, request, eitherSignal(context));
  if ('error' in answer) return { problem: secrets.hide(answer.error.message) };
  return { setup, result, columns: answer.query, readsUndeclared: answer.lookup !== '[]' };
}

function isRerun(step: LineageStep): step is Extract<LineageStep, { type: 'model' }> & { incremental: false } {
  return step.type === 'model' && !step.incremental;
}
