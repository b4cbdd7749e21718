import { resolve } from 'node:path';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { writeCsv } from '../../files/csv/export.js';
import type { FileSettings } from '../../files/table/settings.js';
import { counted } from '../../files/text/counted.js';
import type { Session } from '../../history/session.js';
import type { TableRecord } from '../../ledger/batches.js';
import { listReports } from '../../ledger/report-versions.js';
import { exportApprovals, importApprovals } from '../../reports/approvals/approvals-csv.js';
import { readApprovalsFile } from '../../reports/approvals/approvals-file.js';
import { mirrorApprovals } from '../../reports/approvals/mirror.js';
import { findReport } from '../../reports/report-table.js';
import { approvalLifecycle } from '../../run/lifecycle.js';
import { openExistingSession } from '../../run/open-session.js';
import { command, type Output } from '../command.js';
import { FILE_OPTIONS, fileFlags } from '../file-flags.js';
import type { Invocation } from '../invocation.js';
import { fileOutput, outFlag, outOption } from '../rows-file.js';
import { printable } from '../terminal.js';

export const approvalsCommand = command({
  usage: 'approvals <import|export> [report] [file]',
  summary: "Import the new rows of a report's approvals CSV, or print its approvals as one",
  details: `
    import signs the rows of FILE that were not imported before, or none if any row is bad. Without FILE, it reads the
    file that the report's approvals setting names, and without REPORT that of each report. The file has the period's
    columns, correct_version, and optionally comment, approver and digest.

    export prints the approvals in force in the same form, with a row for each signer. You can leave REPORT out if
    there is only one. --out is for export, and the other options are for import.`,
  example: 'annals approvals export income > approvals.csv',
  flags: [outFlag(), ...fileFlags()],
  options: z.object({ out: outOption, ...FILE_OPTIONS }),
  async run(invocation, [action, name, file], { out, ...settings }) {
    if (action === 'import' ? out !== undefined : action !== 'export' || file !== undefined) {
      throw new UsageError(
        'bad_usage',
        'Write: annals approvals import [REPORT [FILE]], or annals approvals export [REPORT] [--out FILE]',
      );
    }
    const project = await invocation.historyProject();
    const given = await invocation.stores();
    const stores = { ...given, approvals: (await (await invocation.stack())?.relayedApprovals()) ?? given.approvals };
    if (action === 'export') return exportFile(invocation, await openExistingSession(project, stores), name, out);

    const { files, warnings } = await approvalLifecycle(project, stores, (session) =>
      importFiles(invocation, session, name, file, settings),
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
  settings: FileSettings,
): Promise<{ files: ImportedFile[]; warnings: string[] }> {
  const { root, manifest } = session.project;
  const declared = Object.values(manifest.nodes).filter((node) => node.kind === 'approvals');
  const files: ImportedFile[] = [];
  const warnings: string[] = [];
  for (const report of await reportsNamed(session, name)) {
    const node = declared.find((one) => one.report === report.node);
    const file = given ?? node?.file;
    const folder = given ? invocation.terminal.cwd : root;
    // The project's settings describe its own file, and no other.
    const isDeclared = node && file && resolve(folder, file) === resolve(root, node.file);
    const source = file && (await readApprovalsFile(folder, file, { ...(isDeclared && node), ...settings }));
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

async function exportFile(
  invocation: Invocation,
  session: Session,
  name: string | undefined,
  out: string | undefined,
): Promise<Output> {
  const reports = await reportsNamed(session, name);
  const [report, another] = reports;
  if (!report || another) {
    const names = reports.map((one) => one.name).join(', ') || 'none has versions yet';
    throw new UsageError('bad_usage', `Name the report to export (${names}).`);
  }
  for (const warning of await mirrorApprovals(session, [report.name])) invocation.warn(warning);
  const { columns, rows, approvals } = await exportApprovals(session, report);
  const page = { columns: columns.map((column) => ({ name: column, type: 'text' })), rows };
  if (out !== undefined) return fileOutput(invocation.terminal, [page], { out });
  return { json: { report: report.name, approvals }, text: writeCsv(columns, rows) };
}

/** All of them without a name. */
async function reportsNamed(session: Session, name: string | undefined): Promise<TableRecord[]> {
  return name === undefined ? listReports(session.database, session.scope.id) : [await findReport(session, name)];
}
