import { ident, qualified, type Relation, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { type Ending, execute } from '../engine/execute.js';
import { retiredNames } from '../history/retired.js';
import { OPENED_BY, type TableIdentity, type TableRecord, thisBatch } from '../ledger/batches.js';
import { named, recordBatch, refuseIf, run, type Step, when } from '../ledger/steps.js';
import { REPORT_VIEWS, viewName, viewRelation } from '../project/report-relations.js';
import { mainView, rowsRelation } from '../reports/report-table.js';
import { isOwnView } from '../reports/report-views.js';
import { endCapture } from '../snapshots/capture/trigger.js';

export function retiredIdentity(table: TableIdentity): TableIdentity {
  const { node, name } = retiredNames(table);
  const relation = { schema: table.relation.schema, name };
  return { ...table, node, name, relation: table.kind === 'report' ? rowsRelation({ relation }) : relation };
}

/**
 * Renames the table, if it is still there, and records a last batch that says who did it and why. The entry has the
 * node's own id, so that the node's next run finds no earlier one.
 */
export function retireTable(
  table: TableRecord,
  { by, reason }: { readonly by: string; readonly reason: string },
  context: NodeContext,
): Promise<Ending> {
  const retired = retiredIdentity(table);
  const isReport = table.kind === 'report';
  const { columns, key, marker, config, number } = table.last;
  const overtaken = `${table.name} was written meanwhile, and was not retired. Run the same command again.`;
  const steps = [
    ...named(
      'check that no batch was written meanwhile',
      refuseIf('overtaken', sql`select ${overtaken} where ${thisBatch(table)} <> ${number + 1}`),
    ),
    ...named(
      'free the name',
      isReport ? renameViews(mainView(table.relation), retired.name) : [],
      renameTable(table.relation, retired.relation.name),
    ),
    ...endCapture(table),
    // Not through writeBatch, which needs a table that is there and sound.
    ...named(
      'record the batch',
      recordBatch({
        table: retired,
        kind: 'retire',
        shape: { columns, key, marker, config },
        operations: [
          { op: 'move', from: table.relation, to: retired.relation },
          { op: 'retire', name: table.name, by, reason },
        ],
      }),
    ),
  ];
  const relation = isReport ? mainView(table.relation) : table.relation;
  const task = { id: table.node, name: table.name, kind: 'retire', relation };
  return execute(task, context, async () => ({ writesHistory: true, steps }));
}

/** A table without our column is another one, which has taken the name. */
function renameTable(table: Relation, name: string): Step[] {
  const isOurs = sql`exists (
    select from pg_attribute
    join pg_class on pg_class.oid = attrelid
    where attrelid = annals.relation_oid(${table.schema}, ${table.name}) and attname = ${OPENED_BY} and relkind in ('r', 'p')
  )`;
  return when(isOurs, [run(sql`alter table ${qualified(table)} rename to ${ident(name)}`)]);
}

function renameViews(main: Relation, name: string): Step[] {
  return REPORT_VIEWS.flatMap((view) => {
    const relation = viewRelation(main, view);
    return when(isOwnView(relation), [
      run(sql`alter view ${qualified(relation)} rename to ${ident(viewName(name, view))}`),
    ]);
  });
}
