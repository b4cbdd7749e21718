import type { Database } from '../database.js';
import { wireDatabase } from '../wire-database.js';
import { embeddedConnections } from './connections.js';

/** The embedded database in `directory`, which is made if need be. One process has it at a time, until `close`. */
export async function openEmbedded(directory: string): Promise<Database> {
  return wireDatabase('pglite', await embeddedConnections(directory));
}
