import { UsageError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import type { Session } from '../../history/session.js';
import type { TableRecord } from '../../ledger/batches.js';
import { listReports } from '../../ledger/report-versions.js';
import { exportApprovals, importApprovals, readApprovalsFile } from '../../reports/approvals/approvals-csv.js';
import { mirrorApprovals } from '../../reports/approvals/mirror.js';
import { findReport } from '../../reports/report-table.js';
import { approvalLifecycle } from '../../run/lifecycle.js';
import { openExistingSession } from '../../run/open-session.js';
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
    const project = await invocation.project();
    const given = await invocation.stores();
    const stores = { ...given, approvals: (await (await invocation.stack())?.relayedApprovals()) ?? given.approvals };
    if (action === 'export') return exportFile(invocation, await openExistingSession(project, stores), name);

    const { files, warnings } = await approvalLifecycle(project, stores, (session) =>
      importFiles(invocation, session, name, file),
    );
    for (const warning of warnings) invocation.warn(warning);
    const lines = files.map((one) => `${one.file}: ${counted(one.imported, 'new approval')}.`);
    return { json: { files }, text: printable(lines.join('\n')) };
  },
});

interface ImportedFile {
  readonly report: string;
  readonly file: string;
  readonly imported: number;
}

async function importFiles(
  invocation: Invocation,
  session: Session,
  name: string | undefined,
  given: string | undefined,
): Promise<{ files: ImportedFile[]; warnings: string[] }> {
  const { root, manifest } = session.project;
  const declared = Object.values(manifest.nodes).filter((node) => node.kind === 'approvals');
  const files: ImportedFile[] = [];
  const warnings: string[] = [];
  for (const report of await reportsNamed(session, name)) {
    const file = given ?? declared.find((node) => node.report === report.node)?.file;
    const source = file && (await readApprovalsFile(given ? invocation.terminal.cwd : root, file));
    if (!source) continue;
    const result = await importApprovals(session, report, source, { at: await invocation.decidedAt() });
    files.push({ report: report.name, file: source.file, imported: result.imported });
    warnings.push(...result.warnings);
  }
  if (files.length === 0) {
    const problem = given
      ? `There is no file ${given}.`
      : 'No report has an approvals CSV. Name one: annals approvals import REPORT FILE';
    throw new UsageError('no_approvals_file', problem);
  }
  return { files, warnings };
}

async function exportFile(invocation: Invocation, session: Session, name: string | undefined): Promise<Output> {
  const reports = await reportsNamed(session, name);
  const [report, another] = reports;
  if (!report || another) {
    const names = reports.map((one) => one.name).join(', ') || 'none has versions yet';
    throw new UsageError('bad_usage', `Name the report to export (${names}).`);
  }
  for (const warning of await mirrorApprovals(session, report.name)) invocation.warn(warning);
  const { csv, approvals } = await exportApprovals(session, report);
  return { json: { report: report.name, approvals }, text: csv };
}

/** All of them without a name. */
async function reportsNamed(session: Session, name: string | undefined): Promise<TableRecord[]> {
  return name === undefined ? listReports(session.database, session.scope.id) : [await findReport(session, name)];
}
