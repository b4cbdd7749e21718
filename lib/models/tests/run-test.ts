import { qualified, raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { type Ending, execute, inputsOf } from '../../engine/execute.js';
import { hooksInTransaction } from '../../engine/hooks.js';
import { materialize } from '../../engine/materialize.js';
import { renderHost } from '../../engine/render-host.js';
import { replaceTable, replaceView } from '../../engine/replace.js';
import { explainFailure } from '../../engine/sql-failure.js';
import { onlyQuery, QUERY } from '../../engine/user-sql.js';
import { keepSecretsOutOfView } from '../../engine/view-secrets.js';
import { refuseHistory } from '../../history/claim.js';
import { named, note, refuseIf, run, type Step, verdict, warnIf } from '../../ledger/steps.js';
import type { TestNode } from '../../project/manifest.js';
import { renderNode } from '../../project/render.js';
import { treatmentOf } from '../../project/warnings.js';

interface Test extends TestNode {
  /** Under `warn_error`. */
  readonly warningFails: boolean;
}

export function runTest(node: TestNode, context: NodeContext): Promise<Ending> {
  const warningFails = treatmentOf(context.project.manifest, 'LogTestResult') === 'error';
  const test = { ...node, warningFails };
  return node.storeFailures ? runStoringFailures(test, context) : runWithoutStoring(test, context);
}

/** It needs no description of the query, whose columns may be named twice or not at all. */
function runWithoutStoring(node: Test, context: NodeContext): Promise<Ending> {
  const { manifest } = context.project;
  return execute(node, context, async () => {
    const host = renderHost(context);
    const rendered = await renderNode(manifest, node, host);
    const query = await host.toSend(onlyQuery(rendered));
    return {
      steps: [
        ...named(
          'restore what its templates made',
          hooksInTransaction(rendered.preHooks).map((setup) => run(raw(setup.sql))),
        ),
        ...countFailures(node, sql`(${limited(node, raw(query.sql))})`),
      ],
      inputs: inputsOf(manifest, rendered.inputs),
      explain: (failure) => explainFailure(context, query, failure),
    };
  });
}

function runStoringFailures(node: Test, context: NodeContext): Promise<Ending> {
  const { relation } = node;
  return materialize(node, context, {
    materialized: 'test',
    plan: ({ target, query: columns }, { text: query }) => {
      refuseHistory(node.name, target);
      const store =
        node.storeFailures === 'view'
          ? keepSecretsOutOfView(node, target, limited(node, query), (text) =>
              replaceView(relation, target, columns, text),
            )
          : replaceTable({ relation }, target, { columns, rows: limited(node, sql`table ${QUERY}`) });
      return { steps: [...store, ...countFailures(node, qualified(relation))] };
    },
  });
}

function limited({ limit }: TestNode, query: Sql): Sql {
  return limit === undefined ? sql`${query}\n` : sql`select * from (${query}\n) as failing limit ${limit}`;
}

function countFailures(test: Test, failing: Sql): Step[] {
  const { failCalc, warnIf: warnCondition, errorIf, severity, path, warningFails } = test;
  const failures = raw(failCalc);
  const message = (condition: string): Sql =>
    sql`format('%s: got %s failing %s, and %s.', ${path}, failures, case when failures::text = '1' then 'row' else 'rows' end, ${condition})`;
  return named(
    'count the failing rows',
    run(sql`
      create temp table annals_verdict as
      select ${failures} as failures,
        ${severity === 'error'} and (${failures} ${raw(errorIf)}) as fails,
        ${failures} ${raw(warnCondition)} as warns
      from ${failing} as dbt_internal_test`),
    refuseIf(
      'bad_config',
      sql`
        select format('%s: fail_calc must give a whole number, and %s gave %s. Over no rows, use coalesce(…, 0).',
          ${path}, ${failCalc}, coalesce(failures::text, 'NULL'))
        from pg_temp.annals_verdict where coalesce(failures::text, '') !~ '^-?[0-9]+([.]0*)?$'`,
    ),
    note('failures', sql`select to_jsonb(failures::text) from pg_temp.annals_verdict`),
    warnIf(
      'test_warned',
      sql`select ${message(`it warns if ${warnCondition}`)} from pg_temp.annals_verdict where warns and fails is not true and not ${warningFails}`,
    ),
    verdict(
      'test_failed',
      sql`
        select case when fails then 'fail' when warns then ${warningFails ? 'fail' : 'warn'} else 'pass' end,
          case when fails then ${message(`it fails if ${errorIf}`)}
            when warns and ${warningFails} then ${message(`it warns if ${warnCondition}, which is an error under warn_error or warn_error_options`)} end
        from pg_temp.annals_verdict`,
    ),
  );
}
