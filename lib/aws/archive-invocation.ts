import type { Context } from 'aws-lambda';
import { updateArchive } from '../archive/write/write.js';
import type { Stores } from '../history/session.js';
import type { Project } from '../project/manifest.js';
import { mirrorApprovals } from '../reports/approvals/mirror.js';
import { openSessionAfterRuns } from '../run/open-session.js';
import type { RunResult } from '../run/result.js';
import { msUntilHandOver } from './hand-over.js';
import { logger } from './handler.js';

/** Archives a decision on a version, for the functions that record those and may not write the bucket. It is no run. */
export async function serveArchiving(
  project: Project,
  stores: Stores,
  context: Context,
): Promise<Pick<RunResult, 'status'>> {
  const session = await openSessionAfterRuns(project, stores);
  const stop = AbortSignal.timeout(msUntilHandOver(context.getRemainingTimeInMillis()));
  const unmirrored = await mirrorApprovals(session);
  const { stopped, warnings } = await updateArchive(session, { stop });
  if (stopped) return { status: 'running' };
  if (unmirrored.length + warnings.length === 0) return { status: 'success' };
  logger.warn('approval not archived');
  return { status: 'error' };
}
