import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { AnnalsError } from '../../errors.js';
import { ledgerApprovals } from '../../ledger/approvals.js';
import {
  type Approval,
  type ApprovalEvent,
  formatOf,
  parseApprovalChain,
  periodTrailOf,
  toApprovalRecord,
} from '../../stores/approvals/approval-event.js';
import type { ReportSession } from '../report-table.js';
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

/** The approval that holds for each period: the last one, unless it was revoked. */
export function currentApprovals(trail: readonly Approval[]): Approval[] {
  const decisive = trail.filter(({ action }) => action === 'approve' || action === 'revoke');
  const lastEvents = new Map(decisive.map((event) => [JSON.stringify(event.period), event]));
  return [...lastEvents.values()].filter(({ action }) => action === 'approve');
}

/** One event to be. `decide` gets the report's trail up to it. */
interface PlannedDecision {
  readonly report: string;
  decide(trail: readonly Approval[]): Omit<Decision, 'key'>;
}

interface Appended {
  readonly approvals: readonly Approval[];
  readonly repeated: boolean;
  /** Of each report, with `approvals`. */
  readonly trails: ReadonlyMap<string, readonly Approval[]>;
}

/**
 * Appends all the decisions or none, deciding again while others get in first. Where the trails have events with this
 * key already, those are the answer. The ledger may not have the new events yet. `known` are trails that were read before.
 */
export async function appendDecisions(
  session: ApprovalSession,
  key: string,
  planned: readonly PlannedDecision[],
  known: Appended['trails'] = new Map(),
): Promise<Appended> {
  const reports = [...new Set(planned.map(({ report }) => report))];
  const trails = new Map(known);
  const readEventsWithKey = async (): Promise<Approval[]> => {
    for (const report of reports) {
      await mirrorReport(session, report);
      trails.set(report, await readTrail(session, report, trails.get(report)));
    }
    return reports.flatMap((report) => trails.get(report)?.filter((event) => event.key === key) ?? []);
  };

  for (let attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
    const earlier = await readEventsWithKey();
    if (earlier.length > 0) {
      // The same request may have landed between the reads of two reports.
      const approvals = earlier.length < planned.length ? await readEventsWithKey() : earlier;
      return { approvals, repeated: true, trails };
    }
    const extended = new Map(trails);
    const approvals: Approval[] = [];
    for (const { report, decide } of planned) {
      const trail = extended.get(report) ?? [];
      const decision = { ...decide(trail), key, ...(planned.length > 1 && { together: reports }) };
      const approval = await nextEvent(session, report, trail, decision);
      approvals.push(approval);
      extended.set(report, [...trail, approval]);
    }
    const records = approvals.map(toApprovalRecord);
    const [only, another] = records;
    if (await (only && !another ? session.approvals.append(only) : session.approvals.appendAll(records))) {
      return { approvals, repeated: false, trails: extended };
    }
    await sleep(randomInt(10 * attempt));
  }
  throw new AnnalsError('approvals_busy', `Others keep adding to the approvals of ${reports.join(', ')}. Try again.`);
}

/** The same for one decision. Gives the trail with its event. */
export async function appendDecision(
  session: ApprovalSession,
  report: string,
  key: string,
  decide: PlannedDecision['decide'],
  known: readonly Approval[] = [],
): Promise<readonly Approval[]> {
  const { trails } = await appendDecisions(session, key, [{ report, decide }], new Map([[report, known]]));
  return trails.get(report) ?? [];
}

async function nextEvent(
  session: ApprovalSession,
  report: string,
  trail: readonly Approval[],
  decision: Decision,
): Promise<Approval> {
  const ofPeriod = trail.filter((event) => isOfPeriod(event, decision.period));
  const revoked = decision.action === 'revoke' ? currentApprovals(ofPeriod)[0] : undefined;
  const event: ApprovalEvent = {
    format: formatOf(decision),
    scope: session.scope.id,
    report,
    sequence: trail.length + 1,
    previous: trail.at(-1)?.hash ?? null,
    ...decision,
    ...(await timesOfDecision(session, report, decision, revoked)),
    periodTrail: periodTrailOf(ofPeriod),
  };
  return { ...event, hash: toApprovalRecord(event).hash };
}
