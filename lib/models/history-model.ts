import type { Column } from '../database/database.js';
import { ident, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { deleteErasedRows } from '../engine/erased-keys.js';
import type { Planned } from '../engine/materialize.js';
import { announceSchemaChange } from '../engine/schema-change.js';
import { configuredIndexes, grantsAndComments } from '../engine/table-options.js';
import { type Claim, claimTable } from '../history/claim.js';
import { isInQuery } from '../history/columns.js';
import { widened } from '../history/conversions.js';
import { baseAmong, configurationChanges, evolve, firstColumns } from '../history/evolution.js';
import { HistoryTable, openedBy } from '../history/history-table.js';
import { createHistoryTable } from '../history/operations.js';
import { type TokenRules, tokenCells, tokenSteps } from '../history/tokens.js';
import { writeBatch } from '../history/write-batch.js';
import type { Shape } from '../ledger/batches.js';
import type { Description, Target } from '../ledger/describe.js';
import { named, run, type Step, warn, when } from '../ledger/steps.js';
import { supersededByThisBatch } from '../ledger/superseded.js';
import type { ModelNode } from '../project/manifest.js';
import { contractConstraints, customAlterations } from './contract.js';
import { checkColumns } from './incremental.js';
import { INCOMING, stageIncoming, writeIncoming } from './strategies.js';

const TRIGGER = 'annals_keep_replaced';

/**
 * An incremental model with `full_refresh: false`. It writes as in dbt, but no column is dropped or narrowed,
 * and a row that is replaced is kept in `annals.superseded`.
 */
export function extendHistory(
  node: ModelNode,
  context: NodeContext,
  { target, erasures }: Description,
  incoming: readonly Column[],
): Planned {
  const { timezone } = context.project.manifest;
  const { strategy, uniqueKey, onSchemaChange } = node.incremental;
  const wanted = { node: node.id, name: node.name, kind: 'incremental', relation: node.relation } as const;
  const claim = claimTable(context.scope.id, wanted, target, { timezone });

  const isStored = ({ name }: Column): boolean => claim.columns.some((column) => column.name === name);
  if (claim.exists) {
    // A column that left the query in an earlier run is no change now.
    const compared = claim.columns.filter(
      (column) => isInQuery(column) || incoming.some(({ name }) => name === column.name),
    );
    checkColumns(node, compared, incoming, 'which keeps every column');
  }
  const leftOut = claim.exists && onSchemaChange === 'ignore' ? incoming.filter((column) => !isStored(column)) : [];
  const taken = incoming.filter((column) => !leftOut.includes(column));
  const evolution = claim.exists
    ? evolve(claim.columns, taken, { timezone, baseOf: baseAmong([...target.columns, ...incoming]) })
    : { columns: firstColumns(taken), operations: [{ op: 'create' } as const] };

  const shape: Shape = { columns: [...evolution.columns], key: [...uniqueKey], marker: null, config: { strategy } };
  const found: Shape = { ...(claim.last ?? shape), columns: [...claim.columns] };
  const operations = [...evolution.operations, ...(claim.exists ? configurationChanges(found, shape) : [])];
  const table = new HistoryTable(claim.table, shape);
  const values = table.queryColumns.map(({ name, type }) => {
    const from = taken.find((column) => column.name === name)?.type ?? type;
    return sql`${widened(ident(name), { from, to: type, timezone })} as ${ident(name)}`;
  });
  // As in dbt, the first build takes the query's rows as they are.
  const writer: ModelNode = claim.exists ? node : { ...node, incremental: { ...node.incremental, strategy: 'append' } };

  const tokens = { tableId: claim.table.id, rules: target.tokenRules };
  const steps = [
    ...stageIncoming(values),
    ...tokenSteps(INCOMING, tokenCells(tokens, table.queryColumns)),
    ...deleteErasedRows(INCOMING, erasures, { columns: table.queryColumns, timezone }),
    ...(claim.exists
      ? adopt(new HistoryTable(claim.table, found), tokens, claim)
      : named('create the table', createHistoryTable(claim.table, shape.columns, incoming))),
    ...writeBatch(table, {
      kind: 'run',
      operations,
      collations: [...target.columns, ...incoming],
      rows: writeIncoming(writer, table.queryColumns, table),
    }),
    ...batchIndex(table, target),
    ...announceSchemaChange(node.name, shape.columns, operations),
    ...named(
      'warn of columns that are not kept',
      leftOut.map((column) =>
        warn(
          'column_left_out',
          `${column.name} is not kept in ${node.name}. To keep it, set on_schema_change to append_new_columns.`,
        ),
      ),
    ),
    ...(claim.exists ? [] : [...addConstraints(node, table), ...configuredIndexes(node)]),
    ...grantsAndComments(node, 'table', shape.columns),
  ];
  // Rows that a hook replaces are kept as dbt's would be, and adopted: after a pre-hook by the steps above.
  const guardHooks: Planned['guardHooks'] = (hooks, moment) => [
    ...named('keep the rows that hooks replace', run(sql`select annals.keep_replaced_rows(${table.name.text})`)),
    ...hooks,
    ...(moment === 'after' ? adopt(table, tokens) : []),
  ];
  return { writesHistory: true, steps, guardHooks };
}

function batchIndex({ identity, name }: HistoryTable, { indexes }: Target): Step[] {
  const index = `annals_${identity.id.replaceAll('-', '')}_opened`;
  if (indexes.includes(index)) return [];
  return named('index the batch numbers', run(sql`create index ${ident(index)} on ${name} (${openedBy})`));
}

function addConstraints(node: ModelNode, { name, queryColumns }: HistoryTable): Step[] {
  const constraints = [...contractConstraints(node, queryColumns), ...customAlterations(node, queryColumns)];
  return named(
    'add the constraints',
    constraints.map((constraint) => run(sql`alter table ${name} ${constraint}`)),
  );
}

/** What dbt or a hook wrote becomes a batch, with the rows that `annals.keep_replaced_rows` kept for it. */
function adopt(table: HistoryTable, tokens: TokenRules, claim?: Claim): Step[] {
  const { name } = table;
  const hasTrigger = sql`exists (select from pg_trigger where (tgrelid, tgname) = (${name.text}::regclass, ${TRIGGER}))`;
  const rows = named(
    'adopt what others wrote',
    when(hasTrigger, [run(sql`drop trigger ${ident(TRIGGER)} on ${name}`)]),
    claim?.steps ?? [],
    tokenSteps(name, tokenCells(tokens, table.dataColumns), sql`${openedBy} is null`),
    run(supersededByThisBatch(table.identity), { batchCounts: ['superseded'] }),
    run(sql`update ${name} set ${openedBy} = ${table.batch} where ${openedBy} is null`, { batchCounts: ['opened'] }),
  );
  return writeBatch(table, { kind: 'adopted', found: claim?.operations, rows });
}
