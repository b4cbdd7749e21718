import type { Row } from '../../database/database.js';
import { AnnalsError, formatLocation, UsageError } from '../../errors.js';
import type { TableRecord } from '../../ledger/batches.js';
import type { Approval } from '../../stores/approvals/approval-event.js';
import { listPeriods, localValues, periodName, pickPeriod } from '../read/periods.js';
import { findVersion, isRelativeVersion, listVersions } from '../read/versions.js';
import { normalizeText } from '../read/written-times.js';
import { configOf, periodColumns, type ReportSession } from '../report-table.js';
import {
  type ApprovalRow,
  type ApprovalsFile,
  approverColumns,
  COMMENT,
  FILE_KEY,
  RELATIVE_KEY,
  readApprovalRows,
  VERSION,
} from './approvals-file.js';
import { timesOfDecision } from './dating.js';
import { type ApprovalSession, mirrorReport } from './mirror.js';
import { outcomeOfSigning, refuseOtherDigest } from './outcomes.js';
import { isSamePerson, refuseIfUndeclared, refuseUnlessAllowed, refuseUnlessListed, rulesOf } from './rules.js';
import { ApprovalStates, readApprovalStates } from './states.js';
import { appendDecision, currentApprovals, type Decision, isOfPeriod, readTrail } from './trail.js';
import { periodOfReport } from './wording.js';

const LONGEST_COMMENT = 4000;
const PROBLEMS_SHOWN = 5;

export interface CsvImport {
  /** The rows that were new. */
  readonly imported: number;
  readonly warnings: readonly string[];
}

/** Signs what the file's new rows say, in their order. If any row is bad, none is imported. */
export async function importApprovals(
  session: ApprovalSession,
  report: TableRecord,
  source: ApprovalsFile,
  { at, dryRun = false }: { readonly at?: string | undefined; readonly dryRun?: boolean },
): Promise<CsvImport> {
  const rules = rulesOf(session.project.manifest, report.name);
  const { rows, warnings, withDatesSettled } = await readApprovalRows(
    source,
    periodColumns(report.last),
    rules.approvers.length > 0,
  );
  if (rows.length === 0) return { imported: 0, warnings };
  let trail: readonly Approval[] = await readTrail(session, report.name);
  warnings.push(...replacedRowWarnings(source.file, rows, trail, session.project.manifest.timezone));
  const unseen = rows.filter(({ key }) => !trail.some((event) => event.key === key));
  const decisions = await decisionsOf(session, report, { file: source.file, at }, withDatesSettled(unseen), trail);
  if (decisions.length === 0) return { imported: 0, warnings };
  // A failure would keep what is downstream from being recorded.
  if (session.suspectedCopy) {
    return {
      imported: 0,
      warnings: [...warnings, `${source.file} has new rows, which wait while this may be a copy.`],
    };
  }

  refuseUnlessAllowed(session, report.name, false);
  refuseIfUndeclared(session.project.manifest, report.name);
  if (!dryRun) {
    for (const decision of decisions) {
      const { period, version, digest } = decision;
      const sign = (before: readonly Approval[]): Decision => ({
        ...decision,
        ...outcomeOfSigning(new ApprovalStates(report.id, rules, before), { period, version, digest }, decision),
      });
      trail = await appendDecision(session, report.name, decision.key, sign, trail);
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
  const states = await readApprovalStates(session, report);
  const approvals = currentApprovals(states.trail);
  const periodNames = configOf(report.last).period;
  const approver = states.rules.approvers.length > 0 ? approverColumns(periodNames).slice(0, 1) : [];
  const rows = approvals
    .flatMap((approval) => (approver.length > 0 ? states.of(approval).signatures : approval))
    .map(({ period, version, comment, by }) => [
      ...localValues(period, session.project.manifest.timezone),
      String(version),
      comment,
      ...approver.map(() => by),
    ]);
  return { columns: [...periodNames, VERSION, COMMENT, ...approver], rows, approvals };
}

async function decisionsOf(
  session: ApprovalSession,
  report: TableRecord,
  { file, at }: { readonly file: string; readonly at: string | undefined },
  rows: readonly ApprovalRow[],
  trail: readonly Approval[],
): Promise<Decision[]> {
  if (rows.length === 0) return [];
  const periods = await listPeriods(session, report);
  const versions = await listVersions(session, report);
  const rules = rulesOf(session.project.manifest, report.name);
  const { timezone } = session.project.manifest;
  const hasApprovers = rules.approvers.length > 0;
  const decisions: Decision[] = [];
  const problems: string[] = [];
  for (const { line, key, comment, approver, ...written } of rows) {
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
        (event.action === 'approve' || event.action === 'sign') &&
        (isRelative ? event.key.startsWith(RELATIVE_KEY) : event.version === version) &&
        isOfPeriod(event, period.values) &&
        normalizeText(event.comment ?? '') === normalizeText(comment);
      const author = { by: approver || file, verified: false, comment: comment || null };
      const isSameSignature = (event: Decision): boolean => !hasApprovers || isSamePerson(rules, event, author);
      // An approval from before the report had approvers is not made again when its row is given a name.
      const isOnRecord = trail.some((event) => isSameApproval(event) && (!event.signers || isSameSignature(event)));
      if (isOnRecord || decisions.some((other) => isSameApproval(other) && isSameSignature(other))) continue;
      if (hasApprovers && approver === '') {
        const [column] = approverColumns(configOf(report.last).period);
        throw new UsageError(
          'not_an_approver',
          `${report.name} has approvers, so a row must name one in the column ${column}.`,
        );
      }
      refuseUnlessListed(rules, report.name, author.by);
      const decision: Decision = { action: 'approve', period: period.values, version, digest, ...author, key, at };
      if (written.digest !== '')
        refuseOtherDigest(periodOfReport(report.name, period.values, timezone), decision, written.digest);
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
function replacedRowWarnings(
  file: string,
  rows: readonly ApprovalRow[],
  trail: readonly Approval[],
  timezone: string,
): string[] {
  const current = currentApprovals(trail);
  const lastOfEachPeriod = new Map(rows.map((row) => [JSON.stringify(row.period), row]));
  return [...lastOfEachPeriod.values()].flatMap(({ key, line }) => {
    const own = trail.find((event) => event.key === key);
    const later =
      own &&
      current.find(
        (event) => isOfPeriod(event, own.period) && event.version !== own.version && event.sequence > own.sequence,
      );
    if (!later?.key.startsWith(FILE_KEY)) return [];
    return (
      `${formatLocation({ file, line })}: This row was imported before, and a later row approved version ` +
      `${later.version} of ${periodName(later.period, timezone)}. To approve this one again, change its comment.`
    );
  });
}
