import { UsageError } from '../errors.js';
import type { Session } from '../history/session.js';
import { type Run, startRun } from '../ledger/runs.js';
import { transferOptions } from '../project/transfer.js';
import type { RunControls, RunRequest } from './request.js';
import { localUser } from './run-context.js';

/** Starts the run, or finds the one that has its key; `resumed` tells which. */
export async function beginRun(
  session: Session,
  request: Omit<RunRequest, 'command'> & { readonly command: string },
  { onStart }: RunControls,
): Promise<{ run: Run; resumed: boolean }> {
  const { command, job = null, select = [], exclude = [], fullRefresh = false, allowMassDelete = false } = request;
  const begun = await startRun(session.database, {
    scopeId: session.scope.id,
    key: request.runKey,
    command,
    job: request.job,
    request: { select, exclude, fullRefresh, allowMassDelete, transfer: request.transfer },
    at: request.at,
    caller: request.caller ?? localUser(),
    gitCommit: request.gitCommit,
  });
  const { run } = begun;
  const asked = JSON.stringify([command, select, exclude, transferOptions.parse(request.transfer ?? {})]);
  const recorded = transferOptions.parse(run.request.transfer ?? {});
  // A job may have been redefined between two deliveries of one event.
  const isSame = job
    ? job === run.job
    : asked === JSON.stringify([run.command, run.request.select, run.request.exclude, recorded]);
  if (!isSame) {
    throw new UsageError(
      'run_key_reused',
      `The run key ${run.key} was already used for another job, command or selection. Choose a new one.`,
    );
  }
  await onStart?.(run);
  return begun;
}
