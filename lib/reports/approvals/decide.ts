/**
 * The one way in which people decide on versions. `rules` says who may, `states` what the trail means so far, `outcomes`
 * what a decision amounts to, and `trail` appends its events. `approvals-csv` and `relayed` use the same parts.
 */
import { randomUUID } from 'node:crypto';
import { AnnalsError, UsageError } from '../../errors.js';
import type { TableRecord } from '../../ledger/batches.js';
import { isBeingRetired } from '../../ledger/runs.js';
import type { Approval } from '../../stores/approvals/approval-event.js';
import { MOST_RECORDS_AT_ONCE } from '../../stores/approvals/approval-store.js';
import { findReportPeriod, type PeriodName } from '../read/periods.js';
import { findVersion, isRelativeVersion, listVersions } from '../read/versions.js';
import { type ApprovalSession, mirrorApprovals, mirrorReport } from './mirror.js';
import {
  type Outcome,
  outcomeOfRejecting,
  outcomeOfRevoking,
  outcomeOfSigning,
  refuseOtherDigest,
} from './outcomes.js';
import { type Person, refuseIfUndeclared, refuseUnlessAllowed, refuseUnlessListed, rulesOf } from './rules.js';
import { ApprovalStates, type PinnedVersion, type Progress, progressOf } from './states.js';
import { appendDecisions, isOfPeriod } from './trail.js';
import { periodOfReport } from './wording.js';

export interface DecisionSubject {
  readonly report: string;
  /** Absent for a whole-table report. */
  readonly period?: PeriodName | undefined;
  /** Its number, its time, its label, `latest` or `approved`. Only a revocation may leave it out. */
  readonly version?: string | number | undefined;
  /** The digest that the person saw, or its start. The decision is refused if the version has another. */
  readonly digest?: string | undefined;
}

export interface DecisionRequest extends Person {
  readonly action: 'approve' | 'reject' | 'revoke';
  /** All are recorded, or none. */
  readonly subjects: readonly DecisionSubject[];
  readonly comment?: string | undefined;
  /** A pinned clock, as a time that names its zone or a day in the project's zone. */
  readonly at?: string | undefined;
  /** A request that is sent again with the same key adds nothing, and gets the first answer's events. */
  readonly idempotencyKey?: string | undefined;
}

export interface DecisionResult {
  /** An event for each subject. */
  readonly approvals: readonly Approval[];
  /** How far each subject's version had come with its event. */
  readonly states: readonly Progress[];
  /** The idempotency key had been seen before. */
  readonly repeated: boolean;
  /** The project's. The events' periods are in UTC. */
  readonly timezone: string;
  readonly warnings: readonly string[];
}

interface FoundSubject {
  readonly report: TableRecord;
  readonly period: Approval['period'];
  /** Of the report and the period, for messages. */
  readonly name: string;
  /** Absent when the request names none. */
  readonly pinned: PinnedVersion | undefined;
  readonly versions: readonly PinnedVersion[];
  readonly asked: DecisionSubject;
}

const ACTIONS_OF: Record<DecisionRequest['action'], readonly Approval['action'][]> = {
  approve: ['sign', 'approve'],
  reject: ['reject'],
  revoke: ['revoke', 'withdraw'],
};

/** Signs, rejects or revokes versions of one or several reports, whole or not at all. */
export async function decide(session: ApprovalSession, request: DecisionRequest): Promise<DecisionResult> {
  const { by, verified, issuer, subject, comment, at, idempotencyKey = randomUUID() } = request;
  const author = { by, verified, ...(issuer && { issuer }), ...(subject && { subject }), comment: comment || null, at };
  const subjects = await findSubjects(session, request);
  const statesOf = ({ id, name }: TableRecord, trail: readonly Approval[]): ApprovalStates =>
    new ApprovalStates(id, rulesOf(session.project.manifest, name), trail);

  const { approvals, repeated, trails } = await appendDecisions(
    session,
    idempotencyKey,
    subjects.map((found) => ({
      report: found.report.name,
      decide: (trail) => ({ ...outcomeOf(request, found, statesOf(found.report, trail)), ...author }),
    })),
  );
  const answers = subjects.map((found) => {
    const approval = approvals.find((event) => answersRequest(event, request, found));
    if (!approval || approvals.length !== subjects.length) {
      throw new UsageError(
        'key_reused',
        `The key ${idempotencyKey} was already used for another request. Choose a new one.`,
      );
    }
    const trail = trails.get(approval.report)?.slice(0, approval.sequence) ?? [];
    return { approval, state: progressOf(statesOf(found.report, trail).of(approval)) };
  });
  return {
    approvals: answers.map(({ approval }) => approval),
    states: answers.map(({ state }) => state),
    repeated,
    timezone: session.project.manifest.timezone,
    // The events are on record now, so a failure to mirror them is only a warning.
    warnings: await mirrorApprovals(session, [...trails.keys()]),
  };
}

/** A refusal is final. After any other error the same request may succeed. */
export function isRefusal(error: unknown): error is AnnalsError {
  return (
    error instanceof UsageError ||
    (error instanceof AnnalsError && ['approval_unverified', 'suspected_copy'].includes(error.code))
  );
}

async function findSubjects(session: ApprovalSession, request: DecisionRequest): Promise<FoundSubject[]> {
  const { subjects, by, verified } = request;
  if (subjects.length === 0 || subjects.length > MOST_RECORDS_AT_ONCE) {
    throw new UsageError('bad_approval', `Choose from 1 to ${MOST_RECORDS_AT_ONCE} versions, not ${subjects.length}.`);
  }
  for (const { report } of subjects) {
    refuseUnlessAllowed(session, report, verified);
    refuseUnlessListed(rulesOf(session.project.manifest, report), report, by);
  }
  const found: FoundSubject[] = [];
  for (const asked of subjects) {
    const one = await findSubject(session, asked);
    if (found.some((other) => other.report.id === one.report.id && isOfPeriod(other, one.period))) {
      throw new UsageError('bad_approval', `${one.name} is named twice. Name it once.`);
    }
    // `retire --stack` revokes through the approvals URL, also for a report that has left annals.yml.
    const isRetiring = request.action === 'revoke' && (await isBeingRetired(session.database, one.report));
    if (!isRetiring) refuseIfUndeclared(session.project.manifest, one.report.name);
    found.push(one);
  }
  return found;
}

async function findSubject(session: ApprovalSession, asked: DecisionSubject): Promise<FoundSubject> {
  const { report, period } = await findReportPeriod(session, asked.report, asked.period);
  const written = asked.version?.toString();
  if (written !== undefined && isRelativeVersion(written)) await mirrorReport(session, report.name);
  const versions = await listVersions(session, report, period);
  const pin = ({ version, digest }: Omit<PinnedVersion, 'period'>): PinnedVersion => ({
    period: period.values,
    version,
    digest,
  });
  const pinned = written === undefined ? undefined : pin(await findVersion(session, report, period, written, versions));
  const name = periodOfReport(report.name, period.values, session.project.manifest.timezone);
  return { report, period: period.values, name, pinned, versions: versions.map(pin), asked };
}

function outcomeOf(request: DecisionRequest, found: FoundSubject, states: ApprovalStates): Outcome {
  const { name, period, pinned, asked } = found;
  let outcome: Outcome | undefined;
  if (request.action === 'revoke') {
    // A restore that lost the approved version leaves its approval, which can still be taken back.
    const approval = states.approvalOf(period);
    const lost = approval ? [{ period, version: approval.version, digest: approval.digest }] : [];
    outcome = outcomeOfRevoking(states, pinned ? [pinned] : [...found.versions, ...lost], request);
    if (!outcome) {
      const problem = pinned
        ? `Version ${pinned.version} of ${name} is not approved`
        : `No version of ${name} is approved`;
      const signature = states.rules.quorum > 1 ? `, and ${request.by} has no signature to withdraw` : '';
      throw new UsageError('not_approved', `${problem}${signature}.`);
    }
  } else if (!pinned) {
    throw new UsageError('bad_approval', `Name the version of ${name} to ${request.action}.`);
  } else if (request.action === 'reject') {
    outcome = outcomeOfRejecting(states, name, pinned);
  } else {
    outcome = outcomeOfSigning(states, pinned, request);
  }
  if (asked.digest !== undefined) refuseOtherDigest(name, outcome, asked.digest);
  return outcome;
}

function answersRequest(event: Approval, { action, by }: DecisionRequest, found: FoundSubject): boolean {
  // `latest` that is sent again with its key is the same request, though another version may be the latest by then.
  const version = isRelativeVersion(String(found.asked.version)) ? undefined : found.pinned?.version;
  return (
    ACTIONS_OF[action].includes(event.action) &&
    event.by === by &&
    event.report === found.report.name &&
    isOfPeriod(event, found.period) &&
    event.version === (version ?? event.version)
  );
}
