import { archiveOwed } from '../archive/write/write.js';
import type { NodeContext } from '../engine/context.js';
import type { Session, Stores } from '../history/session.js';
import { makeSchemas } from '../ledger/apply.js';
import { type Entry, entriesOf, hasFailed } from '../ledger/entries.js';
import { finishRun } from '../ledger/runs.js';
import type { Manifest, Project } from '../project/manifest.js';
import { selectNodes } from '../project/selection/selection.js';
import { mirrorApprovals } from '../reports/approvals/mirror.js';
import { beginRun } from './begin-run.js';
import { openLineage } from './lineage/lineage.js';
import { openSession } from './open-session.js';
import { type Scheduled, scheduleNodes } from './order.js';
import type { RunControls, RunRequest } from './request.js';
import { nodeResult, type RunResult } from './result.js';
import { runContext } from './run-context.js';
import { runHooksOf, runRunHook } from './run-hooks.js';
import { scheduleTransfers } from './schedule-transfers.js';
import { type Progress, unlessBegun, walk } from './walk.js';

/**
 * Runs the selected nodes of a project, then copies the new history to the archive. A node's failure is in the
 * result; a throw means that the run is unfinished, and the same `runKey` takes it up again.
 */
export async function runProject(
  project: Project,
  stores: Stores,
  request: RunRequest,
  controls: RunControls = {},
): Promise<RunResult> {
  const { select = [], exclude = [], indirectSelection } = request;
  const selection = selectNodes(project.manifest, { select, exclude, indirectSelection });
  const schedule =
    scheduleTransfers(project.manifest, request) ?? scheduleNodes(project.manifest, selection.ids, request.command);
  const runOn = async (database: Stores['database']): Promise<RunResult> => {
    const result = await runScheduled(await openSession(project, { ...stores, database }), schedule, request, controls);
    return { ...result, warnings: [...selection.warnings, ...result.warnings] };
  };
  return request.dryRun ? stores.database.dryRun(runOn) : runOn(stores.database);
}

async function runScheduled(
  session: Session,
  schedule: readonly Scheduled[],
  request: RunRequest,
  controls: RunControls,
): Promise<RunResult> {
  const { database } = session;
  const { run, resumed } = await beginRun(session, request, controls);
  // A contract's new version has an entry and is no node: a result must not depend on whether the run was resumed.
  const ended = (resumed ? await entriesOf(database, run.id) : []).filter(({ kind }) => kind !== 'contract_version');
  const entries = new Map(ended.map((entry) => [entry.node, entry]));
  const warnings: string[] = [];
  let { status } = run;

  if (status === 'running') {
    const selected = schedule.map(({ node }) => node.id);
    const context = await runContext(session, run, { ...request, selected }, controls);
    warnings.push(
      ...otherDatabases(session.project.manifest, context.databaseName),
      ...(await mirrorApprovals(session)),
    );
    const lineage = controls.lineage && !request.dryRun ? openLineage(context, controls.lineage) : undefined;
    const begin: Progress['begin'] = (node) => lineage?.begun(node.id);
    const record = (entry: Entry): void => {
      lineage?.ended(entry);
      entries.set(entry.node, entry);
      controls.onEntry?.(entry);
    };
    const inParallel = database.driver !== 'pglite' && !request.dryRun;
    const threads = inParallel ? (request.threads ?? session.project.manifest.target.threads) : 1;
    const hasEnded = await runAll(schedule, context, { entries, begin, record, resumed }, threads).finally(async () =>
      warnings.push(...((await lineage?.close()) ?? [])),
    );
    if (hasEnded) {
      status = [...entries.values()].some(({ error }) => error) ? 'error' : 'success';
      await finishRun(database, run, status);
    }
  }

  if (status !== 'running' && !request.dryRun) {
    const archived = await archiveOwed(session, { stop: controls.handOver });
    warnings.push(...archived.warnings);
    if (archived.stopped) status = 'running';
  }
  return { run: run.id, status, nodes: [...entries.values()].map(nodeResult), warnings };
}

/** False if the run was handed over before its end. */
async function runAll(
  schedule: readonly Scheduled[],
  context: NodeContext,
  progress: Progress,
  threads: number,
): Promise<boolean> {
  if (schedule.length === 0) return true;
  const writers = schedule.filter(({ node }) => node.kind !== 'test' || node.storeFailures);
  await makeSchemas(
    context.database,
    writers.map(({ node }) => node.relation.schema),
  );

  if (!(await runHooks('start', context, progress))) return false;
  const failedHook = [...progress.entries.values()].find(
    (entry) => entry.node.includes('-on-run-start-') && hasFailed(entry),
  );
  const gated = failedHook
    ? schedule.map(({ node, after }) => ({ node, after: [failedHook.node, ...after] }))
    : schedule;
  return (await walk(gated, context, progress, threads)) && runHooks('end', context, progress);
}

async function runHooks(
  moment: 'start' | 'end',
  context: NodeContext,
  { entries, record, resumed }: Progress,
): Promise<boolean> {
  const ended = [...entries.values()].filter(({ kind }) => kind !== 'operation');
  for (const hook of runHooksOf(context.project.manifest, moment)) {
    const known = entries.get(hook.id);
    const entry = known ?? (await unlessBegun(hook.id, context, resumed, () => runRunHook(hook, context, ended)));
    if (!entry) return false;
    if (!known) record(entry);
    if (hasFailed(entry)) break;
  }
  return true;
}

function otherDatabases({ nodes }: Manifest, connected: string): string[] {
  const others = new Set(
    Object.values(nodes).flatMap(({ database }) => (database && database !== connected ? database : [])),
  );
  return [...others].map(
    (other) => `The project names the database ${other}, but one connection has one database: ${connected} is used.`,
  );
}
