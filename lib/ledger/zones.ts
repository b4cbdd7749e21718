/** The time zone that a scope's runs have had, and the one that the database would give a new scope. */

import type { Database } from '../database/database.js';
import { sql } from '../database/sql.js';
import { ledgerSchemaOf } from './migrate.js';
import type { NewRun } from './runs.js';
import type { ScopeName } from './scopes.js';

/** A run's request as the ledger keeps it. One that names no zone ran in UTC. */
export function requestWithZone(request: NewRun['request'], timezone: string): NewRun['request'] {
  return timezone === 'UTC' ? request : { ...request, timezone };
}

export function zoneOfRun({ request }: Pick<NewRun, 'request'>): string {
  return typeof request.timezone === 'string' ? request.timezone : 'UTC';
}

/** That of the last run. Nothing before the first. It also reads a ledger that is not migrated. */
export async function zoneOfScope(
  database: Database,
  { project, targetSchema }: ScopeName,
): Promise<string | undefined> {
  // A restore makes up a run that the archive lost, and does not know its zone.
  const rows = await database.query(sql`
    select coalesce(request->>'timezone', 'UTC') from annals.runs
    where scope_id = (select id from annals.scopes where project = ${project} and target_schema = ${targetSchema})
      and command <> 'lost'
    order by started_at desc
    limit 1`);
  return rows[0]?.[0] ?? undefined;
}

export async function canReadRuns(database: Database): Promise<boolean> {
  const rows = await database.query(sql`
    select count(*)::text
    from pg_class
    join pg_namespace on pg_namespace.oid = relnamespace
    where nspname = ${ledgerSchemaOf(database)} and relname in ('scopes', 'runs') and relkind = 'r'
      and has_schema_privilege(relnamespace, 'usage') and has_table_privilege(pg_class.oid, 'select')`);
  return rows[0]?.[0] === '2';
}
