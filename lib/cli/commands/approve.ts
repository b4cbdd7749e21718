import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import type { Session } from '../../history/session.js';
import { type ApprovalResult, approve, revoke } from '../../reports/approvals/approve.js';
import { periodName } from '../../reports/read/periods.js';
import { approvalLifecycle } from '../../run/lifecycle.js';
import { localUser } from '../../run/run-context.js';
import { command, type Output } from '../command.js';
import type { Invocation } from '../invocation.js';
import type { SignedDecision } from '../stack/signed-approvals.js';
import { printable } from '../terminal.js';

const authorOptions = z.object({
  by: z.string().trim().min(1, 'must name someone').optional(),
  comment: z.string().optional(),
});

function authorFlags(): Option[] {
  return [
    new Option('--by <name>', 'who decided (default: your user name)'),
    new Option('--comment <text>', 'why, for the trail'),
  ];
}

export const approveCommand = command({
  usage: 'approve <report> <period> [version]',
  summary: 'Mark a version, by its number, time, label or latest, as correct',
  example: 'annals approve income "January 2022" 3 --by sales --comment "After the tax fix"',
  flags: authorFlags(),
  options: authorOptions,
  run(invocation, [report = '', first = '', second], author) {
    if (second !== undefined) return approveVersion(invocation, { report, period: first, version: second }, author);
    // A whole-table report has no period to name.
    return approveVersion(invocation, { report, period: undefined, version: first }, author).catch((error: unknown) => {
      if (!(error instanceof UsageError) || error.code !== 'unknown_period') throw error;
      throw new UsageError(
        error.code,
        `An argument is missing: the report ${report} needs a period and a version. List both with: annals versions ${report}`,
      );
    });
  },
});

export const revokeCommand = command({
  usage: 'revoke <report> [period]',
  summary: "Take a period's approval back",
  example: 'annals revoke income "January 2022" --comment "Costs are under review"',
  flags: authorFlags(),
  options: authorOptions,
  async run(invocation, [report = '', period], { by, comment }) {
    const signed = await decideOnStack(invocation, by, { action: 'revoke', report, period, comment });
    if (signed) return signed;
    const request = {
      report,
      period,
      by: by ?? localUser(),
      comment,
      verified: false,
      at: await invocation.decidedAt(),
    };
    return decideLocally(invocation, (session) => revoke(session, request));
  },
});

async function approveVersion(
  invocation: Invocation,
  subject: { report: string; period: string | undefined; version: string },
  { by, comment }: z.infer<typeof authorOptions>,
): Promise<Output> {
  const signed = await decideOnStack(invocation, by, { action: 'approve', ...subject, comment });
  if (signed) return signed;
  const request = { ...subject, by: by ?? localUser(), comment, verified: false, at: await invocation.decidedAt() };
  return decideLocally(invocation, (session) => approve(session, request));
}

/** Gives nothing without `--stack`. */
async function decideOnStack(
  invocation: Invocation,
  by: string | undefined,
  decision: SignedDecision,
): Promise<Output | undefined> {
  const stack = await invocation.stack();
  if (!stack) return undefined;
  if ((by ?? invocation.options.at) !== undefined) {
    throw new UsageError(
      'bad_usage',
      'With --stack, AWS says who decides and when. Leave out --by and --at, or use --comment.',
    );
  }
  const { approval, warnings } = await (await import('../stack/signed-approvals.js')).sendDecision(stack, decision);
  for (const warning of warnings) invocation.warn(warning);
  return decisionOutput(approval);
}

async function decideLocally(
  invocation: Invocation,
  decide: (session: Session) => Promise<ApprovalResult>,
): Promise<Output> {
  const { approval, warnings } = await approvalLifecycle(
    await invocation.historyProject(),
    await invocation.stores(),
    decide,
  );
  for (const warning of warnings) invocation.warn(warning);
  return decisionOutput(approval);
}

function decisionOutput(
  approval: Pick<ApprovalResult['approval'], 'action' | 'version' | 'report' | 'period' | 'by'>,
): Output {
  const { action, version, report, period, by } = approval;
  const subject = period.length > 0 ? `${report} for ${periodName(period)}` : report;
  const text =
    action === 'approve'
      ? `Version ${version} of ${subject} is now the correct one, approved by ${by}.`
      : `The approval of version ${version} of ${subject} is revoked by ${by}.`;
  return { json: approval, text: printable(text) };
}
