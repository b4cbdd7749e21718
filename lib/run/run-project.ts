import type { NodeContext } from '../engine/context.js';
import type { Stores } from '../history/session.js';
import { makeSchemas } from '../ledger/apply.js';
import { type Entry, hasFailed } from '../ledger/entries.js';
import { FRESHNESS_COMMAND } from '../project/freshness.js';
import type { Manifest, Project } from '../project/manifest.js';
import { unselectedFaults } from '../project/node-fault.js';
import { selectNodes } from '../project/selection/selection.js';
import { checkProjectWarnings, raiseSelectionWarnings, raiseWarnings } from '../project/warnings.js';
import { mirrorApprovals } from '../reports/approvals/mirror.js';
import { removeUnwantedTriggers } from '../snapshots/capture/trigger.js';
import { withModelsAside } from './build-aside.js';
import { type Progress, type RunKind, runLifecycle } from './lifecycle.js';
import { openLineage } from './lineage/lineage.js';
import { type Scheduled, scheduleNodes } from './order.js';
import { type RunControls, type RunRequest, recordOf } from './request.js';
import type { RunResult } from './result.js';
import { runHooksOf, runRunHook } from './run-hooks.js';
import { scheduleTransfers } from './schedule-transfers.js';
import { startOrAwait } from './start-or-await.js';
import { type WalkOptions, type WalkProgress, walk } from './walk.js';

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
  return (await runLifecycle(project, stores, projectRun(project, request, controls.lineage), controls)).result;
}

/** The kind of run that builds nodes. Only it mirrors approvals, which its views read, and sends lineage. */
export function projectRun(project: Project, request: RunRequest, settings: RunControls['lineage']): RunKind {
  const { select = [], exclude = [], fullRefresh, allowMassDelete, dryRun, empty, eventTime, retry } = request;
  // Contracts are about rows, and such a run has none.
  const manifest = empty ? { ...project.manifest, contracts: undefined } : project.manifest;
  checkProjectWarnings(manifest);
  const selection = retry
    ? { ids: new Set(retry.nodes), warnings: [] }
    : selectNodes(manifest, { ...request, select, exclude });
  const scheduleOf = (of: Manifest): readonly Scheduled[] =>
    scheduleTransfers(of, request) ?? scheduleNodes(of, selection.ids, request.command);
  const schedule = scheduleOf(manifest);
  const warnings = [
    ...raiseSelectionWarnings(manifest, selection.warnings),
    ...unselectedFaults(manifest, selection.ids),
  ];
  if (skipsRunHooks(manifest, request.command) && manifest.onRunStart.length + manifest.onRunEnd.length > 0) {
    const message = 'source freshness leaves out the run hooks. Remove the flag source_freshness_run_project_hooks.';
    raiseWarnings(manifest, [{ name: 'SourceFreshnessProjectHooksNotRun', message }]);
  }
  if (schedule.length === 0) {
    raiseWarnings(manifest, [
      { name: 'NothingToDo', message: `The selection holds nothing for ${request.command} to do.` },
    ]);
  }
  /** Of a dry run that gave way. A model that had failed keeps its name, since its real relation may be why. */
  let earlier: Progress['entries'] | undefined;
  return {
    asked: recordOf(request),
    flags: {
      fullRefresh,
      allowMassDelete,
      dryRun,
      empty,
      eventTime,
      retry,
      selected: schedule.map(({ node }) => node.id),
    },
    warnings,
    async work(given, progress) {
      const movable = schedule.map(({ node }) => node.id).filter((id) => !hasOwnFault(earlier?.get(id)));
      const built = dryRun && earlier ? withModelsAside(manifest, new Set(movable)) : manifest;
      const changed = { ...given.project.manifest, nodes: built.nodes, contracts: built.contracts };
      const context =
        built === project.manifest ? given : { ...given, project: { ...given.project, manifest: changed } };
      earlier ??= progress.entries;
      progress.warn(await mirrorApprovals(context));
      const inParallel = context.database.driver !== 'pglite' && !dryRun;
      const threads = inParallel ? (request.threads ?? manifest.target.threads) : 1;
      const lineage = settings && !dryRun && !empty ? openLineage(context, settings) : undefined;
      const begin: WalkProgress['begin'] = (node) => lineage?.begun(node.id);
      const record = (entry: Entry): void => {
        lineage?.ended(entry);
        progress.record(entry);
      };
      try {
        const hasEnded = await runAll(
          built === manifest ? schedule : scheduleOf(built),
          context,
          { ...progress, begin, record },
          { threads, failFast: request.failFast ?? manifest.flags?.fail_fast ?? false },
        );
        const takesSnapshots = request.command === 'build' || request.command === 'snapshot';
        if (hasEnded && takesSnapshots) progress.warn(await removeUnwantedTriggers(context, progress.entries));
        return hasEnded;
      } finally {
        progress.warn((await lineage?.close()) ?? []);
      }
    },
  };
}

function hasOwnFault(entry: Entry | undefined): boolean {
  return entry?.status === 'error' && entry.error?.code !== 'lock_timeout';
}

const WRITE_NO_TABLE = ['source', 'tracked', 'unit_test'];

/** False if the run was handed over before its end. */
async function runAll(
  schedule: readonly Scheduled[],
  context: NodeContext,
  progress: WalkProgress,
  options: WalkOptions,
): Promise<boolean> {
  if (schedule.length === 0) return true;
  const writers = schedule.filter(({ node }) =>
    node.kind === 'test' ? node.storeFailures : !WRITE_NO_TABLE.includes(node.kind),
  );
  await makeSchemas(
    context.database,
    writers.map(({ node }) => node.relation.schema),
  );

  if (!(await runHooks('start', context, progress))) return false;
  const failedHook = [...progress.entries.values()].find(
    (entry) => entry.node.includes('-on-run-start-') && hasFailed(entry),
  );
  const gated =
    failedHook && context.project.manifest.flags?.skip_nodes_if_on_run_start_fails !== false
      ? schedule.map(({ node, after }) => ({ node, after: [failedHook.node, ...after] }))
      : schedule;
  return (await walk(gated, context, progress, options)) && runHooks('end', context, progress);
}

function skipsRunHooks({ flags }: Manifest, command: string): boolean {
  return command === FRESHNESS_COMMAND && flags?.source_freshness_run_project_hooks === false;
}

async function runHooks(
  moment: 'start' | 'end',
  context: NodeContext,
  { entries, record, resumed }: Progress,
): Promise<boolean> {
  const { run, project } = context;
  if (skipsRunHooks(project.manifest, run.command)) return true;
  const ended = [...entries.values()].filter(({ kind }) => kind !== 'operation');
  for (const hook of runHooksOf(project.manifest, moment)) {
    const known = entries.get(hook.id);
    const entry = known ?? (await startOrAwait(hook.id, context, resumed, () => runRunHook(hook, context, ended)));
    if (!entry) return false;
    if (!known) record(entry);
    if (hasFailed(entry)) break;
  }
  return true;
}
