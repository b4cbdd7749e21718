/** What a person's decision amounts to, given the signatures so far. The event records that, so later rules change nothing. */
import { UsageError } from '../../errors.js';
import type { Approval } from '../../stores/approvals/approval-event.js';
import { isSamePerson, listedName, type Person } from './rules.js';
import type { ApprovalStates, PinnedVersion } from './states.js';

export type Outcome = PinnedVersion & Pick<Approval, 'action' | 'table' | 'quorum' | 'signers'>;

type Signers = NonNullable<Approval['signers']>;

export function outcomeOfSigning(states: ApprovalStates, pinned: PinnedVersion, person: Person): Outcome {
  const { rules, tableId: table } = states;
  if (rules.approvers.length === 0) return { action: 'approve', ...pinned };
  const { status, signatures } = states.of(pinned);
  const { quorum } = rules;
  const own = { ...person, sequence: states.trail.length + 1 };
  // The approval keeps its signers and its time. The trail shows who else agreed.
  if (status === 'approved' && quorum > 1) return { action: 'sign', ...pinned, table, quorum, signers: [] };
  const others = status === 'approved' ? [] : signatures.filter((event) => !isSamePerson(rules, event, person));
  const signers = signersOf(states, [...others, own]);
  return { action: signers.length >= quorum ? 'approve' : 'sign', ...pinned, table, quorum, signers };
}

/** `name` is that of the report and the period, for a message. */
export function outcomeOfRejecting(states: ApprovalStates, name: string, pinned: PinnedVersion): Outcome {
  if (states.of(pinned).status !== 'approved') return { action: 'reject', ...pinned, table: states.tableId };
  throw new UsageError(
    'already_approved',
    `Version ${pinned.version} of ${name} is approved. Revoke the approval first.`,
  );
}

/** Takes back the approval of one of `candidates`, or else the person's own signature on the last of them that has one. */
export function outcomeOfRevoking(
  states: ApprovalStates,
  candidates: readonly PinnedVersion[],
  person: Person,
): Outcome | undefined {
  const { rules, tableId: table } = states;
  const approved = candidates.find(({ period, version }) => states.approvalOf(period)?.version === version);
  if (approved) return { action: 'revoke', ...approved };
  for (const pinned of candidates.toReversed()) {
    const { signatures } = states.of(pinned);
    const others = signatures.filter((event) => !isSamePerson(rules, event, person));
    if (others.length === signatures.length) continue;
    return { action: 'withdraw', ...pinned, table, quorum: rules.quorum, signers: signersOf(states, others) };
  }
  return undefined;
}

/** `written` is the digest that the person saw, or its start. */
export function refuseOtherDigest(name: string, { version, digest }: PinnedVersion, written: string): void {
  const seen = written.toLowerCase();
  if (!/^[\da-f]{8,64}$/.test(seen)) {
    throw new UsageError('bad_approval', `The digest for ${name} must be from 8 to 64 hexadecimal digits.`);
  }
  if (digest.startsWith(seen)) return;
  throw new UsageError(
    'version_changed',
    `Version ${version} of ${name} is not what you saw: its digest starts with ${digest.slice(0, 12)}, and yours with ` +
      `${seen.slice(0, 12)}. Nothing was recorded. Look at the figures again.`,
  );
}

function signersOf({ rules }: ApprovalStates, signatures: readonly (Person & Pick<Approval, 'sequence'>)[]): Signers {
  return signatures.map((one) => ({ name: listedName(rules, one), verified: one.verified, sequence: one.sequence }));
}
