/**
 * Runs dbt's models, seeds and tests. This file chooses how a model is built: as a view, materialized or not, as a
 * table, incrementally, in batches, or as history. `seeds/` and `tests/` have the other two kinds.
 */
import type { Column } from '../database/database.js';
import { ident, join, qualified, raw, type Sql, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import type { Ending } from '../engine/execute.js';
import { materialize, type Part } from '../engine/materialize.js';
import { replaceTable, replaceView, selectColumns } from '../engine/replace.js';
import { configuredIndexes, grantsAndComments } from '../engine/table-options.js';
import { QUERY } from '../engine/user-sql.js';
import { dropSecretsOfView, keepSecretsOutOfView } from '../engine/view-secrets.js';
import { refuseHistory } from '../history/claim.js';
import { isOwnColumn } from '../ledger/batches.js';
import { type Description, describeRelationNow } from '../ledger/describe.js';
import { hasEmptiedBatch, stayEmptied } from '../ledger/empty.js';
import { named, refuseIf, type Step } from '../ledger/steps.js';
import { noteKeptRows } from '../ledger/taken-back.js';
import type { ModelNode } from '../project/manifest.js';
import { contractColumns, contractConstraints, contractDefinitions, contractProbes } from './contract.js';
import { extendHistory } from './history-model.js';
import { extendTable, refuseTakenBackRows } from './incremental.js';
import { runMaterializedView } from './materialized-view.js';
import { checkBatch, runMicrobatches } from './microbatch.js';

export async function runModel(given: ModelNode, context: NodeContext): Promise<Ending> {
  if (given.materialized === 'materialized_view') return runMaterializedView(given, context);
  if (given.materialized !== 'incremental') return buildModel(given, context, {});

  const { incremental } = given;
  const isEmptied = await lacksRows(given, context);
  // An incremental run would load only the latest rows into the table that --empty made.
  const startsAgain = isEmptied && !context.empty && (await hasNoRows(given, context));
  const node = startsAgain ? { ...given, fullRefresh: given.fullRefresh ?? true } : given;
  if (!incremental.microbatch) return buildModel(node, context, { isEmptied });
  return runMicrobatches(node, incremental.microbatch, context, (batch, part, { isFirst, extendsTable }) =>
    buildModel(batch, context, { part, isLaterBatch: extendsTable, isEmptied: isEmptied && isFirst }),
  );
}

/** A retry goes on from the batches that were written, and those may have rebuilt the table. */
async function lacksRows({ id }: ModelNode, { emptiedModels, retry, database, scope }: NodeContext): Promise<boolean> {
  if (!emptiedModels.includes(id)) return false;
  return retry?.batches[id]?.successful.length ? hasEmptiedBatch(database, scope.id, id) : true;
}

async function hasNoRows({ relation }: ModelNode, { database }: NodeContext): Promise<boolean> {
  const { kind, history } = await describeRelationNow(database, relation);
  if (kind !== 'table' || history) return false;
  return (await database.query(sql`select 1 from ${qualified(relation)} limit 1`)).length === 0;
}

interface BuildOptions {
  readonly part?: Part;
  readonly isLaterBatch?: boolean;
  /** The table lacks rows that an incremental run does not bring back. */
  readonly isEmptied?: boolean;
}

function buildModel(
  node: ModelNode,
  context: NodeContext,
  { part, isLaterBatch, isEmptied }: BuildOptions,
): Promise<Ending> {
  return materialize(node, context, {
    materialized: node.materialized,
    part,
    probe: contractProbes(node),
    plan: (description, { text: query }) => {
      const { target } = description;
      const returned = description.query.filter((column) => !isOwnColumn(column));
      const columns = node.contractEnforced ? contractColumns(node, returned, description) : returned;
      const fullRefresh = !isLaterBatch && (node.fullRefresh ?? context.fullRefresh);
      const isIncremental = node.materialized === 'incremental';
      if (part && target.kind === 'table' && !fullRefresh) checkBatch(node, context, target);

      if (isIncremental && (node.fullRefresh === false || (target.history !== null && !fullRefresh))) {
        return extendHistory(node, context, description, columns);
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
        const steps = extendTable(node, { ...target, columns: stored }, [...columns, ...carried]);
        const notes = [...noteKeptRows(true), ...(isEmptied ? stayEmptied(node.relation) : [])];
        return { steps: [...refuseTakenBackRows(node, context), ...steps, ...notes], extendsTable: true };
      }
      if (node.materialized !== 'view') {
        return {
          steps: [
            ...buildTable(node, description, columns),
            ...(isIncremental ? noteKeptRows(false) : []),
            ...dropSecretsOfView(node.relation, target),
          ],
        };
      }
      const view = keepSecretsOutOfView(node, target, query, (text) =>
        replaceView(node.relation, target, description.query, text, { mayStay: true }),
      );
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
