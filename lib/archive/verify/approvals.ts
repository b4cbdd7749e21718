import type { Database } from '../../database/database.js';
import { AnnalsError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import { LEDGER_LOCATION, ledgerApprovals } from '../../ledger/approvals.js';
import { reportNames } from '../../ledger/archive-records.js';
import type { Scope } from '../../ledger/scopes.js';
import { parseApprovalChain } from '../../stores/approvals/approval-event.js';
import type { ApprovalRecord, ApprovalStore } from '../../stores/approvals/approval-store.js';
import type { VerifyContext } from './context.js';
import type { Findings } from './findings.js';

/** Checks each log's own chain, and the ledger's copy against the store that is the record. */
export async function verifyApprovals(
  { database, approvals, scope }: { database: Database; approvals: ApprovalStore; scope: Scope },
  { findings, progress }: VerifyContext,
): Promise<void> {
  const isOutsideLedger = scope.approvals !== LEDGER_LOCATION;
  const hasRecord = isOutsideLedger && approvals.location === scope.approvals;
  const reports = await progress.once('report names', () => reportNames(database, scope.id));
  await progress.each('approvals', reports, async (report) => {
    const log = { scope: scope.id, report };
    const mirrored = await ledgerApprovals(database).list(log, 1);
    verifyChain(findings, report, mirrored, 'the database');
    if (!hasRecord) return;
    const recorded = await approvals.list(log, 1);
    verifyChain(findings, report, recorded, approvals.location);
    const lacking = mirrored.find(({ hash }, index) => recorded[index]?.hash !== hash);
    if (lacking) {
      const text = `event ${lacking.sequence} of its approvals is missing from ${approvals.location}, or differs there.`;
      findings.problem('approvals_changed', { table: report }, text);
    } else if (recorded.length > mirrored.length) {
      const text = `the database still lacks ${counted(recorded.length - mirrored.length, 'approval event')}.`;
      findings.warning('approvals_owed', { table: report }, text);
    }
  });
  if (isOutsideLedger && !hasRecord) {
    const text = `The record of approvals, ${scope.approvals}, was not checked from here.`;
    findings.warning('approvals_unchecked', {}, text);
  }
}

function verifyChain(findings: Findings, report: string, records: readonly ApprovalRecord[], where: string): void {
  try {
    parseApprovalChain(records);
  } catch (error) {
    if (!(error instanceof AnnalsError)) throw error;
    findings.problem('approvals_changed', { table: report }, `the chain of its approvals in ${where} is broken.`);
  }
}
