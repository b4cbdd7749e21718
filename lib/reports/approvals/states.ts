import type { TableRecord } from '../../ledger/batches.js';
import type { Approval } from '../../stores/approvals/approval-event.js';
import type { ReportSession } from '../report-table.js';
import { type ApprovalRules, isSamePerson, listedName, mayDecide, rulesOf } from './rules.js';
import { currentApprovals, readTrail } from './trail.js';

export type PinnedVersion = Pick<Approval, 'period' | 'version' | 'digest'>;

export const STATUSES = ['approved', 'signed', 'rejected', 'unsigned'] as const;

/** How far a version has come. */
export interface Progress {
  /** `signed`: by fewer people than it needs. */
  readonly status: (typeof STATUSES)[number];
  /** Whose signatures count, by their names in `approvers`. */
  readonly signers: readonly string[];
  /** The approvers who have not signed. Empty once it is approved. */
  readonly missing: readonly string[];
  /** How many more must sign. At least 1 until it is approved, since a lowered quorum approves nothing by itself. */
  readonly needed: number;
  /** Today's, or for an approved version the one that it met. */
  readonly quorum: number;
}

export interface VersionState extends Progress {
  /** The events of `signers`, oldest first. */
  readonly signatures: readonly Approval[];
  readonly rejection: Approval | undefined;
}

/** Needs no right to write. */
export async function readApprovalStates(session: ReportSession, report: TableRecord): Promise<ApprovalStates> {
  const rules = rulesOf(session.project.manifest, report.name);
  return new ApprovalStates(report.id, rules, await readTrail(session, report.name));
}

/** What a report's trail means under today's rules. */
export class ApprovalStates {
  readonly tableId: string;
  readonly rules: ApprovalRules;
  readonly trail: readonly Approval[];
  readonly #byPeriod = new Map<string, Approval[]>();

  constructor(tableId: string, rules: ApprovalRules, trail: readonly Approval[]) {
    this.tableId = tableId;
    this.rules = rules;
    this.trail = trail;
    for (const event of trail) {
      const key = JSON.stringify(event.period);
      const events = this.#byPeriod.get(key) ?? [];
      events.push(event);
      this.#byPeriod.set(key, events);
    }
  }

  trailOf(period: Approval['period']): readonly Approval[] {
    return this.#byPeriod.get(JSON.stringify(period)) ?? [];
  }

  approvalOf(period: Approval['period']): Approval | undefined {
    return currentApprovals(this.trailOf(period))[0];
  }

  of(pinned: PinnedVersion): VersionState {
    const { rules } = this;
    const { approval, rejection, standing } = this.#follow(pinned);
    const signatures = approval
      ? this.#signaturesOf(approval)
      : standing
          .filter((event) => mayDecide(rules, event))
          .filter((event, index, all) => !all.slice(0, index).some((earlier) => isSamePerson(rules, earlier, event)));
    const signers = approval?.signers?.map(({ name }) => name) ?? signatures.map((event) => listedName(rules, event));
    if (approval) {
      return {
        status: 'approved',
        signers,
        missing: [],
        needed: 0,
        quorum: approval.quorum ?? 1,
        signatures,
        rejection,
      };
    }
    return {
      status: rejection ? 'rejected' : signers.length > 0 ? 'signed' : 'unsigned',
      signers,
      missing: rules.approvers.map(({ name }) => name).filter((name) => !signers.includes(name)),
      needed: Math.max(1, rules.quorum - signers.length),
      quorum: rules.quorum,
      signatures,
      rejection,
    };
  }

  /** Goes through the period's events. Each that is about this version says whose signatures stand after it. */
  #follow({ period, version, digest }: PinnedVersion): {
    approval: Approval | undefined;
    rejection: Approval | undefined;
    standing: readonly Approval[];
  } {
    const events = this.trailOf(period);
    const digests = new Set([digest]);
    for (const event of events.toReversed()) {
      if (event.version === version && event.previousDigest && digests.has(event.digest))
        digests.add(event.previousDigest);
    }
    let approval: Approval | undefined;
    let last: Approval | undefined;
    for (const event of events.filter(({ action }) => action !== 'erase')) {
      // A retired report may have had this name, and even these rows.
      const isOwn =
        event.version === version && digests.has(event.digest) && (event.table ?? this.tableId) === this.tableId;
      if (event.action === 'approve' || event.action === 'revoke') {
        // Otherwise one person could put an earlier version back, with signatures that others have long moved on from.
        const isOvertaken = event.action === 'approve' && event.version > version && last?.action !== 'reject';
        if (isOwn || approval || isOvertaken) last = undefined;
        approval = isOwn && event.action === 'approve' ? event : undefined;
      } else if (isOwn) {
        last = event;
      }
    }
    const rejection = last?.action === 'reject' ? last : undefined;
    return { approval, rejection, standing: last && !rejection ? this.#signaturesOf(last) : [] };
  }

  /** An approval that needed no others is its own signature. */
  #signaturesOf(event: Approval): Approval[] {
    return event.signers?.flatMap(({ sequence }) => this.trail[sequence - 1] ?? []) ?? [event];
  }
}

export function progressOf({ status, signers, missing, needed, quorum }: VersionState): Progress {
  return { status, signers, missing, needed, quorum };
}
