import type { Column } from '../database/database.js';
import { ident, qualified, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import type { Planned } from '../engine/materialize.js';
import { announceSchemaChange } from '../engine/schema-change.js';
import { configuredIndexes, grantsAndComments } from '../engine/table-options.js';
import { type Claim, claimTable, isEmptied } from '../history/claim.js';
import { widened } from '../history/conversions.js';
import { baseAmong, configurationChanges, evolve, firstColumns } from '../history/evolution.js';
import { HistoryTable } from '../history/history-table.js';
import { createHistoryTable, operationSteps } from '../history/operations.js';
import { OPENED_BY, type Shape, type TableIdentity, thisBatch } from '../ledger/batches.js';
import type { Target } from '../ledger/describe.js';
import { recordBatch, refuseIf, run, type Step, warn, when } from '../ledger/steps.js';
import type { ModelNode } from '../project/manifest.js';
import { contractConstraints, customAlterations } from './contract.js';
import { checkColumns } from './incremental.js';
import { stageIncoming, writeIncoming } from './strategies.js';

const openedBy = ident(OPENED_BY);
const TRIGGER = 'annals_keep_replaced';

/**
 * An incremental model with `full_refresh: false`. It writes as in dbt, but no column is dropped or narrowed,
 * and a row that is replaced is kept in `annals.superseded`.
 */
export function extendHistory(
  node: ModelNode,
  context: NodeContext,
  target: Target,
  incoming: readonly Column[],
): Planned {
  const { timezone } = context.project.manifest;
  const { strategy, uniqueKey, onSchemaChange } = node.incremental;
  const wanted = { node: node.id, name: node.name, kind: 'incremental', relation: node.relation } as const;
  const claim = claimTable(context.scope.id, wanted, target, { timezone });
  const { table, last } = claim;

  const isStored = ({ name }: Column): boolean => claim.columns.some((column) => column.name === name);
  if (claim.exists) {
    const stillFed = claim.columns.filter(({ fed, name }) => fed || incoming.some((column) => column.name === name));
    checkColumns(node, stillFed, incoming, 'which keeps every column');
  }
  const leftOut = claim.exists && onSchemaChange === 'ignore' ? incoming.filter((column) => !isStored(column)) : [];
  const taken = incoming.filter((column) => !leftOut.includes(column));
  const evolution = claim.exists
    ? evolve(claim.columns, taken, { timezone, baseOf: baseAmong([...target.columns, ...incoming]) })
    : { columns: firstColumns(taken), operations: [{ op: 'create' } as const] };

  const shape: Shape = { columns: [...evolution.columns], key: [...uniqueKey], marker: null, config: { strategy } };
  const found: Shape = { ...(last ?? shape), columns: [...claim.columns] };
  const operations = [...evolution.operations, ...(claim.exists ? configurationChanges(found, shape) : [])];
  const fed = shape.columns.filter((column) => column.fed);
  const values = fed.map(({ name, type }) => {
    const from = taken.find((column) => column.name === name)?.type ?? type;
    return sql`${widened(ident(name), { from, to: type, timezone })} as ${ident(name)}`;
  });
  const name = qualified(node.relation);
  const index = `annals_${table.id.replaceAll('-', '')}_opened`;
  const constraints = claim.exists ? [] : [...contractConstraints(node, fed), ...customAlterations(node, fed)];

  const steps = [
    ...stageIncoming(values),
    ...(claim.exists
      ? [...adopt(claim, found), ...operationSteps(new HistoryTable(table, shape), operations)]
      : [createHistoryTable(table, shape.columns)]),
    // As in dbt, the first build takes the query's rows as they are.
    ...writeIncoming(claim.exists ? node : { ...node, incremental: { ...node.incremental, strategy: 'append' } }, fed, {
      batch: thisBatch(table),
      supersede: (rows) => new HistoryTable(table, shape).supersede(sql`(${rows}) as stored`),
    }),
    recordBatch({ table, kind: 'run', shape, operations }),
    ...(target.indexes.includes(index) ? [] : [run(sql`create index ${ident(index)} on ${name} (${openedBy})`)]),
    ...announceSchemaChange(node.name, shape.columns, operations),
    ...leftOut.map((column) =>
      warn(
        'column_left_out',
        `${column.name} is not kept in ${node.name}. To keep it, set on_schema_change to append_new_columns.`,
      ),
    ),
    ...constraints.map((constraint) => run(sql`alter table ${name} ${constraint}`)),
    ...(claim.exists ? [] : configuredIndexes(node)),
    ...grantsAndComments(node, 'table', shape.columns),
  ];
  // Rows that a hook replaces are kept as dbt's would be, and adopted: after a pre-hook by the steps above.
  const guardHooks: Planned['guardHooks'] = (hooks, moment) => [
    run(sql`select annals.keep_replaced_rows(${name.text})`),
    ...hooks,
    ...(moment === 'after' ? [...adopt({ table, steps: [], operations: [] }, shape), refuseTruncated(table)] : []),
  ];
  return { writesHistory: true, steps, guardHooks };
}

/** No trigger sees a `truncate`. */
function refuseTruncated(table: TableIdentity): Step {
  const message = `A hook of ${table.name} truncates its history, so nothing was changed. Remove the hook.`;
  return refuseIf('history_protected', sql`select ${message} where ${isEmptied(table)}`);
}

/** What dbt wrote becomes a batch, with the rows that `annals.keep_replaced_rows` kept for it. */
function adopt({ table, steps, operations }: Pick<Claim, 'table' | 'steps' | 'operations'>, shape: Shape): Step[] {
  const name = qualified(table.relation);
  const isWatched = sql`exists (select from pg_trigger where (tgrelid, tgname) = (${name.text}::regclass, ${TRIGGER}))`;
  return [
    ...when(isWatched, [run(sql`drop trigger ${ident(TRIGGER)} on ${name}`)]),
    ...steps,
    run(sql`select from annals.superseded where table_id = ${table.id}::uuid and batch = ${thisBatch(table)}`, {
      batchCounts: ['superseded'],
    }),
    run(sql`update ${name} set ${openedBy} = ${thisBatch(table)} where ${openedBy} is null`, {
      batchCounts: ['opened'],
    }),
    recordBatch({ table, kind: 'adopted', shape, operations }),
  ];
}
