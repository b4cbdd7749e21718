import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { homeSchema } from './homes.js';
import { queryJson } from './json-queries.js';
import { migrateIfThere } from './migrate.js';

/** In place of a scope's archive, once a restore has gone on without entries of it. No archive has this location. */
export const ABANDONED_ARCHIVE = 'abandoned';

const locationsSchema = z.object({ archive: z.string(), approvals: z.string() });

export const scopeSchema = z.object({
  id: z.string(),
  project: z.string(),
  targetSchema: z.string(),
  /** The locations of the only stores that may hold this scope's archive and approvals. */
  ...locationsSchema.shape,
  /** The database that it belongs to. Null until the first run after an upgrade from 0.1.0. */
  home: homeSchema.nullable(),
  /** Names the home in the entries that it writes to the journal. */
  writer: z.string().nullable(),
  /** Null unless the database was declared a copy. */
  originalStores: locationsSchema.nullable(),
});

export type Scope = z.infer<typeof scopeSchema>;
export type StoreLocations = z.infer<typeof locationsSchema>;
export type ScopeName = Pick<Scope, 'project' | 'targetSchema'>;

export async function findScope(database: Database, { project, targetSchema }: ScopeName): Promise<Scope | undefined> {
  const scope = sql`
    select jsonb_build_object(
      'id', id, 'project', project, 'targetSchema', target_schema, 'archive', archive, 'approvals', approvals,
      'home', home, 'writer', writer, 'originalStores', original_stores
    )
    from annals.scopes
    where project = ${project} and target_schema = ${targetSchema}`;
  return (await queryJson(database, scope, scopeSchema.nullable())) ?? undefined;
}

/** The same in a database that may have no ledger, or one of an earlier release. */
export async function findScopeIfLedger(database: Database, name: ScopeName): Promise<Scope | undefined> {
  return (await migrateIfThere(database)) ? findScope(database, name) : undefined;
}

/** The target schemas with which a project has run. */
export function schemasOfProject(database: Database, project: string): Promise<string[]> {
  const schemas = sql`to_jsonb(array(select target_schema from annals.scopes where project = ${project} order by 1))`;
  return queryJson(database, schemas, z.array(z.string()));
}

/** Gives the scope that another process made first, if one did. */
export async function createScope(database: Database, scope: Scope): Promise<Scope> {
  await database.query(sql`
    insert into annals.scopes (id, project, target_schema, archive, approvals, home, writer, original_stores)
    values (
      ${scope.id}::uuid, ${scope.project}, ${scope.targetSchema}, ${scope.archive}, ${scope.approvals},
      ${jsonOrNull(scope.home)}, ${scope.writer}::uuid, ${jsonOrNull(scope.originalStores)}
    )
    on conflict do nothing`);
  return scopeSchema.parse(await findScope(database, scope));
}

export async function recordCopy(database: Database, scope: Scope): Promise<void> {
  await database.query(sql`
    update annals.scopes
    set archive = ${scope.archive}, approvals = ${scope.approvals}, home = ${jsonOrNull(scope.home)},
      writer = ${scope.writer}::uuid, original_stores = ${jsonOrNull(scope.originalStores)}
    where id = ${scope.id}::uuid`);
}

export async function setStoreLocations(database: Database, scope: Scope): Promise<void> {
  await database.query(updateStoreLocations(scope));
}

export function updateStoreLocations({ id, archive, approvals }: Scope): Sql {
  return sql`update annals.scopes set archive = ${archive}, approvals = ${approvals} where id = ${id}::uuid`;
}

function jsonOrNull(value: object | null): Sql {
  return value ? json(value) : sql`null`;
}
