import type { Database } from '../../database/database.js';
import type { Session } from '../../history/session.js';
import type { Scope } from '../../ledger/scopes.js';
import type { ScopeArchive } from '../scope-archive.js';

export type ArchiveSession = Pick<Session, 'database' | 'archive' | 'scope'>;

export interface WriteContext {
  readonly database: Database;
  readonly scopeArchive: ScopeArchive;
  readonly scope: Scope;
  readonly stop: AbortSignal | undefined;
}
