/**
 * What a build would do to recorded figures, found without writing. A `Logic` defines the relations as the build would
 * leave them (`planned-relations`), and `compare-report` holds each report's rows against its versions.
 */
import { type Database, isDataException } from '../database/database.js';
import { isOwnFailure } from '../engine/execute.js';
import type { ErrorCode } from '../error-codes.js';
import { messageOf, UsageError } from '../errors.js';
import type { TableRecord } from '../ledger/batches.js';
import { listReports } from '../ledger/report-versions.js';
import type { Manifest, Project, ReportNode } from '../project/manifest.js';
import { secretsOf } from '../project/secrets/secrets.js';
import { periodName } from '../reports/read/periods.js';
import { declaredReports, unknownReport } from '../reports/report-table.js';
import { compareReport, type PlannedPeriod } from './compare-report.js';
import { asReportTakes } from './erased-people.js';
import type { Logic, Planning } from './logic.js';
import { openPlanning, type PlanningOptions } from './open-planning.js';
import { projectLogic } from './project-logic.js';
import { underRecordedLogic } from './recorded-logic.js';

export interface PlanRequest extends PlanningOptions {
  /** By name. Default: all. */
  readonly reports?: readonly string[] | undefined;
  /** Default: the project's own. */
  readonly logic?: Logic | undefined;
}

export interface PlannedReport {
  readonly name: string;
  /** Those that would get a new version, approved ones first. */
  readonly periods: readonly PlannedPeriod[];
  readonly warnings: readonly string[];
  /** Why its periods are not known, or a build would not record them. */
  readonly error: { readonly code: ErrorCode; readonly message: string } | null;
}

export interface FigurePlan {
  /** How many approved periods would be restated. */
  readonly restated: number;
  /** How many of those are material. */
  readonly material: number;
  /** The project's. The periods' values are in UTC. */
  readonly timezone: string;
  readonly reports: readonly PlannedReport[];
}

/** What a build of the project would do to the recorded figures, as `annals plan --json` prints it. It writes nothing. */
export async function plan(project: Project, database: Database, request: PlanRequest = {}): Promise<FigurePlan> {
  const chosen = chooseReports(project.manifest, request.reports ?? []);
  const planning = await openPlanning(project, database, request);
  const { context } = planning;
  const tables = await listReports(context.database, context.scope.id);
  const modelOf = (request.logic ?? projectLogic)(planning);
  const reports: PlannedReport[] = [];
  for (const report of chosen) {
    const table = tables.find(({ node }) => node === report.id);
    reports.push(await planReport(report, table, planning, modelOf));
  }
  const restated = reports.flatMap(({ periods }) => periods.filter(({ restated }) => restated));
  const material = restated.filter((period) => period.material).length;
  return { restated: restated.length, material, timezone: context.project.manifest.timezone, reports };
}

async function planReport(
  report: ReportNode,
  table: TableRecord | undefined,
  planning: Planning,
  modelOf: ReturnType<Logic>,
): Promise<PlannedReport> {
  const { name } = report;
  try {
    const { rows, warnings } = await modelOf(report);
    const planned = await asReportTakes(report, planning, rows);
    const underOld = table && (await underRecordedLogic(report, planning));
    const recorded = underOld && (await asReportTakes(report, planning, underOld));
    const compare = (old: typeof recorded): Promise<PlannedPeriod[]> =>
      compareReport(report, planning, { table, planned, underRecordedLogic: old });
    // The change under review may be the one that mends logic which today's data breaks.
    const periods = await compare(recorded).catch((error: unknown) =>
      recorded && recorded !== planned && isDataException(error) ? compare(undefined) : Promise.reject(error),
    );
    return {
      name,
      periods,
      warnings,
      error: repeatedKeyError(report, periods, planning.context.project.manifest.timezone),
    };
  } catch (error) {
    if (!isOwnFailure(error)) throw error;
    const message = secretsOf(planning.context.project).hide(messageOf(error));
    return { name, periods: [], warnings: [], error: { code: error.code, message } };
  }
}

function repeatedKeyError(
  { key }: ReportNode,
  periods: readonly PlannedPeriod[],
  timezone: string,
): PlannedReport['error'] {
  const first = periods.find(({ repeatsKey }) => repeatsKey);
  if (!first) return null;
  return {
    code: 'duplicate_key',
    message: `A build would refuse it: ${periodName(first.period, timezone)} has rows with the same key (${key.join(', ')}). Correct the model, or add a column to the key.`,
  };
}

function chooseReports(manifest: Manifest, wanted: readonly string[]): ReportNode[] {
  const declared = declaredReports(manifest);
  const names = declared.map(({ name }) => name);
  const unknown = wanted.find((name) => !names.includes(name));
  if (unknown !== undefined) throw unknownReport(unknown, names);
  if (declared.length === 0)
    throw new UsageError('unknown_report', 'The project has no report to plan. Declare one in annals.yml.');
  return declared.filter(({ name }) => wanted.length === 0 || wanted.includes(name));
}
