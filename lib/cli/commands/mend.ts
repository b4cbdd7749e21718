import { Option } from 'commander';
import { z } from 'zod';
import { snapshotNamed } from '../../project/snapshot-named.js';
import { runTask } from '../../run/run-task.js';
import { repairSnapshot } from '../../snapshots/past/repair.js';
import { undoSnapshot } from '../../snapshots/past/undo.js';
import { type CommandSpec, command } from '../command.js';
import { runOutput, showProgress } from '../run-output.js';

function mendCommand(name: string, summary: string, mend: typeof undoSnapshot): CommandSpec {
  return command({
    usage: `${name} <snapshot>`,
    summary,
    example: `annals ${name} orders_snapshot --dry-run`,
    flags: [new Option('--dry-run', 'print the SQL and the counts, and write nothing')],
    options: z.object({ dryRun: z.boolean().default(false) }),
    async run(invocation, [snapshot = ''], { dryRun }) {
      const project = await invocation.project();
      const node = snapshotNamed(project.manifest, snapshot);
      const request = { command: name, request: { snapshot: node.name }, at: await invocation.at(), dryRun };
      const controls = await showProgress(invocation, dryRun);
      const result = await runTask(project, await invocation.stores(), request, controls, (context) =>
        mend(node, context),
      );
      return runOutput(invocation, result, dryRun);
    },
  });
}

export const undoCommand: CommandSpec = mendCommand(
  'undo',
  "Take a snapshot's last batch back, as a new batch",
  undoSnapshot,
);
export const repairCommand: CommandSpec = mendCommand(
  'repair',
  'Mend a snapshot that dbt damaged, keeping the originals',
  repairSnapshot,
);
