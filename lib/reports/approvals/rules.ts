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

export function mayDecide(rules: ApprovalRules, { by, verified }: Person): boolean {
  return (verified || !rules.verifiedOnly) && isListed(rules, by);
}

function isListed({ approvers }: ApprovalRules, by: string): boolean {
  return approvers.length === 0 || approvers.some((one) => goesBy(one, by));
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

export function refuseUnlessListed(rules: ApprovalRules, report: string, by: string): void {
  if (isListed(rules, by)) return;
  const advice = by.startsWith('arn:')
    ? ' To use an IAM identity, add it to the aliases of its approver in annals.yml.'
    : '';
  throw new UsageError(
    'not_an_approver',
    `${by} is not an approver of ${report}. Its approvers are: ${rules.approvers.map(({ name }) => name).join(', ')}.${advice}`,
  );
}

export function isDeclared(manifest: Manifest, report: string): boolean {
  return declaredReports(manifest).some(({ name }) => name === report);
}

/** Leaving a report out of annals.yml, as when it gets a new name or is retired, must not open it to everyone. */
export function refuseIfUndeclared(manifest: Manifest, report: string): void {
  if (isDeclared(manifest, report)) return;
  throw new UsageError(
    'unknown_report',
    `annals.yml does not declare the report ${report}, so nobody may decide on it. Declare it again, or revoke ` +
      'its approvals by ending it with annals retire.',
  );
}
