/** `decide` for one version. */
import type { Approval } from '../../stores/approvals/approval-event.js';
import { type DecisionRequest, type DecisionResult, type DecisionSubject, decide } from './decide.js';
import type { ApprovalSession } from './mirror.js';
import type { Progress } from './states.js';

export type RevokeRequest = DecisionSubject & Omit<DecisionRequest, 'action' | 'subjects'>;

export type ApproveRequest = RevokeRequest & { readonly version: string | number };

export interface ApprovalResult extends Pick<DecisionResult, 'repeated' | 'warnings'> {
  readonly approval: Approval;
  readonly state: Progress;
}

/** Signs a version. It becomes the correct one of its period once the report's quorum has signed it. */
export function approve(session: ApprovalSession, request: ApproveRequest): Promise<ApprovalResult> {
  return decideOne(session, 'approve', request);
}

/** Refuses a version, and ends its signatures. An approved version stays correct. */
export function reject(session: ApprovalSession, request: ApproveRequest): Promise<ApprovalResult> {
  return decideOne(session, 'reject', request);
}

/** Leaves a period with no correct version, or withdraws the person's own signature. Both stay in the trail. */
export function revoke(session: ApprovalSession, request: RevokeRequest): Promise<ApprovalResult> {
  return decideOne(session, 'revoke', request);
}

async function decideOne(
  session: ApprovalSession,
  action: DecisionRequest['action'],
  { report, period, version, digest, ...request }: RevokeRequest,
): Promise<ApprovalResult> {
  const subjects = [{ report, period, version, digest }];
  const { approvals, states, ...rest } = await decide(session, { ...request, action, subjects });
  return { approval: approvals[0] as Approval, state: states[0] as Progress, ...rest };
}
