import { SqlError, type Table } from '../database/database.js';
import { AnnalsError } from '../errors.js';
import type { RenderableNode } from '../project/context/run-contexts.js';
import type { SeedNode } from '../project/manifest.js';
import { renderNode } from '../project/render.js';
import { secretsOf } from '../project/secrets/secrets.js';
import type { HostContext, NodeHost } from './render-host.js';
import { explainFailure, sqlFailureOf } from './sql-failure.js';
import { onlyQuery } from './user-sql.js';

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
  const query = await host.toSend(onlyQuery(rendered));
  const scripts = [
    ...rendered.preHooks.map(({ sql }) => sql),
    limit === undefined ? query.sql : `${query.sql}\nlimit ${limit}`,
  ];
  const revealed = await Promise.all(scripts.map((script) => secrets.reveal(script)));
  try {
    const { columns, rows } = await database.dryRun((inDryRun) => inDryRun.execute(revealed, { settings }));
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
