import { AnnalsError } from '../../errors.js';
import type { Session } from '../../history/session.js';
import { type ApprovalHead, LEDGER_LOCATION, ledgerApprovals, readApprovalHeads } from '../../ledger/approvals.js';
import { parseApprovalChain } from '../../stores/approvals/approval-event.js';

/** All that approvals need: no archive, and of the project only its manifest. */
export type ApprovalSession = Pick<Session, 'database' | 'approvals' | 'scope' | 'suspectedCopy'> & {
  readonly project: Pick<Session['project'], 'manifest'>;
};

/** Copies new approvals from the record into the ledger, where the views read them. Gives warnings, and never fails. */
export async function mirrorApprovals(session: ApprovalSession, only?: string): Promise<string[]> {
  const warnings: string[] = [];
  const warn = (subject: string, error: unknown): void => {
    // Run warnings are logged, and only the code is sure to hold no values.
    const code = error instanceof AnnalsError ? error.code : 'unexpected';
    warnings.push(`The approvals of ${subject} could not be copied into the database (${code}), and may be stale.`);
  };
  try {
    for (const head of await headsOf(session, only))
      await copyNewEvents(session, head).catch((error) => warn(head.report, error));
  } catch (error) {
    warn('the reports', error);
  }
  return warnings;
}

/** The same for one report, failing if it cannot. */
export async function mirrorReport(session: ApprovalSession, report: string): Promise<void> {
  for (const head of await headsOf(session, report)) await copyNewEvents(session, head);
}

async function headsOf(session: ApprovalSession, only?: string): Promise<ApprovalHead[]> {
  const { database, approvals, scope, suspectedCopy } = session;
  if (suspectedCopy || approvals.location === LEDGER_LOCATION || approvals.location !== scope.approvals) return [];
  return readApprovalHeads(database, scope.id, only);
}

async function copyNewEvents(
  { database, approvals, scope }: ApprovalSession,
  { report, head }: ApprovalHead,
): Promise<void> {
  const diverged = (sequence: number): AnnalsError =>
    new AnnalsError(
      'approvals_diverged',
      `The database has an event ${sequence} in the approvals of ${report} that ${approvals.location} does not have. ` +
        'One of them was altered or set back. Run annals verify.',
    );
  const records = await approvals.list({ scope: scope.id, report }, head?.sequence ?? 1);
  if (head && records.shift()?.hash !== head.hash) throw diverged(head.sequence);
  parseApprovalChain(records, head ?? undefined);
  const mirror = ledgerApprovals(database);
  for (const record of records) {
    if (!(await mirror.append(record))) throw diverged(record.sequence);
  }
}
