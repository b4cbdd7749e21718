import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { AnnalsError, formatLocation, messageOf, systemErrorCode, UsageError } from '../../errors.js';
import { readCsv } from '../../files/csv/csv.js';
import { unguardCell, writeCsv } from '../../files/csv/export.js';
import { sha256 } from '../../files/text/hash.js';
import type { TableRecord } from '../../ledger/batches.js';
import type { Approval } from '../../stores/approvals/approval-event.js';
import { listPeriods, periodName, pickPeriod } from '../read/periods.js';
import { findVersion, listVersions } from '../read/versions.js';
import { normalizeText } from '../read/written-times.js';
import { configOf, type ReportSession } from '../report-table.js';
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

const VERSION = 'correct_version';
const COMMENT = 'comment';
const CSV_KEY = 'csv:';
const LONGEST_COMMENT = 4000;
const PROBLEMS_SHOWN = 5;

export interface ApprovalsFile {
  /** Its name in messages, and the author of its approvals. */
  readonly file: string;
  readonly bytes: Uint8Array;
}

export interface CsvImport {
  /** The rows that were new. */
  readonly imported: number;
  readonly warnings: readonly string[];
}

interface CsvRow {
  readonly line: number;
  readonly period: string[];
  readonly version: string;
  readonly comment: string;
  readonly key: string;
}

/** Nothing when the file is not there. */
export async function readApprovalsFile(folder: string, file: string): Promise<ApprovalsFile | undefined> {
  try {
    return { file, bytes: await readFile(resolve(folder, file)) };
  } catch (error) {
    if (systemErrorCode(error) === 'ENOENT') return undefined;
    throw new AnnalsError('unreadable_file', messageOf(error), { location: { file }, cause: error });
  }
}

/** Approves what the file's new rows say, in their order. If any row is bad, none is imported. */
export async function importApprovals(
  session: ApprovalSession,
  report: TableRecord,
  source: ApprovalsFile,
  { at, dryRun = false }: { readonly at?: string | undefined; readonly dryRun?: boolean },
): Promise<CsvImport> {
  const { rows, warnings } = readRows(source, configOf(report.last).period);
  if (rows.length === 0) return { imported: 0, warnings };
  let trail = await readTrail(session, report.name);
  warnings.push(...replacedRowWarnings(source.file, rows, trail));
  const unseen = rows.filter(({ key }) => !trail.some((event) => event.key === key));
  const decisions = await decide(session, report, { file: source.file, at }, unseen, trail);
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
): Promise<{ csv: string; approvals: Approval[] }> {
  const approvals = currentApprovals(await readTrail(session, report.name));
  const rows = approvals.map(({ period, version, comment }) => [...period, String(version), comment]);
  return { csv: writeCsv([...configOf(report.last).period, VERSION, COMMENT], rows), approvals };
}

function readRows({ file, bytes }: ApprovalsFile, period: readonly string[]): { rows: CsvRow[]; warnings: string[] } {
  if (bytes.length === 0) return { rows: [], warnings: [] };
  const csv = readCsv(bytes, { file });
  const headerKey = (name: string): string => normalizeText(name).replace(/[ -]/g, '_');
  const position = (name: string): number =>
    csv.header.findIndex((found) => headerKey(unguardCell(found)) === headerKey(name));
  const missing = [...period, VERSION].filter((name) => position(name) < 0);
  if (missing.length > 0) {
    throw new UsageError(
      'bad_approvals_file',
      `There is no column ${missing.join(' or ')}. The first line must be: ${[...period, VERSION, COMMENT].join(',')}`,
      { location: { file } },
    );
  }
  const others = csv.header.filter((_, index) => ![...period, VERSION, COMMENT].map(position).includes(index));
  const rows = csv.rows.map((cells, index) => {
    const cell = (name: string): string => unguardCell(cells[position(name)] ?? '');
    const row = { period: period.map(cell), version: cell(VERSION).trim(), comment: cell(COMMENT).trim() };
    const key = CSV_KEY + sha256(JSON.stringify([row.period, normalizeText(row.version), normalizeText(row.comment)]));
    return { ...row, key, line: csv.lineOf(index) };
  });
  return {
    // A row without a version is a period that nobody has approved yet.
    rows: rows.filter(({ version }) => version !== ''),
    warnings: [
      ...csv.warnings,
      ...(others.length > 0 ? [`${file}: Not imported: the column ${others.join(', ')}.`] : []),
    ],
  };
}

async function decide(
  session: ApprovalSession,
  report: TableRecord,
  { file, at }: { readonly file: string; readonly at: string | undefined },
  rows: readonly CsvRow[],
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
      const isSameApproval = (event: Decision): boolean =>
        event.action === 'approve' &&
        event.version === version &&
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
function replacedRowWarnings(file: string, rows: readonly CsvRow[], trail: readonly Approval[]): string[] {
  const current = currentApprovals(trail);
  const lastOfEachPeriod = new Map(rows.map((row) => [JSON.stringify(row.period), row]));
  return [...lastOfEachPeriod.values()].flatMap(({ key, line }) => {
    const own = trail.find((event) => event.key === key);
    const later = own && current.find((event) => isOfPeriod(event, own.period) && event.version !== own.version);
    if (!later?.key.startsWith(CSV_KEY)) return [];
    return (
      `${formatLocation({ file, line })}: This row was imported before, and a later row approved version ` +
      `${later.version} of ${periodName(later.period)}. To approve this one again, change its comment.`
    );
  });
}
