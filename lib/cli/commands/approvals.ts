import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { exportApprovals, importApprovals, readApprovalsFile } from '../../history/approvals/approvals-csv.js';
import { type ApprovalResult, approve, revoke } from '../../history/approvals/approve.js';
import { mirrorApprovals } from '../../history/approvals/mirror.js';
import { archiveOwed } from '../../history/archive/write.js';
import { periodName } from '../../history/reports/periods.js';
import { findReport, listReports } from '../../history/reports/report-table.js';
import type { Session } from '../../history/session.js';
import type { HistoryTable } from '../../ledger/batches.js';
import { localUser } from '../../run/run-context.js';
import { counted } from '../../text/counted.js';
import { command, noOptions, type Output } from '../command.js';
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
  summary: 'Mark a version, by its number, time or label, as the correct one',
  example: 'annals approve income "January 2022" 3 --by sales --comment "After the tax fix"',
  flags: authorFlags(),
  options: authorOptions,
  async run(invocation, [report = '', ...rest], { by, comment }) {
    // A whole-table report has no period to name.
    const [period, version = ''] = rest.length === 1 ? [undefined, ...rest] : rest;
    const signed = await decideOnStack(invocation, by, { action: 'approve', report, period, version, comment });
    if (signed) return signed;
    const session = await invocation.existingSession();
    const request = {
      report,
      period,
      version,
      by: by ?? localUser(),
      comment,
      verified: false,
      at: await invocation.at(),
    };
    return decided(invocation, session, await approve(session, request));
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
    const session = await invocation.existingSession();
    const request = { report, period, by: by ?? localUser(), comment, verified: false, at: await invocation.at() };
    return decided(invocation, session, await revoke(session, request));
  },
});

export const approvalsCommand = command({
  usage: 'approvals <import|export> [report] [file]',
  summary: "Import the new rows of a report's approvals CSV, or print its approvals as one",
  example: 'annals approvals export income > approvals.csv',
  options: noOptions,
  async run(invocation, [action, name, file]) {
    if (action !== 'import' && (action !== 'export' || file !== undefined)) {
      throw new UsageError(
        'bad_usage',
        'Write: annals approvals import [REPORT [FILE]], or annals approvals export [REPORT]',
      );
    }
    const opened = await invocation.existingSession();
    const session = {
      ...opened,
      approvals: (await (await invocation.stack())?.relayedApprovals()) ?? opened.approvals,
    };
    const reports =
      name === undefined ? await listReports(session.database, session.scope.id) : [await findReport(session, name)];
    return action === 'import'
      ? importFiles(invocation, session, reports, file)
      : exportFile(invocation, session, reports);
  },
});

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

async function decided(
  invocation: Invocation,
  session: Session,
  { approval, warnings }: ApprovalResult,
): Promise<Output> {
  await archive(invocation, session, warnings);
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

async function importFiles(
  invocation: Invocation,
  session: Session,
  reports: readonly HistoryTable[],
  given: string | undefined,
): Promise<Output> {
  const { root, manifest } = session.project;
  const declared = Object.values(manifest.nodes).filter((node) => node.kind === 'approvals');
  const files: { report: string; file: string; imported: number }[] = [];
  const warnings: string[] = [];
  for (const report of reports) {
    const file = given ?? declared.find((node) => node.report === report.node)?.file;
    const source = file && (await readApprovalsFile(given ? invocation.terminal.cwd : root, file));
    if (!source) continue;
    const result = await importApprovals(session, report, source, { at: await invocation.at() });
    files.push({ report: report.name, file: source.file, imported: result.imported });
    warnings.push(...result.warnings);
  }
  if (files.length === 0) {
    const problem = given
      ? `There is no file ${given}.`
      : 'No report has an approvals CSV. Name one: annals approvals import REPORT FILE';
    throw new UsageError('no_approvals_file', problem);
  }
  await archive(invocation, session, warnings);
  const lines = files.map(({ file, imported }) => `${file}: ${counted(imported, 'new approval')}.`);
  return { json: { files }, text: printable(lines.join('\n')) };
}

async function exportFile(invocation: Invocation, session: Session, reports: readonly HistoryTable[]): Promise<Output> {
  const [report, another] = reports;
  if (!report || another) {
    const names = reports.map(({ name }) => name).join(', ') || 'none has versions yet';
    throw new UsageError('bad_usage', `Name the report to export (${names}).`);
  }
  for (const warning of await mirrorApprovals(session, report.name)) invocation.warn(warning);
  const { csv, approvals } = await exportApprovals(session, report);
  return { json: { report: report.name, approvals }, text: csv };
}

async function archive(invocation: Invocation, session: Session, warnings: readonly string[]): Promise<void> {
  for (const warning of [...warnings, ...(await archiveOwed(session, {})).warnings]) invocation.warn(warning);
}
