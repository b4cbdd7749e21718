import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { AnnalsError } from '../../errors.js';
import { ledgerApprovals } from '../../ledger/approvals.js';
import {
  type Approval,
  type ApprovalEvent,
  parseApprovalChain,
  periodTrailOf,
  toApprovalRecord,
} from '../../stores/approvals/approval-event.js';
import { declaredReports, type ReportSession } from '../report-table.js';
import { timesOfDecision } from './dating.js';
import { type ApprovalSession, mirrorReport } from './mirror.js';

const MOST_ATTEMPTS = 30;

type AssignedOnAppend = 'format' | 'scope' | 'report' | 'sequence' | 'previous' | 'at' | 'recordedAt' | 'periodTrail';

/** What someone decided. `at` is a pinned clock, as a time that names its zone or a day. */
export type Decision = Omit<ApprovalEvent, AssignedOnAppend> & { readonly at?: string | undefined };

/** Every event of a report, oldest first, as the ledger has them. `known` are those that were read before. */
export async function readTrail(
  { database, scope }: Pick<ReportSession, 'database' | 'scope'>,
  report: string,
  known: readonly Approval[] = [],
): Promise<Approval[]> {
  const records = await ledgerApprovals(database).list({ scope: scope.id, report }, known.length + 1);
  return [...known, ...parseApprovalChain(records, known.at(-1))];
}

export function isOfPeriod({ period }: Pick<Approval, 'period'>, values: Approval['period']): boolean {
  return JSON.stringify(period) === JSON.stringify(values);
}

/** The approvals and revocations, without the events of erasures. */
export function decisionsIn(trail: readonly Approval[]): Approval[] {
  return trail.filter(({ action }) => action !== 'erase');
}

/** The approval that holds for each period: its last decision, unless that took one back. */
export function currentApprovals(trail: readonly Approval[]): Approval[] {
  const lastEvents = new Map(decisionsIn(trail).map((event) => [JSON.stringify(event.period), event]));
  return [...lastEvents.values()].filter(({ action }) => action === 'approve');
}

/** Refuses a process that may not write this scope's approvals, and an author whom the report does not accept. */
export function refuseUnlessAllowed(
  { approvals, scope, project, suspectedCopy }: ApprovalSession,
  report: string,
  verified: boolean,
): void {
  if (suspectedCopy) throw suspectedCopy;
  if (approvals.location !== scope.approvals) {
    throw new AnnalsError(
      'approvals_elsewhere',
      `The approvals of this project are kept in ${scope.approvals}, and this process has ${approvals.location}. ` +
        'Approve where they are kept: for a deployed stack, with --stack.',
    );
  }
  if (!verified && declaredReports(project.manifest).find(({ name }) => name === report)?.verifiedApprovalsOnly) {
    throw new AnnalsError(
      'approval_unverified',
      `The report ${report} takes only approvals whose author AWS vouches for. Use: annals approve --stack`,
    );
  }
}

/**
 * Appends what `decide` makes of the trail, trying again while others get in first. Where the trail has an event with
 * this key already, that one is the answer. The ledger may not have the new event yet.
 */
export async function appendDecision(
  session: ApprovalSession,
  report: string,
  key: string,
  decide: (trail: readonly Approval[]) => Omit<Decision, 'key'>,
  known: readonly Approval[] = [],
): Promise<{ approval: Approval; repeated: boolean; trail: Approval[] }> {
  let trail = [...known];
  for (let attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
    await mirrorReport(session, report);
    trail = await readTrail(session, report, trail);
    const earlier = trail.find((event) => event.key === key);
    if (earlier) return { approval: earlier, repeated: true, trail };

    const decision = decide(trail);
    const ofPeriod = trail.filter((event) => isOfPeriod(event, decision.period));
    const revoked = decision.action === 'revoke' ? decisionsIn(ofPeriod).at(-1) : undefined;
    const event: ApprovalEvent = {
      format: 1,
      scope: session.scope.id,
      report,
      sequence: trail.length + 1,
      previous: trail.at(-1)?.hash ?? null,
      ...decision,
      ...(await timesOfDecision(session, report, decision, revoked)),
      key,
      periodTrail: periodTrailOf(ofPeriod),
    };
    const record = toApprovalRecord(event);
    if (await session.approvals.append(record))
      return { approval: { ...event, hash: record.hash }, repeated: false, trail };
    await sleep(randomInt(10 * attempt));
  }
  throw new AnnalsError('approvals_busy', `Others keep adding to the approvals of ${report}. Try again.`);
}
