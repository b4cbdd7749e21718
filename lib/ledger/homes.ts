/** What the ledger knows of the database that a scope belongs to. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, sql } from '../database/sql.js';
import { queryJson } from './json-queries.js';

const identitySchema = z.object({
  name: z.string(),
  /** Null where the role may not read it. */
  systemId: z.string().nullable(),
  databaseOid: z.string(),
  ledgerOid: z.string(),
  majorVersion: z.number(),
});

const factsSchema = identitySchema.extend({
  startedAt: z.string(),
  /** As the server sees itself. Null over a socket. */
  serverHost: z.string().nullable(),
  serverPort: z.string(),
  isStandby: z.boolean(),
});

export const homeSchema = identitySchema.extend({
  /** The same by any address: when the server started, or the inode of an embedded database's folder. */
  instance: z.string(),
  /** Those by which it has been reached, the latest last. */
  addresses: z.array(z.string()),
  /** It was restored from another database's archive, and nobody has said yet whether it replaces that one. */
  isUndeclared: z.boolean().optional(),
});

export type DatabaseFacts = z.infer<typeof factsSchema>;
export type Home = z.infer<typeof homeSchema>;

export function readDatabaseFacts(database: Database): Promise<DatabaseFacts> {
  return queryJson(database, sql`annals.database_facts()`, factsSchema);
}

/** Does nothing if another process has changed the scope's home since `before` was read. */
export async function replaceHome(
  database: Database,
  before: { readonly id: string; readonly home: Home | null },
  { home, writer }: { readonly home: Home; readonly writer: string },
): Promise<void> {
  await database.query(sql`
    update annals.scopes set home = ${json(home)}, writer = ${writer}::uuid
    where id = ${before.id}::uuid and coalesce(home, 'null') = ${json(before.home)}`);
}
