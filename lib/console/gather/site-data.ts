import { sql } from '../../database/sql.js';
import { listHistoryTables, type TableRecord } from '../../ledger/batches.js';
import type { Scope } from '../../ledger/scopes.js';
import type { Manifest } from '../../project/manifest.js';
import type { ReportSession } from '../../reports/report-table.js';
import { type Comparisons, readComparisons } from './comparisons.js';
import { type ContractCheck, readContractChecks } from './contracts.js';
import { type Operations, readOperations } from './operations.js';
import { orProblem, type Unreadable } from './reading.js';
import { hasDetail, type Report, readReport } from './reports.js';
import { readSnapshot, type Snapshot } from './snapshots.js';

interface Kept<T> {
  readonly table: TableRecord;
  readonly content: T | Unreadable;
}

/** All that the pages show. */
export interface SiteData {
  readonly manifest: Manifest;
  readonly scope: Scope;
  readonly writtenAt: string;
  readonly operations: Operations;
  readonly contractChecks: readonly ContractCheck[];
  readonly reports: readonly Kept<Report>[];
  readonly comparisons: Comparisons;
  readonly snapshots: readonly Kept<Snapshot>[];
}

/** Only reads. History that the project no longer declares is included. */
export async function gatherSite(session: ReportSession): Promise<SiteData> {
  const { database, scope, project } = session;
  const [[writtenAt] = []] = await database.query(sql`select annals.iso(now())`);
  const reports: Kept<Report>[] = [];
  const snapshots: Kept<Snapshot>[] = [];
  for (const table of await listHistoryTables(database, scope.id)) {
    if (table.kind === 'report') reports.push({ table, content: await orProblem(readReport(session, table)) });
    if (table.kind === 'snapshot') snapshots.push({ table, content: await orProblem(readSnapshot(session, table)) });
  }
  const periods = reports.flatMap(({ content }) => ('periods' in content ? content.periods.filter(hasDetail) : []));
  return {
    manifest: project.manifest,
    scope,
    writtenAt: writtenAt ?? '',
    operations: await readOperations(session),
    contractChecks: await readContractChecks(session),
    reports,
    comparisons: await readComparisons(periods),
    snapshots,
  };
}
