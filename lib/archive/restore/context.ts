import type { Database } from '../../database/database.js';
import type { ScopeArchive } from '../scope-archive.js';

export interface RestoreContext {
  readonly database: Database;
  readonly scopeArchive: ScopeArchive;
  readonly scopeId: string;
  readonly acceptLoss: boolean;
  readonly warn: (message: string) => void;
}
