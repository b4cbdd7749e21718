import type { Finding } from '../archive/verify/findings.js';
import { verifyHistory } from '../archive/verify/verify.js';
import { archiveOwed } from '../archive/write/write.js';
import { settle } from '../engine/execute.js';
import type { Session, Stores } from '../history/session.js';
import type { Plan } from '../ledger/apply.js';
import { entriesOf, hasFailed } from '../ledger/entries.js';
import { finishRun } from '../ledger/runs.js';
import type { Project } from '../project/manifest.js';
import { beginRun } from './begin-run.js';
import { openSession, scopeNameOf } from './open-session.js';
import type { RunControls, RunRequest } from './request.js';
import { nodeResult, type RunResult } from './result.js';
import { runContext } from './run-context.js';

const FINDINGS_KEPT = 20;

/** `verify` as a job: a run with a key and one entry, so that it happens once and its failure is told like any other. */
export async function runVerification(
  project: Project,
  stores: Stores,
  request: Pick<RunRequest, 'runKey' | 'job' | 'caller' | 'gitCommit'>,
  controls: RunControls,
): Promise<RunResult> {
  const session = await openSession(project, stores);
  const { database } = session;
  const { run } = await beginRun(session, { ...request, command: 'verify' }, controls);
  const copy = (): ReturnType<typeof archiveOwed> => archiveOwed(session, { stop: controls.handOver });

  let [entry] = await entriesOf(database, run.id);
  if (!entry && !(await copy()).stopped) {
    const startedAt = performance.now();
    const relation = { schema: project.manifest.target.schema, name: 'verify' };
    const task = { id: `operation.${project.manifest.project}.verify`, name: 'verify', kind: 'operation', relation };
    const outcome = await verdictOn(session, controls);
    entry = await settle(task, await runContext(session, run, {}, controls), outcome, startedAt);
    if (entry) controls.onEntry?.(entry);
  }
  if (!entry) return { run: run.id, status: 'running', nodes: [], warnings: [] };

  const status = hasFailed(entry) ? 'error' : 'success';
  await finishRun(database, run, status);
  const { stopped, warnings } = await copy();
  return { run: run.id, status: stopped ? 'running' : status, nodes: [nodeResult(entry)], warnings };
}

async function verdictOn(session: Session, { cancel, handOver }: RunControls): Promise<NonNullable<Plan['outcome']>> {
  // It keeps no state between invocations, so handing it over would only start it again.
  const signal = AbortSignal.any([cancel, handOver].filter((given) => given !== undefined));
  const kept = (findings: readonly Finding[]): Finding[] => findings.slice(0, FINDINGS_KEPT);
  try {
    const { problems, warnings: found } = await verifyHistory(session, scopeNameOf(session.project), { signal });
    const warnings = kept(found).map(({ code, message }) => ({ code, message }));
    if (problems.length === 0) return { status: 'pass', warnings };
    const message = kept(problems)
      .map((problem) => problem.message)
      .join('\n');
    return { status: 'fail', warnings, error: { code: 'verify_failed', message } };
  } catch (error) {
    if (!signal.aborted) throw error;
    const message = 'verify ran out of time. Run it from the command line, where it has no limit.';
    return { status: 'error', error: { code: 'cancelled', message } };
  }
}
