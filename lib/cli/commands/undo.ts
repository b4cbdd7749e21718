import { Option } from 'commander';
import { z } from 'zod';
import type { NodeContext } from '../../engine/context.js';
import { UsageError } from '../../errors.js';
import { isTrackingNode } from '../../history/tracked.js';
import { listHistoryTables } from '../../ledger/batches.js';
import type { SnapshotNode } from '../../project/manifest.js';
import { snapshotNamed } from '../../project/snapshot-named.js';
import { runTask } from '../../run/run-task.js';
import { snapshotsToUndo, undoSnapshot } from '../../snapshots/past/undo.js';
import { recordedSnapshot } from '../../snapshots/tracking/tracked-snapshot.js';
import { type CommandSpec, command } from '../command.js';
import { dryRunFlag } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { runNamed } from '../run-named.js';
import { formatNode, runOutput, showProgress } from '../run-output.js';

const BATCH_NUMBER = "must be a batch's number, such as 3";

export const undoCommand: CommandSpec = command({
  usage: 'undo [snapshot]',
  summary: "Take a snapshot's batch or a whole run back, as a new batch",
  details: `
    With only SNAPSHOT, it takes back the last batch that is not undone yet. With only --run, it takes the run back in
    all its snapshots and tracked inputs, or in none if one refuses. --run takes a run's key or the start of its id,
    and --batch a number of annals.batches. SNAPSHOT may also name a tracked input.

    With only SNAPSHOT, the later runs that saw the same rows go too. --run and --batch leave all other runs, so a
    wrong value that the next run also saw stays, dated from that run. Columns that a batch added stay.

    The rows that it takes out are kept, and --known-at still shows them. Reports keep their versions. An incremental
    model that read the rows fails until it runs with --full-refresh.

    Where it would have to guess what a later run saw, it changes nothing and exits with 1. An undo, a repair, an
    erasure and the first adoption of dbt's table cannot be taken back.`,
  example: 'annals undo orders_snapshot --batch 12 --dry-run',
  flags: [
    new Option('--batch <number>', 'this batch, and not the last; the later ones stay').conflicts('run'),
    new Option('--run <id>', 'what this run recorded, in the named snapshot or in all snapshots and tracked inputs'),
    dryRunFlag(),
  ],
  options: z.object({
    batch: z
      .string()
      .regex(/^[1-9]\d{0,8}$/, BATCH_NUMBER)
      .transform(Number)
      .optional(),
    run: z.string().min(1, "must be a run's id or key").optional(),
    dryRun: z.boolean().default(false),
  }),
  async run(invocation, [name], { batch, run, dryRun }) {
    const project = await invocation.project();
    const named = name === undefined ? undefined : await snapshotOrTracked(invocation, name);
    const runId = run === undefined ? undefined : (await runNamed(await invocation.session(), run)).id;
    const nodes = named ? [named] : await snapshotsOfRun(invocation, runId);
    const asked = { ...(named && { snapshot: named.name }), ...(batch && { batch }), ...(runId && { run: runId }) };
    const request = { command: 'undo', request: asked, at: await invocation.at(), dryRun };
    const tasks = nodes.map((node) => (context: NodeContext) => undoSnapshot(node, context, { batch, runId }));
    const stores = await invocation.stores();

    // The snapshots of a run show one moment, so none is changed if one would refuse.
    if (tasks.length > 1 && !dryRun) {
      const cancel = await invocation.cancellation();
      const trial = await runTask(project, stores, { ...request, dryRun: true }, { cancel }, ...tasks);
      if (trial.status !== 'success') {
        const refused = trial.nodes.filter(({ error }) => error);
        for (const node of refused) invocation.say(formatNode(node, invocation.paint));
        const text = `\nNo snapshot was changed. To take the run back in one alone: annals undo SNAPSHOT --run ${run}`;
        return { json: { ...trial, nodes: refused }, text, failed: true };
      }
    }
    const result = await runTask(project, stores, request, await showProgress(invocation, dryRun), ...tasks);
    return runOutput(invocation, result, dryRun);
  },
});

/** A snapshot of the project comes before a tracked input of its name. */
async function snapshotOrTracked(invocation: Invocation, name: string): Promise<SnapshotNode> {
  const { manifest } = await invocation.project();
  if (Object.values(manifest.nodes).some((node) => node.kind === 'snapshot' && node.name === name)) {
    return snapshotNamed(manifest, name);
  }
  const session = await invocation.session();
  const tables = await listHistoryTables(session.database, session.scope.id);
  const tracked = tables.find((table) => isTrackingNode(table.node) && table.name === name);
  return tracked ? recordedSnapshot(tracked, session) : snapshotNamed(manifest, name);
}

async function snapshotsOfRun(invocation: Invocation, runId: string | undefined): Promise<SnapshotNode[]> {
  if (runId === undefined) throw new UsageError('bad_usage', 'Name a snapshot, or a run with --run.');
  const session = await invocation.session();
  const tables = await snapshotsToUndo(session, runId);
  if (tables.length === 0) {
    throw new UsageError('nothing_to_undo', `Run ${runId.slice(0, 8)} read no snapshot, or was taken back already.`);
  }
  return tables.map((table) => {
    if (isTrackingNode(table.node)) return recordedSnapshot(table, session);
    const node = session.project.manifest.nodes[table.node];
    if (node?.kind === 'snapshot') return node;
    throw new UsageError(
      'unknown_snapshot',
      `The run read ${table.node}, which the project no longer has. Put it back, or name each other snapshot in turn.`,
    );
  });
}
