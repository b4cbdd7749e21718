import { type AnnalsError, UsageError } from '../../errors.js';
import { readErasedVersions } from '../../ledger/erased-versions.js';
import {
  type Approval,
  parseApprovalChain,
  periodTrailOf,
  toApprovalRecord,
} from '../../stores/approvals/approval-event.js';
import type { ApprovalRecord } from '../../stores/approvals/approval-store.js';
import { listPeriods, pickPeriod } from '../read/periods.js';
import { findVersion } from '../read/versions.js';
import { findReport } from '../report-table.js';
import { timesOfDecision } from './dating.js';
import { type ApprovalSession, mirrorApprovals, mirrorReport } from './mirror.js';
import { type Outcome, outcomeOfSigning } from './outcomes.js';
import { refuseIfUndeclared, refuseUnlessAllowed, refuseUnlessListed, rulesOf } from './rules.js';
import { ApprovalStates } from './states.js';
import { isOfPeriod, readTrail } from './trail.js';

/**
 * Appends an event that another process prepared, which may not write the store itself. It takes only what that
 * process could have asked for with `decide`, unverified, or what an erasure has recorded in the ledger.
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
  const claimsMore = event?.verified || (event?.issuer ?? event?.subject ?? event?.together) !== undefined;
  if (!event || !['sign', 'approve', 'erase'].includes(event.action) || claimsMore) {
    throw refusal('it is not an unverified approval');
  }
  if (event.action !== 'erase') {
    const rules = rulesOf(session.project.manifest, report.name);
    refuseUnlessAllowed(session, report.name, false);
    refuseIfUndeclared(session.project.manifest, report.name);
    refuseUnlessListed(rules, report.name, event.by);
    const pinned = { period: event.period, version: event.version, digest: event.digest };
    const expected = outcomeOfSigning(new ApprovalStates(report.id, rules, trail), pinned, event);
    if (effectOf(event) !== effectOf(expected)) throw refusal('it does not follow the deployed approvers and quorum');
  } else if (!(await isErasureOnRecord(session, event))) throw refusal('no erasure has replaced that digest');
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
  await mirrorApprovals(session, [report.name]);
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

function effectOf({ action, table, quorum, signers }: Outcome): string {
  return JSON.stringify([action, table, quorum, signers]);
}
