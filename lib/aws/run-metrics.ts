import type { Database } from '../database/database.js';
import { archiveLagSeconds } from '../ledger/archive-state.js';
import { type Entry, isOfNode } from '../ledger/entries.js';
import type { Run } from '../ledger/runs.js';
import type { RunResult } from '../run/result.js';
import { putMetrics } from './handler.js';

/** The metrics that are summed, so each run must be given once. One that is still running is left for later. */
export function countRun(Deployment: string, { status, startedAt, finishedAt }: Run, entries: readonly Entry[]): void {
  if (finishedAt === null) return;
  putMetrics(
    { Deployment },
    {
      RunsSucceeded: Number(status === 'success'),
      RunsFailed: Number(status === 'error'),
      RunSeconds: (Date.parse(finishedAt) - Date.parse(startedAt)) / 1000,
      RowsWritten: entries.filter(isOfNode).reduce((sum, { opened }) => sum + opened, 0),
    },
  );
}

/** The metrics that describe a state, which any invocation that sees the run end may repeat. */
export async function putStateMetrics(
  Deployment: string,
  database: Database,
  run: Run,
  status: RunResult['status'],
): Promise<void> {
  putMetrics({ Deployment }, { ArchiveLagSeconds: await archiveLagSeconds(database, run) });
  if (status === 'success' && run.job) putMetrics({ Deployment, Job: run.job }, { JobSucceeded: 1 });
}
