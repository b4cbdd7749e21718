import { AnnalsError, UsageError } from '../../errors.js';
import { type Approver, goesBy, isSameName } from '../../project/approvers.js';
import type { Manifest } from '../../project/manifest.js';
import type { Approval } from '../../stores/approvals/approval-event.js';
import { declaredReports } from '../report-table.js';
import type { ApprovalSession } from './mirror.js';

export type Person = Pick<Approval, 'by' | 'verified' | 'issuer' | 'subject'>;

/** Who may decide on a report's versions today. What was approved under other rules stays approved. */
export interface ApprovalRules {
  /** Empty when anyone may. */
  readonly approvers: readonly Approver[];
  readonly quorum: number;
  readonly verifiedOnly: boolean;
}

export function rulesOf(manifest: Manifest, report: string): ApprovalRules {
  const declared = declaredReports(manifest).find(({ name }) => name === report);
  return {
    approvers: declared?.approvers ?? [],
    quorum: declared?.quorum ?? 1,
    verifiedOnly: declared?.verifiedApprovalsOnly ?? false,
  };
}

export function mayDecide({ approvers, verifiedOnly }: ApprovalRules, { by, verified }: Person): boolean {
  return (verified || !verifiedOnly) && (approvers.length === 0 || approvers.some((one) => goesBy(one, by)));
}

/** The person's name in `approvers`, or else the name as it was given. */
export function listedName({ approvers }: ApprovalRules, { by }: Pick<Person, 'by'>): string {
  return approvers.find((one) => goesBy(one, by))?.name ?? by;
}

/** An account that changes its address to another approver's is still one person. */
export function isSamePerson(rules: ApprovalRules, one: Person, other: Person): boolean {
  const isSameAccount = one.subject !== undefined && one.subject === other.subject && one.issuer === other.issuer;
  return isSameAccount || isSameName(listedName(rules, one), listedName(rules, other));
}

/** Refuses a process that may not write this scope's approvals, and an author for whom nobody vouches if it must. */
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
  if (!verified && rulesOf(project.manifest, report).verifiedOnly) {
    throw new AnnalsError(
      'approval_unverified',
      `The report ${report} takes only approvals whose author AWS vouches for, or an OIDC issuer. ` +
        'Sign in to the console, or use: annals approve --stack',
    );
  }
}

export function refuseUnlessListed({ approvers }: ApprovalRules, report: string, by: string): void {
  if (approvers.length === 0 || approvers.some((one) => goesBy(one, by))) return;
  const advice = by.startsWith('arn:')
    ? ' To use an IAM identity, add it to the aliases of its approver in annals.yml.'
    : '';
  throw new UsageError(
    'not_an_approver',
    `${by} is not an approver of ${report}. Its approvers are: ${approvers.map(({ name }) => name).join(', ')}.${advice}`,
  );
}

/** Leaving a report out of annals.yml, as when it gets a new name, must not open it to everyone. */
export function refuseIfApproversGone(manifest: Manifest, report: string, trail: readonly Approval[]): void {
  if (declaredReports(manifest).some(({ name }) => name === report)) return;
  if (!trail.findLast(({ action }) => action === 'sign' || action === 'approve')?.signers) return;
  throw new UsageError(
    'unknown_report',
    `The report ${report} had approvers, and annals.yml no longer declares it. Declare it again, or end it with: ` +
      `annals retire ${report}`,
  );
}
