import type { Row } from '../../database/database.js';
import { AnnalsError, formatLocation, UsageError } from '../../errors.js';
import type { TableRecord } from '../../ledger/batches.js';
import type { Approval } from '../../stores/approvals/approval-event.js';
import { listPeriods, periodName, pickPeriod } from '../read/periods.js';
import { findVersion, isRelativeVersion, listVersions } from '../read/versions.js';
import { normalizeText } from '../read/written-times.js';
import { configOf, periodColumns, type ReportSession } from '../report-table.js';
import {
  type ApprovalRow,
  type ApprovalsFile,
  COMMENT,
  FILE_KEY,
  RELATIVE_KEY,
  readApprovalRows,
  VERSION,
} from './approvals-file.js';
import { timesOfDecision } from './dating.js';
import { type ApprovalSession, mirrorReport } from './mirror.js';
import {
  appendDecision,
  currentApprovals,
  type Decision,
  isOfPeriod,
  readTrail,
  refuseUnlessAllowed,
} from './trail.js';

const LONGEST_COMMENT = 4000;
const PROBLEMS_SHOWN = 5;

export interface CsvImport {
  /** The rows that were new. */
  readonly imported: number;
  readonly warnings: readonly string[];
}

/** Approves what the file's new rows say, in their order. If any row is bad, none is imported. */
export async function importApprovals(
  session: ApprovalSession,
  report: TableRecord,
  source: ApprovalsFile,
  { at, dryRun = false }: { readonly at?: string | undefined; readonly dryRun?: boolean },
): Promise<CsvImport> {
  const { rows, warnings, withDatesSettled } = await readApprovalRows(source, periodColumns(report.last));
  if (rows.length === 0) return { imported: 0, warnings };
  let trail = await readTrail(session, report.name);
  warnings.push(...replacedRowWarnings(source.file, rows, trail));
  const unseen = rows.filter(({ key }) => !trail.some((event) => event.key === key));
  const decisions = await decide(session, report, { file: source.file, at }, withDatesSettled(unseen), trail);
  if (decisions.length === 0) return { imported: 0, warnings };
  // A failure would keep what is downstream from being recorded.
  if (session.suspectedCopy) {
    return {
      imported: 0,
      warnings: [...warnings, `${source.file} has new rows, which wait while this may be a copy.`],
    };
  }

  refuseUnlessAllowed(session, report.name, false);
  if (!dryRun) {
    for (const decision of decisions) {
      ({ trail } = await appendDecision(session, report.name, decision.key, () => decision, trail));
    }
    await mirrorReport(session, report.name);
  }
  return { imported: decisions.length, warnings };
}

/** The approvals that hold, as a file that imports again without adding anything. */
export async function exportApprovals(
  session: ReportSession,
  report: TableRecord,
): Promise<{ columns: string[]; rows: Row[]; approvals: Approval[] }> {
  const approvals = currentApprovals(await readTrail(session, report.name));
  const rows = approvals.map(({ period, version, comment }) => [...period, String(version), comment]);
  return { columns: [...configOf(report.last).period, VERSION, COMMENT], rows, approvals };
}

async function decide(
  session: ApprovalSession,
  report: TableRecord,
  { file, at }: { readonly file: string; readonly at: string | undefined },
  rows: readonly ApprovalRow[],
  trail: readonly Approval[],
): Promise<Decision[]> {
  if (rows.length === 0) return [];
  const periods = await listPeriods(session, report);
  const versions = await listVersions(session, report);
  const decisions: Decision[] = [];
  const problems: string[] = [];
  for (const { line, key, comment, ...written } of rows) {
    try {
      if (comment.length > LONGEST_COMMENT) {
        throw new UsageError('bad_approval', `The comment is over ${LONGEST_COMMENT} characters. Shorten it.`);
      }
      const period = pickPeriod(report, periods, written.period);
      const ofPeriod = versions.filter((one) => isOfPeriod(one, period.values));
      const { version, digest } = await findVersion(session, report, period, written.version, ofPeriod);
      // A spreadsheet respells times, and an export writes numbers: it is the same row while it says the same.
      // A row of `latest` approves once, and never a version that is recorded while it stays in the file.
      const isRelative = isRelativeVersion(written.version);
      const isSameApproval = (event: Decision): boolean =>
        event.action === 'approve' &&
        (isRelative ? event.key.startsWith(RELATIVE_KEY) : event.version === version) &&
        isOfPeriod(event, period.values) &&
        normalizeText(event.comment ?? '') === normalizeText(comment);
      if (trail.some(isSameApproval) || decisions.some(isSameApproval)) continue;
      const author = { by: file, verified: false, comment: comment || null };
      const decision: Decision = { action: 'approve', period: period.values, version, digest, ...author, key, at };
      if (at !== undefined) await timesOfDecision(session, report.name, decision);
      decisions.push(decision);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      if (problems.push(`${formatLocation({ file, line })}: ${error.message}`) === PROBLEMS_SHOWN) break;
    }
  }
  if (problems.length === 0) return decisions;
  throw new AnnalsError('bad_approvals_row', [...problems, 'No row of the file was imported this time.'].join('\n'));
}

/** A row that was put back after another had replaced it does nothing, which its author would not expect. */
function replacedRowWarnings(file: string, rows: readonly ApprovalRow[], trail: readonly Approval[]): string[] {
  const current = currentApprovals(trail);
  const lastOfEachPeriod = new Map(rows.map((row) => [JSON.stringify(row.period), row]));
  return [...lastOfEachPeriod.values()].flatMap(({ key, line }) => {
    const own = trail.find((event) => event.key === key);
    const later = own && current.find((event) => isOfPeriod(event, own.period) && event.version !== own.version);
    if (!later?.key.startsWith(FILE_KEY)) return [];
    return (
      `${formatLocation({ file, line })}: This row was imported before, and a later row approved version ` +
      `${later.version} of ${periodName(later.period)}. To approve this one again, change its comment.`
    );
  });
}
