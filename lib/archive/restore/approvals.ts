import type { Database } from '../../database/database.js';
import { AnnalsError } from '../../errors.js';
import { LEDGER_LOCATION, ledgerApprovals } from '../../ledger/approvals.js';
import { reportNames } from '../../ledger/archive-records.js';
import type { ApprovalRecord, ApprovalStore } from '../../stores/approvals/approval-store.js';

/** The events of the ledger that a store outside it lacks, because it is new or was lost. */
export async function missingApprovals(
  database: Database,
  approvals: ApprovalStore,
  scope: string,
): Promise<ApprovalRecord[]> {
  if (approvals.location === LEDGER_LOCATION) return [];
  const missing: ApprovalRecord[] = [];
  for (const report of await reportNames(database, scope)) {
    const mirrored = await ledgerApprovals(database).list({ scope, report }, 1);
    if (mirrored.length === 0) continue;
    const recorded = await approvals.list({ scope, report }, 1);
    const other = recorded.find(({ hash }, index) => index < mirrored.length && mirrored[index]?.hash !== hash);
    if (other) {
      throw new AnnalsError(
        'approvals_diverged',
        `Event ${other.sequence} in the approvals of ${report} is not the same in ${approvals.location} as in the ` +
          'archive, and restore never overwrites. Restore with an empty table for the approvals.',
      );
    }
    missing.push(...mirrored.slice(recorded.length));
  }
  return missing;
}
