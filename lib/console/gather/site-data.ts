import { sql } from '../../database/sql.js';
import { isRetired } from '../../history/retired.js';
import { isTracked } from '../../history/tracked.js';
import { listHistoryTables, type TableRecord } from '../../ledger/batches.js';
import type { Scope } from '../../ledger/scopes.js';
import type { Manifest } from '../../project/manifest.js';
import type { ReportSession } from '../../reports/report-table.js';
import { type ComparisonsByPeriod, readComparisons } from './comparisons.js';
import { type ContractCheck, readContractChecks } from './contracts.js';
import { type Operations, readOperations } from './operations.js';
import { hasDetail, type Report, readReport } from './reports.js';
import { readSnapshot, type Snapshot } from './snapshots.js';
import { orUnreadable, type Unreadable } from './unreadable.js';

interface TableContent<T> {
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
  readonly reports: readonly TableContent<Report>[];
  readonly comparisons: ComparisonsByPeriod;
  readonly snapshots: readonly TableContent<Snapshot>[];
}

/** Only reads. History that the project no longer declares is included, until it is retired. */
export async function gatherSite(session: ReportSession): Promise<SiteData> {
  const { database, scope, project } = session;
  const [[writtenAt] = []] = await database.query(sql`select annals.iso(now())`);
  const reports: TableContent<Report>[] = [];
  const snapshots: TableContent<Snapshot>[] = [];
  for (const table of await listHistoryTables(database, scope.id)) {
    // A tracked input has every column of a source, which nobody chose to publish.
    if (isRetired(table) || isTracked(table.last)) continue;
    if (table.kind === 'report') reports.push({ table, content: await orUnreadable(readReport(session, table)) });
    if (table.kind === 'snapshot') snapshots.push({ table, content: await orUnreadable(readSnapshot(session, table)) });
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
