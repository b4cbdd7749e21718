import { openPg } from '../database/pg/database.js';
import { namespaceOf } from '../database/pg/target.js';
import { AnnalsError } from '../errors.js';
import type { Remote } from './connections.js';

export function connectByUrl(connection: string, url: string): Remote {
  const target = { url: url.trim() };
  try {
    // The second connection opens only to see who holds a lock.
    return { database: openPg(target, { connections: 2 }), namespace: namespaceOf(target) };
  } catch (error) {
    if (!(error instanceof AnnalsError)) throw error;
    throw new AnnalsError('connection_failed', `The connection ${connection}: ${error.message}`);
  }
}
