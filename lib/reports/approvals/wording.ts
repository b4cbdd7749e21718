import type { Approval } from '../../stores/approvals/approval-event.js';
import { periodName } from '../read/periods.js';

interface Waiting {
  readonly missing: readonly string[];
  readonly needed: number;
}

/** Each goes before "version 2". */
export const ACTION_WORDS: Readonly<Record<Approval['action'], string>> = {
  sign: 'signed',
  approve: 'approved',
  reject: 'rejected',
  revoke: 'revoked',
  withdraw: 'withdrew the signature on',
  erase: 'erased a person from',
};

export function periodOfReport(report: string, period: Approval['period'], timezone: string): string {
  return period.length > 0 ? `${report} for ${periodName(period, timezone)}` : report;
}

export function listOfNames(names: readonly string[], type: 'conjunction' | 'disjunction' = 'conjunction'): string {
  return new Intl.ListFormat('en-GB', { type }).format(names);
}

/** What to tell the person who has just decided. */
export function describeDecision(
  { action, report, period, version, by }: Pick<Approval, 'action' | 'report' | 'period' | 'version' | 'by'>,
  { signers, missing, needed }: Waiting & { readonly signers: readonly string[] },
  timezone: string,
): string {
  const subject = `${version} of ${periodOfReport(report, period, timezone)}`;
  if (action === 'revoke') return `The approval of version ${subject} is revoked by ${by}.`;
  if (action === 'reject') return `Version ${subject} is rejected by ${by}.`;
  if (action === 'withdraw') return `The signature of ${by} on version ${subject} is withdrawn.`;
  if (action === 'approve') {
    return `Version ${subject} is now the correct one, approved by ${signers.length > 1 ? listOfNames(signers) : by}.`;
  }
  if (needed === 0)
    return `Version ${subject} is signed by ${by}, and was already approved by ${listOfNames(signers)}.`;
  const whom = whoMustSign({ missing, needed });
  return `Version ${subject} is signed by ${listOfNames(signers)}. It is not approved yet, and awaits ${whom}.`;
}

export function whoMustSign({ missing, needed }: Waiting): string {
  if (missing.length === 0) return 'a new signature, since the rules have changed';
  if (needed >= missing.length) return listOfNames(missing);
  return needed === 1 ? listOfNames(missing, 'disjunction') : `${needed} of ${listOfNames(missing)}`;
}
