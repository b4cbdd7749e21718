import { SqlError, type Table } from '../database/database.js';
import { AnnalsError } from '../errors.js';
import type { RenderableNode } from '../project/context/run-contexts.js';
import type { SeedNode } from '../project/manifest.js';
import { renderNode } from '../project/render.js';
import { secretsOf } from '../project/secrets/secrets.js';
import type { HostContext, NodeHost } from './render-host.js';
import { explainFailure, sqlFailureOf } from './sql-failure.js';
import { onlyQuery, statementsOf } from './user-sql.js';

/** The first rows of a node's query. Only its `sql_header` runs before it, and whatever they write is taken back. */
export async function previewQuery(
  node: Exclude<RenderableNode, SeedNode>,
  host: NodeHost,
  context: HostContext,
  limit: number | undefined,
): Promise<Table> {
  const { project, database, settings } = context;
  const secrets = secretsOf(project);
  const withoutHooks =
    node.kind === 'test' ? node : { ...node, preHooks: node.preHooks.filter((hook) => hook.isHeader), postHooks: [] };
  const rendered = await renderNode(project.manifest, withoutHooks, host);
  const statements = statementsOf(rendered);
  const query = await host.toSend(statements.pop() ?? onlyQuery(rendered));
  // As in dbt, the header is only text before the query, so it may be the query's `with` clause.
  const script = await secrets.reveal(
    [
      ...rendered.preHooks.map(({ sql }) => sql),
      ...statements.map(({ sql }) => `${sql}\n;`),
      query.sql,
      ...(limit === undefined ? [] : [`limit ${limit}`]),
    ].join('\n'),
  );
  try {
    const { columns, rows } = await database.dryRun((inDryRun) => inDryRun.execute([script], { settings }));
    return { columns, rows: rows.map((row) => row.map((cell) => cell && secrets.hide(cell))) };
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    const hint = /"limit"|multiple LIMIT/.test(error.message) && 'If the query has its own limit, add --limit -1.';
    const failure = sqlFailureOf(error);
    throw new AnnalsError(
      error.code,
      await explainFailure(context, query, { ...failure, hint: hint || failure.hint }),
      {
        cause: error,
      },
    );
  }
}
