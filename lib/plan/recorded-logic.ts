import { SqlError } from '../database/database.js';
import { ident, qualified, sql } from '../database/sql.js';
import { renderHost } from '../engine/render-host.js';
import { readLastBuilds } from '../ledger/last-builds.js';
import { fillHoles } from '../ledger/stored-sql.js';
import { parentsFirst } from '../project/edges.js';
import type { ReportNode } from '../project/manifest.js';
import { secretNamesIn } from '../project/secrets/markers.js';
import { secretsOf } from '../project/secrets/secrets.js';
import type { Planning } from './logic.js';
import type { PlannedRows } from './planned-relations.js';

/**
 * The rows that a report's views, tables and seeds would give if they stayed as they were last built. As in `explain`,
 * snapshots and incremental models are data, so they are taken as planned. Nothing if that logic no longer runs.
 */
export async function underRecordedLogic(
  report: ReportNode,
  { context, relations: planned }: Planning,
): Promise<PlannedRows | undefined> {
  const found = await readLastBuilds(context.database, context.scope.id, report.id);
  const builds = new Map(found.map((build) => [build.node, build]));
  const model = builds.get(report.id)?.inputs[0];
  if (!model) return undefined;
  const relations = planned.sibling();
  const host = renderHost(context, (relation) => relations.find(relation)?.columns);
  const inputsOf = (id: string): string[] => builds.get(id)?.inputs.map(({ node }) => node) ?? [];
  try {
    for (const id of parentsFirst([model.node], inputsOf)) {
      const node = context.project.manifest.nodes[id];
      const tracked = node?.kind === 'source' ? planned.find(node.relation) : undefined;
      if (node && tracked) relations.replace(node.relation, tracked);
      const build = builds.get(id);
      if (build?.kind !== 'model' && build?.kind !== 'snapshot') continue;
      if (build.sql === null || (build.materialized !== 'view' && build.materialized !== 'table')) {
        const rows = planned.find(build.relation);
        if (rows) relations.replace(build.relation, rows);
        continue;
      }
      const filled = fillHoles(build.sql, (node) => {
        const input = build.inputs.find((one) => one.node === node) ?? build.relation;
        return sql`${ident(context.databaseName)}.${qualified(input)}`.text;
      });
      if (!secretNamesIn(filled).every((name) => secretsOf(context.project).isSet(name))) return undefined;
      const query = await host.toSend({ sql: filled, locate: () => ({ file: '' }) });
      relations.replace(build.relation, await relations.define(query.sql, { isTable: build.materialized === 'table' }));
    }
    return relations.find(model);
  } catch (error) {
    if (error instanceof SqlError) return undefined;
    throw error;
  }
}
