import { archiveOwed } from '../history/archive/write.js';
import type { Session } from '../history/session.js';
import { type Entry, hasFailed } from '../ledger/entries.js';
import { finishRun, startRun } from '../ledger/runs.js';
import type { NodeContext } from '../nodes/context.js';
import type { Ending } from '../nodes/execute.js';
import type { RunControls, RunRequest } from './request.js';
import { nodeResult, type RunResult } from './result.js';
import { localUser, runContext } from './run-context.js';

export interface TaskRequest extends Pick<RunRequest, 'at' | 'allowMassDelete' | 'dryRun' | 'caller' | 'gitCommit'> {
  readonly command: string;
  /** Names and flags for the ledger, never values. */
  readonly request?: Readonly<Record<string, unknown>>;
}

/** A run of its own for one change outside the graph, such as an undo. It is recorded and archived like any run. */
export function runTask(
  session: Session,
  request: TaskRequest,
  controls: Omit<RunControls, 'handOver'>,
  task: (context: NodeContext) => Promise<Ending>,
): Promise<RunResult> {
  const runOn = async (database: Session['database']): Promise<RunResult> => {
    const { run } = await startRun(database, {
      ...request,
      scopeId: session.scope.id,
      request: request.request ?? {},
      caller: request.caller ?? localUser(),
    });
    const entries: Entry[] = [];
    const entry = await task(await runContext({ ...session, database }, run, request, controls));
    if (entry) entries.push(entry);
    if (entry) controls.onEntry?.(entry);
    const status = entries.some(hasFailed) ? 'error' : 'success';
    await finishRun(database, run, status);
    const warnings = request.dryRun ? [] : (await archiveOwed(session, {})).warnings;
    return { run: run.id, status, nodes: entries.map(nodeResult), warnings };
  };
  return request.dryRun ? session.database.rehearse(runOn) : runOn(session.database);
}
