import { AnnalsError } from '../../errors.js';
import type { Session } from '../../history/session.js';
import { type ApprovalHead, LEDGER_LOCATION, ledgerApprovals, readApprovalHeads } from '../../ledger/approvals.js';
import { parseApprovalChain } from '../../stores/approvals/approval-event.js';
import type { ApprovalRecord } from '../../stores/approvals/approval-store.js';

/** All that approvals need: no archive, and of the project only its manifest. */
export type ApprovalSession = Pick<Session, 'database' | 'approvals' | 'scope' | 'suspectedCopy'> & {
  readonly project: Pick<Session['project'], 'manifest'>;
};

/** Copies new approvals from the record into the ledger, where the views read them. Gives warnings, and never fails. */
export async function mirrorApprovals(session: ApprovalSession, only?: readonly string[]): Promise<string[]> {
  const warnings: string[] = [];
  const warn = (subject: string, error: unknown): void => {
    // Run warnings are logged, and only the code is sure to hold no values.
    const code = error instanceof AnnalsError ? error.code : 'unexpected';
    warnings.push(`The approvals of ${subject} could not be copied into the database (${code}), and may be stale.`);
  };
  try {
    const heads = await headsOf(session);
    for (const { report } of heads.filter((head) => only?.includes(head.report) ?? true))
      await copyNewEvents(session, heads, report).catch((error) => warn(report, error));
  } catch (error) {
    warn('the reports', error);
  }
  return warnings;
}

/** The same for one report, failing if it cannot. */
export async function mirrorReport(session: ApprovalSession, report: string): Promise<void> {
  await copyNewEvents(session, await headsOf(session), report);
}

async function headsOf(session: ApprovalSession): Promise<ApprovalHead[]> {
  const { database, approvals, scope, suspectedCopy } = session;
  if (suspectedCopy || approvals.location === LEDGER_LOCATION || approvals.location !== scope.approvals) return [];
  return readApprovalHeads(database, scope.id);
}

/** With those of each report that was decided on together with it, so that the views never show half of that. */
async function copyNewEvents(
  { database, approvals, scope }: ApprovalSession,
  heads: ApprovalHead[],
  first: string,
): Promise<void> {
  const diverged = (what: string): AnnalsError =>
    new AnnalsError(
      'approvals_diverged',
      `The database has ${what} that ${approvals.location} does not have. ` +
        'One of them was altered or set back. Run annals verify.',
    );
  const reports = new Set([first]);
  const records: ApprovalRecord[] = [];
  for (const report of reports) {
    const known = heads.find((one) => one.report === report);
    if (!known) continue;
    const { head } = known;
    const listed = await approvals.list({ scope: scope.id, report }, head?.sequence ?? 1);
    if (head && listed.shift()?.hash !== head.hash)
      throw diverged(`an event ${head.sequence} in the approvals of ${report}`);
    for (const other of parseApprovalChain(listed, head ?? undefined).flatMap(({ together = [] }) => together))
      reports.add(other);
    records.push(...listed);
  }
  if (!(await ledgerApprovals(database).appendAll(records)))
    throw diverged(`an event in the approvals of ${[...reports].join(' or ')}`);
  for (const known of heads) known.head = records.findLast(({ report }) => report === known.report) ?? known.head;
}
