/**
 * Runs dbt's models, seeds and tests. This file chooses how a model is built: as a view, as a table, incrementally, or
 * as history. `seeds/` and `tests/` have the other two kinds.
 */
import type { Column } from '../database/database.js';
import { ident, join, raw, type Sql, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import type { Ending } from '../engine/execute.js';
import { materialize } from '../engine/materialize.js';
import { replaceTable, replaceView, selectColumns } from '../engine/replace.js';
import { configuredIndexes, grantsAndComments } from '../engine/table-options.js';
import { QUERY } from '../engine/user-sql.js';
import { refuseHistory } from '../history/claim.js';
import { isOwnColumn } from '../ledger/batches.js';
import type { Description } from '../ledger/describe.js';
import { named, refuseIf, type Step } from '../ledger/steps.js';
import type { ModelNode } from '../project/manifest.js';
import { contractColumns, contractConstraints, contractDefinitions, contractProbes } from './contract.js';
import { extendHistory } from './history-model.js';
import { extendTable } from './incremental.js';

export function runModel(node: ModelNode, context: NodeContext): Promise<Ending> {
  return materialize(node, context, {
    materialized: node.materialized,
    probe: contractProbes(node),
    plan: (description, { text: query }) => {
      const { target } = description;
      const returned = description.query.filter((column) => !isOwnColumn(column));
      const columns = node.contractEnforced ? contractColumns(node, returned, description) : returned;
      const fullRefresh = node.fullRefresh ?? context.fullRefresh;
      const isIncremental = node.materialized === 'incremental';

      if (isIncremental && (node.fullRefresh === false || (target.history !== null && !fullRefresh))) {
        return extendHistory(node, context, target, columns);
      }
      refuseHistory(node.name, target);
      if (isIncremental && target.kind === 'table' && !fullRefresh) {
        // Our columns are no change of schema, whether the query names them or the table once copied them.
        const carried = description.query.filter(
          (column) => isOwnColumn(column) && target.columns.some(({ name }) => name === column.name),
        );
        const stored = target.columns.filter(
          (column) => !isOwnColumn(column) || carried.some(({ name }) => name === column.name),
        );
        return { steps: extendTable(node, { ...target, columns: stored }, [...columns, ...carried]) };
      }
      if (node.materialized !== 'view') return { steps: buildTable(node, description, columns) };
      const view = replaceView(node.relation, target, description.query, query, { mayStay: true });
      return { steps: [...view, ...grantsAndComments(node, 'view', description.query)] };
    },
  });
}

function buildTable(node: ModelNode, { target, query }: Description, declared: readonly Column[]): Step[] {
  const columns = node.contractEnforced ? declared : query;
  const values = node.contractEnforced ? join(columns.map(inDeclaredType)) : selectColumns(columns);
  return [
    ...(node.contractEnforced ? columns.flatMap((column) => refuseTooLong(node, column)) : []),
    ...replaceTable(node, target, {
      columns,
      rows: sql`select ${values} from ${QUERY}`,
      constraints: contractConstraints(node, columns),
      definitions: contractDefinitions(node, columns),
    }),
    ...configuredIndexes(node),
    ...grantsAndComments(node, 'table', columns),
  ];
}

function inDeclaredType({ name, type }: Column): Sql {
  return sql`${ident(name)}::${raw(type)} as ${ident(name)}`;
}

/** A cast would cut a string short where an insert refuses it. */
function refuseTooLong({ name: model }: ModelNode, { name, type }: Column): Step[] {
  const length = /^character(?: varying)?\((\d+)\)$/.exec(type)?.[1];
  if (length === undefined) return [];
  const message = `${model} has a value of ${name} that is too long for its contract's ${type}. Shorten it, or widen the type.`;
  return named(
    'check the lengths of strings',
    refuseIf(
      'contract_mismatch',
      sql`select ${message} from ${QUERY} where length(rtrim(${ident(name)})) > ${Number(length)} limit 1`,
    ),
  );
}
