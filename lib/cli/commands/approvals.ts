import { updateArchive } from '../../archive/write/write.js';
import { UsageError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import type { Session } from '../../history/session.js';
import type { TableRecord } from '../../ledger/batches.js';
import { listReports } from '../../ledger/report-versions.js';
import { exportApprovals, importApprovals, readApprovalsFile } from '../../reports/approvals/approvals-csv.js';
import { mirrorApprovals } from '../../reports/approvals/mirror.js';
import { findReport } from '../../reports/report-table.js';
import { command, noOptions, type Output } from '../command.js';
import type { Invocation } from '../invocation.js';
import { printable } from '../terminal.js';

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

async function importFiles(
  invocation: Invocation,
  session: Session,
  reports: readonly TableRecord[],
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
  await archiveDecisions(invocation, session, warnings);
  const lines = files.map(({ file, imported }) => `${file}: ${counted(imported, 'new approval')}.`);
  return { json: { files }, text: printable(lines.join('\n')) };
}

async function exportFile(invocation: Invocation, session: Session, reports: readonly TableRecord[]): Promise<Output> {
  const [report, another] = reports;
  if (!report || another) {
    const names = reports.map(({ name }) => name).join(', ') || 'none has versions yet';
    throw new UsageError('bad_usage', `Name the report to export (${names}).`);
  }
  for (const warning of await mirrorApprovals(session, report.name)) invocation.warn(warning);
  const { csv, approvals } = await exportApprovals(session, report);
  return { json: { report: report.name, approvals }, text: csv };
}

export async function archiveDecisions(
  invocation: Invocation,
  session: Session,
  warnings: readonly string[],
): Promise<void> {
  for (const warning of [...warnings, ...(await updateArchive(session, {})).warnings]) invocation.warn(warning);
}
