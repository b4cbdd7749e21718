import { Option } from 'commander';
import { z } from 'zod';
import type { NodeContext } from '../../engine/context.js';
import type { Ending } from '../../engine/execute.js';
import { repairHistoryModel } from '../../models/repair-history-model.js';
import type { Manifest } from '../../project/manifest.js';
import { snapshotNamed } from '../../project/snapshot-named.js';
import { runTask } from '../../run/run-task.js';
import { repairSnapshot } from '../../snapshots/past/repair.js';
import { type CommandSpec, command } from '../command.js';
import { runOutput, showProgress } from '../run-output.js';

interface Repair {
  readonly name: string;
  readonly task: (context: NodeContext) => Promise<Ending>;
}

export const repairCommand: CommandSpec = command({
  usage: 'repair <snapshot>',
  summary: 'Mend a snapshot that dbt damaged, keeping the originals',
  example: 'annals repair orders_snapshot --dry-run',
  flags: [new Option('--dry-run', 'print the SQL and the counts, and write nothing')],
  options: z.object({ dryRun: z.boolean().default(false) }),
  async run(invocation, [snapshot = ''], { dryRun }) {
    const project = await invocation.project();
    const { name, task } = repairOf(project.manifest, snapshot);
    const request = { command: 'repair', request: { snapshot: name }, at: await invocation.at(), dryRun };
    const controls = await showProgress(invocation, dryRun);
    const result = await runTask(project, await invocation.stores(), request, controls, task);
    return runOutput(invocation, result, dryRun);
  },
});

function repairOf(manifest: Manifest, name: string): Repair {
  const model = Object.values(manifest.nodes).find((node) => node.kind === 'model' && node.name === name);
  if (model?.kind === 'model' && model.materialized === 'incremental') {
    return { name, task: (context) => repairHistoryModel(model, context) };
  }
  const node = snapshotNamed(manifest, name);
  return { name: node.name, task: (context) => repairSnapshot(node, context) };
}
