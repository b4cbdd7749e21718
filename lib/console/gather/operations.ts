import { type ArchiveProgress, readArchiveProgress } from '../../ledger/archive-progress.js';
import { countRuns, type RunSummary, summarizeLastRunOfJobs, summarizeLastRuns } from '../../ledger/run-summaries.js';
import type { ReportSession } from '../../reports/report-table.js';
import { LIMITS } from '../limits.js';

/** What ran, and what the archive has of it. All of it comes from the ledger: the archive is not opened. */
export interface Operations {
  readonly runCount: number;
  /** Newest first. */
  readonly runs: readonly RunSummary[];
  readonly lastOfJobs: readonly RunSummary[];
  readonly archive: ArchiveProgress;
}

export async function readOperations({ database, scope, project }: ReportSession): Promise<Operations> {
  return {
    runCount: await countRuns(database, scope.id),
    runs: await summarizeLastRuns(database, scope.id, LIMITS.runs, LIMITS.problems),
    lastOfJobs: await summarizeLastRunOfJobs(database, scope.id, Object.keys(project.manifest.jobs), LIMITS.problems),
    archive: await readArchiveProgress(database, scope.id),
  };
}
