/** The tables of disposable targets: how they are told from lasting history, and how they are dropped. */
import type { Database } from '../database/database.js';
import { describeRelation, ident, qualified, type Relation, type Sql, sql } from '../database/sql.js';
import { sha256 } from '../files/text/hash.js';
import { OPENED_BY } from './batches.js';
import type { ScopeName } from './scopes.js';
import { named, refuseIf, run, type Step, when } from './steps.js';

/** The comment on `annals_opened_by`, before the ledger's schema. Every role can read it, whatever its rights. */
const MARK = 'Disposable history of the ledger in ';

/**
 * `annals_` and the target schema. A role that may create no schema has its ledger among its own tables.
 * The name never needs quotes.
 */
export async function ledgerSchemaFor(database: Database, targetSchema: string): Promise<string> {
  const isPlain = /^[a-z0-9_]{1,56}$/.test(targetSchema);
  const apart = `annals_${isPlain ? targetSchema : sha256(targetSchema).slice(0, 12)}`;
  const rows = await database.query(sql`
    select nspname::text from pg_namespace as target
    where nspname = ${targetSchema} and quote_ident(nspname) = nspname and nspname <> 'annals' and (
      exists (select from pg_proc where pronamespace = target.oid and proname = 'make_triggers')
      or not exists (select from pg_namespace where nspname = ${apart})
        and not has_database_privilege(current_database(), 'create')
    )`);
  return rows[0]?.[0] ?? apart;
}

/** Whether the ledger has the scope, unless the last thing done there was to retire all of it. */
export async function hasLiveScope(database: Database, { project, targetSchema }: ScopeName): Promise<boolean> {
  const rows = await database.query(sql`
    select (command = 'retire' and status = 'success' and request->>'scope' is not null)::text
    from annals.runs
    where scope_id = (select id from annals.scopes where project = ${project} and target_schema = ${targetSchema})
      and command not in ('verify', 'erase')
    order by started_at desc
    limit 1`);
  return rows[0]?.[0] === 'false';
}

/** For a lasting history that is about to adopt a table. */
export function refuseDisposableTable(table: Relation): Step {
  const message =
    `${describeRelation(table)} holds the rows of a disposable target, which must not become history. ` +
    'Drop the table, and give that target a schema of its own.';
  return refuseIf(
    'history_of_another_scope',
    sql`select ${message} where starts_with(${markOf(oidOf(table))}, ${MARK})`,
  );
}

/** Keeps a disposable target off history that it did not make: a table with our column, or one that it would adopt. */
export function refuseForeignHistory(ledgerSchema: string, table: Relation, wouldAdopt: boolean): Step[] {
  const message =
    `${describeRelation(table)} was not made by this disposable target, and may be production's history, so it is left ` +
    'alone. Give the node a schema of its own for each target (schema, not target_schema), or drop the table if it is yours.';
  const wasBuiltHere = sql`exists (
    select from annals.entries where status = 'success' and (schema_name, table_name) = (${table.schema}, ${table.name})
  )`;
  return named(
    "check that the table is this target's own",
    refuseIf(
      'history_of_another_scope',
      sql`
      select ${message} from pg_class as found
      where oid = ${oidOf(table)} and relkind in ('r', 'p')
        and ${markOf(sql`found.oid`)} is distinct from ${MARK + ledgerSchema}
        and (${hasOwnColumn(sql`found.oid`)} or ${wouldAdopt} and not ${wasBuiltHere})`,
    ),
  );
}

/** A new table there would be in the way of production's, once that has the same node. */
export function refuseSharedSchema({ schema, name }: Relation): Step[] {
  const message =
    `The schema ${schema} holds lasting history, so a disposable target makes no ${name} there. Give the node a schema ` +
    'of its own for each target (schema, not target_schema).';
  return named(
    "check that the schema is not production's",
    refuseIf(
      'history_of_another_scope',
      sql`
      select ${message} from pg_class as found
      join pg_namespace on pg_namespace.oid = relnamespace
      where nspname = ${schema} and relname !~ '_retired_[0-9a-f]{8}' and ${hasOwnColumn(sql`found.oid`)}
        and starts_with(${markOf(sql`found.oid`)}, ${MARK}) is not true
      limit 1`,
    ),
  );
}

export function markDisposable(ledgerSchema: string, table: Relation): Step[] {
  const [oid, mark] = [oidOf(table), MARK + ledgerSchema];
  return named(
    'mark the table as disposable',
    when(sql`${hasOwnColumn(oid)} and ${markOf(oid)} is distinct from ${mark}`, [
      run(sql`comment on column ${qualified(table)}.${ident(OPENED_BY)} is ${mark}`),
    ]),
  );
}

/** Lets the nodes whose tables were dropped start anew. */
export async function forgetDroppedTables(database: Database, scopeId: string): Promise<void> {
  await discard(database, scopeId, sql`annals.relation_oid(schema_name, table_name) is null`);
}

/** Drops the history that a node has or would replace, and the views on it. */
export async function dropHistoryOf(database: Database, scopeId: string, node: string, table: Relation): Promise<void> {
  await discard(database, scopeId, sql`node = ${node} or (schema_name, table_name) = (${table.schema}, ${table.name})`);
}

async function discard(database: Database, scopeId: string, condition: Sql): Promise<void> {
  const { ledgerSchema } = database;
  if (ledgerSchema === undefined) throw new RangeError('Only a disposable target drops history.');
  const isOwn = sql`${markOf(sql`annals.relation_oid(schema_name, table_name)`)} = ${MARK + ledgerSchema}`;
  const body = sql`
    declare
      history record;
    begin
      for history in select *, ${isOwn} as is_own from annals.tables where scope_id = ${scopeId}::uuid and (${condition}) loop
        perform pg_advisory_xact_lock(1634626101, annals.relation_lock(history.schema_name, history.table_name));
        if history.is_own then
          execute format('drop table if exists %I.%I cascade', history.schema_name, history.table_name);
        end if;
        if history.kind = 'report' then
          alter table annals.approvals disable trigger annals_append_only;
          delete from annals.approvals where (scope_id, report) = (history.scope_id, history.name);
          alter table annals.approvals enable trigger annals_append_only;
        end if;
        delete from annals.entries where (scope_id, node) = (history.scope_id, history.node);
        delete from annals.superseded where table_id = history.id;
        delete from annals.stray_rows where table_id = history.id;
        delete from annals.batches where table_id = history.id;
        delete from annals.tables where id = history.id;
      end loop;
    end`;
  await database.execute([sql`do ${body.text}`.text], { settings: {} });
}

function oidOf({ schema, name }: Relation): Sql {
  return sql`annals.relation_oid(${schema}, ${name})`;
}

function hasOwnColumn(table: Sql): Sql {
  return sql`exists (
    select from pg_attribute join pg_class as owner on owner.oid = attrelid
    where attrelid = ${table} and attname = ${OPENED_BY} and owner.relkind in ('r', 'p')
  )`;
}

function markOf(table: Sql): Sql {
  return sql`(select col_description(attrelid, attnum) from pg_attribute where attrelid = ${table} and attname = ${OPENED_BY})`;
}
