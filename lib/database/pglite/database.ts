import type { Database } from '../database.js';
import { wireDatabase } from '../wire-database.js';
import { embeddedConnections } from './connections.js';
import { sharedConnections } from './shared-connections.js';

/** The embedded database in `directory`, which is made if need be. One process has it at a time, until `close`. */
export async function openEmbedded(directory: string): Promise<Database> {
  return wireDatabase('pglite', await embeddedConnections(directory));
}

/** The same for a process that stays, and gives the database to any other that wants it. */
export function openSharedEmbedded(directory: string): Database {
  return wireDatabase('pglite', sharedConnections(directory));
}
