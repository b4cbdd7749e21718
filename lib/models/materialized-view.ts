import { describeRelation, qualified, type Sql, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import type { Ending } from '../engine/execute.js';
import { materialize, type Planned } from '../engine/materialize.js';
import { replaceMaterializedView } from '../engine/replace.js';
import { configuredIndexes, grantsAndComments } from '../engine/table-options.js';
import { refuseSecretInMaterializedView } from '../engine/view-secrets.js';
import { AnnalsError } from '../errors.js';
import { refuseHistory } from '../history/claim.js';
import {
  type MaterializedViewState,
  materializedViewLookup,
  parseMaterializedView,
} from '../ledger/materialized-views.js';
import { named, run, type Step, warn } from '../ledger/steps.js';
import type { Manifest, ModelNode } from '../project/manifest.js';
import { rebuiltParents } from '../project/rebuilt-parents.js';
import { raiseWarnings } from '../project/warnings.js';

/**
 * dbt keeps a materialized view's first query, unless it has dropped the view along with a table or view that it
 * rebuilt. annals drops none in that way, and so takes a model that was built later as the reason to create it again.
 */
export function runMaterializedView(node: ModelNode, context: NodeContext): Promise<Ending> {
  const { id, relation } = node;
  const { nodes } = context.project.manifest;
  const rebuilt = rebuiltParents((parent) => nodes[parent], node);
  return materialize(node, context, {
    materialized: node.materialized,
    lookup: materializedViewLookup({ scope: context.scope.id, node: id, relation }, rebuilt),
    plan: ({ target, query: columns, lookup }, { text: query }) => {
      refuseHistory(node.name, target);
      refuseSecretInMaterializedView(node, query);
      const found = (node.fullRefresh ?? context.fullRefresh) ? undefined : parseMaterializedView(lookup);
      const create = (): Planned => ({
        steps: [
          ...replaceMaterializedView(relation, target, query),
          ...configuredIndexes(node),
          ...grantsAndComments(node, 'materialized view', columns),
        ],
      });
      if (!found || (!found.hasQuery && (found.hasNewerInput || found.isEmptied))) return create();

      const { drop, add } = indexSteps(node, found, context.project.manifest);
      return {
        steps: [
          ...(found.hasQuery || context.empty ? [] : warnOfOldQuery(node)),
          ...drop,
          ...named('refresh the materialized view', run(sql`refresh materialized view ${qualified(relation)}`)),
          ...add,
          ...grantsAndComments(node, 'materialized view', target.columns),
        ],
        recorded: found.hasQuery ? undefined : earlierQuery(found),
      };
    },
  });
}

function warnOfOldQuery({ name }: ModelNode): Step[] {
  const message = `The query of ${name} has changed. As in dbt, it was refreshed by its old one. To use the new one, run it with --full-refresh.`;
  return named('warn of the changed query', warn('query_not_applied', message));
}

/** The ledger must name the query that made the rows, since a report's replay runs it again. */
function earlierQuery({ last }: MaterializedViewState): Planned['recorded'] {
  if (!last?.sql) return { sql: undefined, templateHash: undefined };
  return { sql: last.sql, templateHash: last.templateHash ?? undefined, inputs: last.inputs };
}

/** What `on_configuration_change` does about indexes that differ from the configured ones. */
function indexSteps(node: ModelNode, found: MaterializedViewState, manifest: Manifest): { drop: Step[]; add: Step[] } {
  const wanted = new Map(node.indexes.map((index) => [indexKey({ ...index, method: index.type }), index]));
  const stale = found.indexes.filter((index) => !wanted.has(indexKey(index)));
  for (const index of found.indexes) wanted.delete(indexKey(index));
  if (stale.length + wanted.size === 0) return { drop: [], add: [] };

  const mode = found.hasNewerInput ? 'apply' : (node.onConfigurationChange ?? 'apply');
  const message =
    `The indexes of ${describeRelation(node.relation)} differ from the configured ones, and on_configuration_change is ${mode}. ` +
    'To change them, set it to apply, or run with --full-refresh.';
  if (mode === 'fail') throw new AnnalsError('configuration_changed', message, { location: { file: node.path } });
  if (mode === 'continue') {
    const shown = raiseWarnings(manifest, [{ name: 'JinjaLogWarning', message }]);
    return {
      drop: [],
      add: named(
        'warn of the changed indexes',
        shown.map((text) => warn('configuration_changed', text)),
      ),
    };
  }
  const nameOf = ({ name }: { name: string }): Sql => qualified({ schema: node.relation.schema, name });
  return {
    drop: named(
      'drop the indexes that are not configured',
      stale.map((index) => run(sql`drop index ${nameOf(index)}`)),
    ),
    add: configuredIndexes({ ...node, indexes: [...wanted.values()] }),
  };
}

/** As in dbt, the order of an index's columns does not count. */
function indexKey(index: { columns: readonly string[]; unique: boolean; method: string | undefined }): string {
  const plain = (column: string): string =>
    column.toLowerCase().replace(/\s+(asc|desc|nulls\s+(first|last))\b|::\w+|[\s"()]/g, '');
  const columns = index.columns.flatMap((column) => plain(column).split(','));
  return JSON.stringify([columns.sort(), index.unique, index.method?.toLowerCase() ?? 'btree']);
}
