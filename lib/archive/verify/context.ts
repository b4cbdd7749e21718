import type { Database } from '../../database/database.js';
import type { ScopeArchive } from '../scope-archive.js';
import type { Findings } from './findings.js';
import type { Progress } from './progress.js';

export interface VerifyContext {
  readonly scopeArchive: ScopeArchive;
  readonly findings: Findings;
  readonly progress: Progress;
  readonly salt: string;
  readonly signal: AbortSignal | undefined;
}

export interface DatabaseVerifyContext extends VerifyContext {
  readonly database: Database;
}
