/** A declared copy runs the original's project, which names the original's stores. These give it its own instead. */
import { LEDGER_LOCATION, ledgerApprovals } from '../ledger/approvals.js';
import type { Scope } from '../ledger/scopes.js';
import type { ApprovalStore } from '../stores/approvals/approval-store.js';
import type { Archive } from '../stores/objects/archive.js';
import { NO_ARCHIVE, noArchive } from '../stores/objects/no-archive.js';
import type { Stores } from './session.js';

export function archiveFor({ archive, originalStores }: Scope, given: Archive): Archive {
  if (!originalStores || given.location === archive) return given;
  return archive === NO_ARCHIVE || given.location === originalStores.archive ? noArchive : given;
}

export function approvalsFor({ approvals, originalStores }: Scope, given: Omit<Stores, 'archive'>): ApprovalStore {
  return originalStores && approvals === LEDGER_LOCATION ? ledgerApprovals(given.database) : given.approvals;
}
