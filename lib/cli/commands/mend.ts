import { Option } from 'commander';
import { z } from 'zod';
import type { NodeContext } from '../../engine/context.js';
import type { Ending } from '../../engine/execute.js';
import { repairHistoryModel } from '../../models/repair-history-model.js';
import type { Manifest } from '../../project/manifest.js';
import { snapshotNamed } from '../../project/snapshot-named.js';
import { runTask } from '../../run/run-task.js';
import { repairSnapshot } from '../../snapshots/past/repair.js';
import { undoSnapshot } from '../../snapshots/past/undo.js';
import { type CommandSpec, command } from '../command.js';
import { runOutput, showProgress } from '../run-output.js';

interface Mending {
  readonly name: string;
  readonly mend: (context: NodeContext) => Promise<Ending>;
}

function undoing(manifest: Manifest, name: string): Mending {
  const node = snapshotNamed(manifest, name);
  return { name: node.name, mend: (context) => undoSnapshot(node, context) };
}

function repairing(manifest: Manifest, name: string): Mending {
  const model = Object.values(manifest.nodes).find((node) => node.kind === 'model' && node.name === name);
  if (model?.kind === 'model' && model.materialized === 'incremental') {
    return { name, mend: (context) => repairHistoryModel(model, context) };
  }
  const node = snapshotNamed(manifest, name);
  return { name: node.name, mend: (context) => repairSnapshot(node, context) };
}

function mendCommand(name: string, summary: string, find: (manifest: Manifest, name: string) => Mending): CommandSpec {
  return command({
    usage: `${name} <snapshot>`,
    summary,
    example: `annals ${name} orders_snapshot --dry-run`,
    flags: [new Option('--dry-run', 'print the SQL and the counts, and write nothing')],
    options: z.object({ dryRun: z.boolean().default(false) }),
    async run(invocation, [snapshot = ''], { dryRun }) {
      const project = await invocation.project();
      const node = find(project.manifest, snapshot);
      const request = { command: name, request: { snapshot: node.name }, at: await invocation.at(), dryRun };
      const controls = await showProgress(invocation, dryRun);
      const result = await runTask(project, await invocation.stores(), request, controls, node.mend);
      return runOutput(invocation, result, dryRun);
    },
  });
}

export const undoCommand: CommandSpec = mendCommand(
  'undo',
  "Take a snapshot's last batch back, as a new batch",
  undoing,
);
export const repairCommand: CommandSpec = mendCommand(
  'repair',
  'Mend a snapshot that dbt damaged, keeping the originals',
  repairing,
);
