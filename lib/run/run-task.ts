import { archiveOwed } from '../archive/write/write.js';
import type { NodeContext } from '../engine/context.js';
import type { Ending } from '../engine/execute.js';
import type { Session, Stores } from '../history/session.js';
import { hasFailed } from '../ledger/entries.js';
import { finishRun, startRun } from '../ledger/runs.js';
import type { Project } from '../project/manifest.js';
import { openSession } from './open-session.js';
import type { RunControls, RunRequest } from './request.js';
import { nodeResult, type RunResult } from './result.js';
import { localUser, runContext } from './run-context.js';

interface TaskRequest extends Pick<RunRequest, 'at' | 'allowMassDelete' | 'dryRun' | 'caller' | 'gitCommit'> {
  readonly command: string;
  /** Names and flags for the ledger, never values. */
  readonly request?: Readonly<Record<string, unknown>>;
}

/**
 * A run of its own for one change outside the graph, such as an undo. It is recorded and archived like any run.
 * A caller with many tasks passes its open session for the stores.
 */
export function runTask(
  project: Project,
  stores: Stores | Session,
  request: TaskRequest,
  controls: Omit<RunControls, 'handOver'>,
  task: (context: NodeContext) => Promise<Ending>,
): Promise<RunResult> {
  const runOn = async (database: Stores['database']): Promise<RunResult> => {
    const session = 'scope' in stores ? { ...stores, database } : await openSession(project, { ...stores, database });
    const { run } = await startRun(database, {
      ...request,
      scopeId: session.scope.id,
      request: request.request ?? {},
      caller: request.caller ?? localUser(),
    });
    const entry = await task(await runContext(session, run, request, controls));
    if (entry) controls.onEntry?.(entry);
    const status = entry && !hasFailed(entry) ? 'success' : 'error';
    await finishRun(database, run, status);
    const warnings = request.dryRun ? [] : (await archiveOwed(session, {})).warnings;
    return { run: run.id, status, nodes: entry ? [nodeResult(entry)] : [], warnings };
  };
  return request.dryRun ? stores.database.dryRun(runOn) : runOn(stores.database);
}
