import { z } from 'zod';
import type { Database, Settings } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { queryJson } from './json-queries.js';
import { ledgerSchemaOf } from './migrate.js';

/** One process's claim to one node of a run. */
export interface LeaseKey {
  readonly scopeId: string;
  readonly runId: string;
  readonly node: string;
  readonly holder: string;
}

/** A killed holder keeps the next one waiting for this long. */
const EXPIRY = sql`clock_timestamp() + interval '30 seconds'`;

/** False while another holder has the lease. */
export async function acquireLease(database: Database, { scopeId, node, holder }: LeaseKey): Promise<boolean> {
  const acquired = await database.query(sql`
    insert into annals.leases as lease (scope_id, node, holder, expires_at)
    values (${scopeId}::uuid, ${node}, ${holder}, ${EXPIRY})
    on conflict (scope_id, node) do update set holder = excluded.holder, expires_at = excluded.expires_at
    where lease.expires_at < clock_timestamp() or lease.holder = excluded.holder
    returning holder`);
  return acquired.length > 0;
}

/** False if another holder has taken it, or the run has an entry for the node. */
export async function renewLease(database: Database, key: LeaseKey): Promise<boolean> {
  const renewed = await database.query(sql`
    update annals.leases set expires_at = ${EXPIRY} where ${isHeldBy(key)} and not ${hasEntry(key)} returning holder`);
  return renewed.length > 0;
}

export async function releaseLease(database: Database, key: LeaseKey): Promise<void> {
  await database.query(sql`delete from annals.leases where ${isHeldBy(key)}`);
}

/** Whether the run has an entry for the node already, or a run with a later clock has done the node. */
export async function isDoneOrOvertaken(database: Database, key: LeaseKey): Promise<boolean> {
  const query = sql`
    select ${hasEntry(key)} or annals.clock_objection(run, ${json({ node: key.node })}) is not null
    from annals.runs as run where id = ${key.runId}::uuid`;
  return (await queryJson(database, query, z.boolean().nullable())) === true;
}

/** Drops the tables that holders made in the ledger's schema under names that start so. */
export async function dropWorkingTables(database: Database, prefix: string): Promise<void> {
  const drop = (settings: Settings): Sql => sql`
    select annals.use_settings(${json(settings)})::text, annals.execute_all(array(
      select 'drop table if exists ' || oid::regclass from pg_class
      where relnamespace = ${ledgerSchemaOf(database)}::regnamespace and relkind = 'r' and starts_with(relname, ${prefix})
    ))::text`;
  await database.retryOnLocks((settings) => database.query(drop(settings)));
}

function isHeldBy({ scopeId, node, holder }: LeaseKey): Sql {
  return sql`scope_id = ${scopeId}::uuid and node = ${node} and holder = ${holder}`;
}

function hasEntry({ runId, node }: LeaseKey): Sql {
  return sql`exists (select from annals.entries where run_id = ${runId}::uuid and node = ${node})`;
}
