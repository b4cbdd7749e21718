import type { Manifest } from '../../project/manifest.js';
import { rulesOf } from '../../reports/approvals/rules.js';
import { declaredReports } from '../../reports/report-table.js';
import { type Finding, okFinding } from './finding.js';

/** Whether a report's list of approvers binds anyone. */
export function checkApprovers(manifest: Manifest): Finding[] {
  return declaredReports(manifest).flatMap(({ name }): Finding | [] => {
    const { approvers, quorum, verifiedOnly } = rulesOf(manifest, name);
    if (approvers.length === 0) return [];
    const subject = `report ${name}`;
    const rule = `A version needs ${quorum} of its ${approvers.length} listed ${approvers.length === 1 ? 'person' : 'people'}`;
    if (verifiedOnly) return okFinding(subject, `${rule}, signed in.`);
    return {
      status: 'warn',
      subject,
      message: `${rule}, but nobody checks a name that is given with --by or in a CSV.`,
      fix: 'Once the approvers sign in to the console or use --stack, set verified_approvals_only: true.',
    };
  });
}
