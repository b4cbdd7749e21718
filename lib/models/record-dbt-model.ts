import { qualified, raw, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { type Ending, execute, inputsOf, recordOutcome } from '../engine/execute.js';
import { withTrackedInputs } from '../engine/tracked-reads.js';
import { AnnalsError } from '../errors.js';
import { eitherSignal } from '../ledger/apply.js';
import { describe } from '../ledger/describe.js';
import { warn } from '../ledger/steps.js';
import { withHoles } from '../ledger/stored-sql.js';
import type { DbtModel } from '../project/dbt/built.js';
import type { ModelNode } from '../project/manifest.js';
import { secretsOf } from '../project/secrets/secrets.js';

const UNDEFINED_COLUMN = '42703';

/**
 * Gives a model that dbt built the entry that it would have if annals had, and leaves its relation alone. So a later
 * run of dbt that builds only some models still finds the SQL of the others, and the data that they read.
 */
export function recordDbtModel(node: ModelNode, dbt: DbtModel, context: NodeContext): Promise<Ending> {
  if (dbt.outcome) return recordOutcome(node, context, dbt.outcome);
  return execute(node, context, async () => {
    const inputs = inputsOf(context.project.manifest, node.dependsOn);
    if (node.materialized === 'view' && dbt.sql !== undefined && dbt.otherWriter === undefined) {
      await refuseOtherView(node, dbt.sql, context);
    }
    return {
      materialized: node.materialized,
      inputs: await withTrackedInputs(node, context, inputs),
      sql: dbt.sql && withHoles(dbt.sql, inputs, context.databaseName),
      templateHash: dbt.templateHash,
      steps: dbt.why === undefined ? [] : [warn('logic_not_kept', dbt.why)],
    };
  });
}

/** The database has a view's SQL, so there it can be seen whether the manifest is that of the build. */
async function refuseOtherView(node: ModelNode, query: string, context: NodeContext): Promise<void> {
  const secrets = secretsOf(context.project);
  const request = {
    scope: context.scope.id,
    node: node.id,
    relation: node.relation,
    settings: context.settings,
    statements: [await secrets.reveal(sql`create temp view annals_query as\n${raw(query)}`.text)],
    lookup: sql`
      select pg_get_viewdef('pg_temp.annals_query'::regclass) <> pg_get_viewdef(to_regclass(${qualified(node.relation).text}))`
      .text,
  };
  const answer = await describe(context.database, request, eitherSignal(context));
  // A view that is gone, or that this login cannot define, shows nothing. The report's own check still holds.
  const differs = 'error' in answer ? answer.error.sqlState === UNDEFINED_COLUMN : answer.lookup === 'true';
  if (!differs) return;
  throw new AnnalsError(
    'manifest_mismatch',
    `The view ${node.name} has other SQL than the manifest gives it, so dbt did not build it from this manifest. ` +
      'Run dbt build, and record the manifest that it writes.',
  );
}
