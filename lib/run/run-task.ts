import type { NodeContext } from '../engine/context.js';
import type { Ending } from '../engine/execute.js';
import type { Session, Stores } from '../history/session.js';
import type { Project } from '../project/manifest.js';
import { type RunKind, runLifecycle } from './lifecycle.js';
import type { RunControls, RunRecord, RunRequest } from './request.js';
import type { RunResult } from './result.js';

/** It has no key, so it is never resumed or handed over. */
type TaskRequest = Omit<RunRecord, 'key' | 'job'> & Pick<RunRequest, 'allowMassDelete' | 'dryRun'>;

/**
 * A run of one change outside the graph: an extract of a backfill, an undo, a repair, an erasure or an import.
 * A caller with many such runs passes its open session for the stores.
 */
export async function runTask(
  project: Project,
  stores: Stores | Session,
  { allowMassDelete, dryRun, ...asked }: TaskRequest,
  controls: Omit<RunControls, 'handOver'>,
  ...tasks: readonly ((context: NodeContext) => Promise<Ending>)[]
): Promise<RunResult> {
  const kind: RunKind = {
    asked,
    flags: { allowMassDelete, dryRun },
    session: 'scope' in stores ? stores : undefined,
    async work(context, { record }) {
      for (const task of tasks) {
        const entry = await task(context);
        if (!entry) return false;
        record(entry);
      }
      return true;
    },
  };
  return (await runLifecycle(project, stores, kind, controls)).result;
}
