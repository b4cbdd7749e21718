import { abridged } from '../archive/verify/findings.js';
import { verifyInSteps } from '../archive/verify/in-steps.js';
import { updateArchive } from '../archive/write/write.js';
import type { NodeContext } from '../engine/context.js';
import { recordOutcome } from '../engine/execute.js';
import type { Plan } from '../ledger/apply.js';
import { forgetVerifyProgress } from '../ledger/verify-progress.js';
import type { RunKind } from './lifecycle.js';
import { type RunRequest, recordOf } from './request.js';

/**
 * `verify` as a job: a run with a key and one entry, so that it happens once and its failure is reported like any
 * other. It does not mirror approvals, because it checks the mirror.
 */
export function verificationRun(request: Pick<RunRequest, 'runKey' | 'job' | 'caller' | 'gitCommit'>): RunKind {
  return {
    asked: recordOf({ ...request, command: 'verify' }),
    flags: {},
    async work(context, { entries, record, warn }) {
      if (entries.size > 0 || context.suspectedCopy) return true;
      // What is not archived cannot be compared.
      const archived = await updateArchive(context, { stop: context.handOver });
      if (archived.stopped) return false;
      // What is still pending is reported after the run, but that an older copy was filled up only here.
      if (archived.pending === 0) warn(archived.warnings);
      const startedAt = performance.now();
      const { project, target } = context.project.manifest;
      const relation = { schema: target.schema, name: 'verify' };
      const task = { id: `operation.${project}.verify`, name: 'verify', kind: 'operation', relation };
      const verdict = await verdictOn(context);
      if (!verdict) return false;
      const entry = await recordOutcome(task, context, verdict, startedAt);
      await forgetVerifyProgress(context.database, context.run.id);
      if (entry) record(entry);
      return entry !== undefined;
    },
  };
}

/** Nothing if it was handed over. */
async function verdictOn(context: NodeContext): Promise<Plan['outcome']> {
  const { run, scope, handOver, cancel: signal } = context;
  try {
    signal?.throwIfAborted();
    const verification = await verifyInSteps(context, scope, { runId: run.id, handOver, signal });
    if (!verification) return undefined;
    const { problems, warnings: found } = verification;
    const warnings = abridged(found);
    if (problems.length === 0) return { status: 'pass', warnings };
    const message = abridged(problems)
      .map((problem) => problem.message)
      .join('\n');
    return { status: 'fail', warnings, error: { code: 'verify_failed', message } };
  } catch (error) {
    if (!signal?.aborted) throw error;
    const message =
      'verify ran out of time. Give its job a longer timeout, or run it from the command line, where it has no limit.';
    return { status: 'error', error: { code: 'cancelled', message } };
  }
}
