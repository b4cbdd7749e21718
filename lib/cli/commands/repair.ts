import { z } from 'zod';
import type { NodeContext } from '../../engine/context.js';
import type { Ending } from '../../engine/execute.js';
import { isTrackingNode } from '../../history/tracked.js';
import { listHistoryTables } from '../../ledger/batches.js';
import { findScopeIfLedger } from '../../ledger/scopes.js';
import { repairHistoryModel } from '../../models/repair-history-model.js';
import type { Manifest } from '../../project/manifest.js';
import { snapshotNamed } from '../../project/snapshot-named.js';
import { databaseOfTarget } from '../../run/disposable-stores.js';
import { scopeNameOf } from '../../run/open-session.js';
import { runTask } from '../../run/run-task.js';
import { repairSnapshot } from '../../snapshots/past/repair.js';
import { recordedSnapshot } from '../../snapshots/tracking/tracked-snapshot.js';
import { type CommandSpec, command } from '../command.js';
import { dryRunFlag } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { runOutput, showProgress } from '../run-output.js';

interface Repair {
  readonly name: string;
  readonly task: (context: NodeContext) => Promise<Ending>;
}

export const repairCommand: CommandSpec = command({
  usage: 'repair <snapshot>',
  summary: 'Mend a snapshot that dbt damaged, keeping the originals',
  details: `
    It removes exact copies and rows without a key, moves the start of an overlapping version forward, replaces an
    outdated dbt_valid_to_current, and gives repeated ids a new hash. The original rows are kept in annals.superseded.

    It also takes back changes that were made in replica mode, and for that accepts the name of a history model or a
    tracked input too.`,
  example: 'annals repair orders_snapshot --dry-run',
  flags: [dryRunFlag()],
  options: z.object({ dryRun: z.boolean().default(false) }),
  async run(invocation, [snapshot = ''], { dryRun }) {
    const tracked = await trackedRepair(invocation, snapshot);
    const project = await (tracked ? invocation.historyProject() : invocation.project());
    const { name, task } = tracked ?? repairOf(project.manifest, snapshot);
    const request = { command: 'repair', request: { snapshot: name }, at: await invocation.at(), dryRun };
    const controls = await showProgress(invocation, dryRun);
    const result = await runTask(project, await invocation.stores(), request, controls, task);
    return runOutput(invocation, result, dryRun);
  },
});

/** An incremental model that is history shares its name with its tracked copy, which then goes by its id. */
async function trackedRepair(invocation: Invocation, name: string): Promise<Repair | undefined> {
  const project = await invocation.historyProject();
  const database = await databaseOfTarget(project, await invocation.database());
  const scope = await findScopeIfLedger(database, scopeNameOf(project));
  const tables = scope ? await listHistoryTables(database, scope.id) : [];
  const [table, another] = tables.filter((one) => one.name === name || one.node === name);
  if (!table || another || !isTrackingNode(table.node)) return undefined;
  return { name: table.name, task: (context) => repairSnapshot(recordedSnapshot(table, context), context) };
}

function repairOf(manifest: Manifest, name: string): Repair {
  const model = Object.values(manifest.nodes).find((node) => node.kind === 'model' && node.name === name);
  if (model?.kind === 'model' && model.materialized === 'incremental') {
    return { name, task: (context) => repairHistoryModel(model, context) };
  }
  const node = snapshotNamed(manifest, name);
  return { name: node.name, task: (context) => repairSnapshot(node, context) };
}
