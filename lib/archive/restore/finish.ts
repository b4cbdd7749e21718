import { ident, join, qualified, type Relation, type Sql, sql } from '../../database/sql.js';
import { findRole } from '../../history/columns.js';
import { ownColumnsOf } from '../../history/operations.js';
import type { LedgerRecord } from '../../ledger/archive-records.js';
import { recordArchived } from '../../ledger/archive-state.js';
import type { Batch, TableIdentity } from '../../ledger/batches.js';
import { withViewsAside } from '../../ledger/dependent-views.js';
import { endWriting, forgetStrayChanges } from '../../ledger/guard.js';
import { clearCacheSteps, clearSuperseded, endTableRestore, moveSuperseded } from '../../ledger/restores.js';
import { refuseIf, run, type Step, when } from '../../ledger/steps.js';
import { protectRowsSteps } from '../../reports/report-table.js';
import { reportViewSteps } from '../../reports/report-views.js';
import { type TablePlan, wouldOverwrite } from './plan-table.js';
import { recordSteps } from './transactions.js';

/** The end of a table's restore: it gets its name, and the ledger records that it is whole. */
export function finishingSteps(
  scopeId: string,
  { table, head, outdated }: TablePlan,
  working: TableIdentity,
  last: Batch,
  pinned: number,
): Step[] {
  const pins = [{ table: table.id, number: Math.min(pinned, head?.number ?? 0) }];
  const place =
    working.id === table.id ? moveSteps(working.relation, table.relation) : replaceTargetSteps(table, working, last);
  return [
    ...(outdated ? dropOutdatedSteps(table, outdated.relation, place) : place),
    ...recordSteps([tableRecord(scopeId, table)]),
    ...(table.kind === 'report' ? reportViewSteps(table, last) : []),
    ...(working.id === table.id ? [] : [forgetStrayChanges(table)]),
    ...endWriting(table),
    ...clearCacheSteps(scopeId, table),
    run(sql`analyze ${qualified(table.relation)}`),
    ...(head ? [run(recordArchived(scopeId, table.id, { head, recordIds: [], pins }))] : []),
    endTableRestore(scopeId, table.id),
  ];
}

/** The views on the table are made again once `place` has put the new one there. */
function dropOutdatedSteps(table: TableIdentity, outdated: Relation, place: readonly Step[]): Step[] {
  const drop = run(sql`drop table ${qualified(table.relation)}`);
  return [...moveSteps(outdated, table.relation), ...withViewsAside(table.relation, [drop, ...place])];
}

function replaceTargetSteps(table: TableIdentity, working: TableIdentity, { columns }: Batch): Step[] {
  const [target, stage] = [qualified(table.relation), qualified(working.relation)];
  const exists = ({ schema, name }: Relation): Sql => sql`annals.relation_oid(${schema}, ${name}) is not null`;
  const names = [...columns, ...ownColumnsOf(table)].map(({ name }) => ident(name));
  const row = sql`row(${join(names)})::text collate "C"`;
  const differs = sql`
    select ${wouldOverwrite(table, table.relation, 'has other rows than the archive').message}
    from (select ${row} as cells, 1 as side from ${target} union all select ${row}, -1 from ${stage}) as sides
    group by cells
    having sum(side) <> 0
    limit 1`;
  return [
    run(sql`drop index if exists ${qualified(lookupIndex(working.relation))}`),
    ...when(exists(table.relation), [
      run(sql`lock ${target} in exclusive mode`),
      run(
        sql`insert into ${target} (${join(names)}) select ${join(names)} from ${stage} where not exists (select from ${target})`,
      ),
      refuseIf('restore_would_overwrite', differs),
      run(sql`drop table ${stage}`),
    ]),
    ...when(exists(working.relation), moveSteps(working.relation, table.relation)),
    // Dropping the ledger's schema drops the trigger, even where the table stays.
    ...(table.kind === 'report' ? when(lacksProtection(table.relation), protectRowsSteps(table.relation)) : []),
    clearSuperseded(table.id),
    moveSuperseded(working.id, table.id),
    run(sql`select annals.free_index_names(${table.relation.schema})`),
  ];
}

function lacksProtection(relation: Relation): Sql {
  return sql`not exists (
    select from pg_trigger where tgrelid = ${qualified(relation).text}::regclass and tgname = 'annals_append_only'
  )`;
}

function moveSteps(from: Relation, to: Relation): Step[] {
  return [
    ...(from.schema === to.schema ? [] : [run(sql`alter table ${qualified(from)} set schema ${ident(to.schema)}`)]),
    ...(from.name === to.name
      ? []
      : [run(sql`alter table ${qualified({ ...from, schema: to.schema })} rename to ${ident(to.name)}`)]),
  ];
}

export function tableRecord(scopeId: string, { relation, ...identity }: TableIdentity): LedgerRecord {
  return {
    source: 'tables',
    content: { ...identity, scope_id: scopeId, schema_name: relation.schema, table_name: relation.name },
  };
}

/** Later batches find the versions that they close by id. */
export function lookupIndexSteps({ relation }: TableIdentity, { columns }: Batch): Step[] {
  const id = findRole(columns, 'scd_id');
  if (!id) return [];
  return [
    run(sql`create index ${ident(lookupIndex(relation).name)} on ${qualified(relation)} (${ident(id.name)})`),
    run(sql`analyze ${qualified(relation)} (${ident(id.name)})`),
  ];
}

function lookupIndex({ schema, name }: Relation): Relation {
  return { schema, name: `${name}_ids` };
}
