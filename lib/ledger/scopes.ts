import { z } from 'zod';
import type { Database } from '../database/database.js';
import { type Sql, sql } from '../database/sql.js';
import { queryJson } from './json-queries.js';
import { migrateIfThere } from './migrate.js';

/** In place of a scope's archive, once a restore has gone on without entries of it. No archive has this location. */
export const ABANDONED_ARCHIVE = 'abandoned';

const scopeSchema = z.object({
  id: z.string(),
  project: z.string(),
  targetSchema: z.string(),
  /** The locations of the only stores that may hold this scope's archive and approvals. */
  archive: z.string(),
  approvals: z.string(),
});

export type Scope = z.infer<typeof scopeSchema>;
export type ScopeName = Pick<Scope, 'project' | 'targetSchema'>;

export async function findScope(database: Database, { project, targetSchema }: ScopeName): Promise<Scope | undefined> {
  const scope = sql`
    select jsonb_build_object(
      'id', id, 'project', project, 'targetSchema', target_schema, 'archive', archive, 'approvals', approvals
    )
    from annals.scopes
    where project = ${project} and target_schema = ${targetSchema}`;
  return (await queryJson(database, scope, scopeSchema.nullable())) ?? undefined;
}

/** The same in a database that may have no ledger, or one of an earlier release. */
export async function findScopeIfLedger(database: Database, name: ScopeName): Promise<Scope | undefined> {
  return (await migrateIfThere(database)) ? findScope(database, name) : undefined;
}

/** Gives the scope that another process made first, if one did. */
export async function createScope(database: Database, scope: Scope): Promise<Scope> {
  await database.query(sql`
    insert into annals.scopes (id, project, target_schema, archive, approvals)
    values (${scope.id}::uuid, ${scope.project}, ${scope.targetSchema}, ${scope.archive}, ${scope.approvals})
    on conflict do nothing`);
  return scopeSchema.parse(await findScope(database, scope));
}

export async function setStoreLocations(database: Database, scope: Scope): Promise<void> {
  await database.query(updateStoreLocations(scope));
}

export function updateStoreLocations({ id, archive, approvals }: Scope): Sql {
  return sql`update annals.scopes set archive = ${archive}, approvals = ${approvals} where id = ${id}::uuid`;
}
