import type { Database } from '../database/database.js';
import type { AnnalsError } from '../errors.js';
import type { Scope } from '../ledger/scopes.js';
import type { Project } from '../project/manifest.js';
import type { ApprovalStore } from '../stores/approvals/approval-store.js';
import type { Archive } from '../stores/objects/archive.js';

/** Where history is kept. Only these differ between the CLI and Lambda. */
export interface Stores {
  readonly database: Database;
  readonly archive: Archive;
  readonly approvals: ApprovalStore;
}

/** A project joined to its scope in an up-to-date ledger. */
export interface Session extends Stores {
  readonly project: Project;
  readonly scope: Scope;
  /** Set if the database may be a copy. It records runs, but must use nothing that it shares with the original. */
  readonly suspectedCopy?: AnnalsError | undefined;
}
