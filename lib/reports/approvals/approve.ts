import { randomUUID } from 'node:crypto';
import { type AnnalsError, UsageError } from '../../errors.js';
import { readErasedVersions } from '../../ledger/erased-versions.js';
import {
  type Approval,
  parseApprovalChain,
  periodTrailOf,
  toApprovalRecord,
} from '../../stores/approvals/approval-event.js';
import type { ApprovalRecord } from '../../stores/approvals/approval-store.js';
import { findReportPeriod, listPeriods, type PeriodName, periodName, pickPeriod } from '../read/periods.js';
import { findVersion, isRelativeVersion } from '../read/versions.js';
import { findReport } from '../report-table.js';
import { timesOfDecision } from './dating.js';
import { type ApprovalSession, mirrorApprovals, mirrorReport } from './mirror.js';
import {
  appendDecision,
  currentApprovals,
  type Decision,
  isOfPeriod,
  readTrail,
  refuseUnlessAllowed,
} from './trail.js';

export interface RevokeRequest {
  readonly report: string;
  /** Absent for a whole-table report. */
  readonly period?: PeriodName | undefined;
  readonly by: string;
  /** Whether AWS vouched for `by`. */
  readonly verified: boolean;
  readonly comment?: string | undefined;
  /** A pinned clock, as a time that names its zone or a day in the project's zone. */
  readonly at?: string | undefined;
  /** A request that is sent again with the same key adds nothing, and gets the first answer. */
  readonly idempotencyKey?: string | undefined;
}

export interface ApproveRequest extends RevokeRequest {
  /** Its number, its time, its label, `latest` or `approved`. */
  readonly version: string | number;
}

export interface ApprovalResult {
  readonly approval: Approval;
  /** The idempotency key had been seen before. */
  readonly repeated: boolean;
  readonly warnings: readonly string[];
}

/** Makes a version the correct one of its period. */
export async function approve(session: ApprovalSession, request: ApproveRequest): Promise<ApprovalResult> {
  refuseUnlessAllowed(session, request.report, request.verified);
  const { report, period } = await findReportPeriod(session, request.report, request.period);
  const written = String(request.version);
  const isRelative = isRelativeVersion(written);
  if (isRelative) await mirrorReport(session, report.name);
  const { version, digest } = await findVersion(session, report, period, written);
  // `latest` that is sent again with its key is the same request, though another version may be the latest by then.
  const asked = { action: 'approve', period: period.values, ...(!isRelative && { version }) } as const;
  return record(session, request, asked, () => ({ version, digest }));
}

/** Leaves a period with no correct version. The approval stays in the trail. */
export async function revoke(session: ApprovalSession, request: RevokeRequest): Promise<ApprovalResult> {
  refuseUnlessAllowed(session, request.report, request.verified);
  const { report, period } = await findReportPeriod(session, request.report, request.period);
  const { values } = period;
  return record(session, request, { action: 'revoke', period: values }, (trail) => {
    const current = currentApprovals(trail).find((event) => isOfPeriod(event, values));
    if (current) return { version: current.version, digest: current.digest };
    throw new UsageError('not_approved', `No version of ${report.name} for ${periodName(values)} is approved.`);
  });
}

/**
 * Appends an event that another process prepared, which may not write the store itself. It takes only what that
 * process could have asked for with {@link approve}, unverified, or what an erasure has recorded in the ledger.
 */
export async function appendRelayed(session: ApprovalSession, relayed: ApprovalRecord): Promise<boolean> {
  const refusal = (why: string): AnnalsError => new UsageError('bad_approval', `This event cannot be relayed: ${why}.`);
  refuseUnlessAllowed(session, relayed.report, true);
  if (relayed.scope !== session.scope.id) throw refusal('it is of another scope');
  const report = await findReport(session, relayed.report);
  await mirrorReport(session, report.name);
  const trail = await readTrail(session, report.name);
  const taken = trail[relayed.sequence - 1];
  if (taken) return taken.hash === relayed.hash;

  const [event] = parseApprovalChain([relayed], trail.at(-1));
  if (!event || event.action === 'revoke' || event.verified) throw refusal('it is not an unverified approval');
  if (event.action === 'approve') refuseUnlessAllowed(session, relayed.report, false);
  else if (!(await isErasureOnRecord(session, event))) throw refusal('no erasure has replaced that digest');
  if (toApprovalRecord(event).body !== relayed.body) throw refusal('it is not spelt as annals spells events');
  const period = pickPeriod(report, await listPeriods(session, report), event.period);
  const { digest } = await findVersion(session, report, period, String(event.version));
  if (!isOfPeriod(event, period.values) || digest !== event.digest) throw refusal('it pins no version of the report');
  const { at, recordedAt } = await timesOfDecision(session, report.name, event);
  if (at !== event.at || event.recordedAt > recordedAt)
    throw refusal('it is dated before its version, or in the future');
  const periodTrail = periodTrailOf(trail.filter((earlier) => isOfPeriod(earlier, event.period)));
  if ((event.periodTrail ?? periodTrail) !== periodTrail) {
    throw refusal("it does not follow its period's events");
  }
  const appended = await session.approvals.append(relayed);
  await mirrorApprovals(session, report.name);
  return appended;
}

async function isErasureOnRecord({ database, scope }: ApprovalSession, event: Approval): Promise<boolean> {
  return (await readErasedVersions(database, scope.id)).some(
    ({ report, period, version, earlier }) =>
      report === event.report &&
      isOfPeriod(event, period) &&
      version === event.version &&
      earlier.includes(event.previousDigest ?? ''),
  );
}

async function record(
  session: ApprovalSession,
  { report, by, verified, comment, at, idempotencyKey }: RevokeRequest,
  asked: Pick<Decision, 'action' | 'period'> & { readonly version?: number },
  chooseVersion: (trail: readonly Approval[]) => Pick<Decision, 'version' | 'digest'>,
): Promise<ApprovalResult> {
  const { approval, repeated } = await appendDecision(session, report, idempotencyKey ?? randomUUID(), (trail) => ({
    ...asked,
    ...chooseVersion(trail),
    by,
    verified,
    comment: comment || null,
    at,
  }));
  const isSame = approval.action === asked.action && approval.by === by && isOfPeriod(approval, asked.period);
  if (!isSame || approval.version !== (asked.version ?? approval.version)) {
    throw new UsageError(
      'key_reused',
      `The key ${idempotencyKey} was already used for another request. Choose a new one.`,
    );
  }
  // The event is on record now, so a failure to mirror it is only a warning.
  return { approval, repeated, warnings: await mirrorApprovals(session, report) };
}
