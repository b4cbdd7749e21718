import type { NodeContext } from '../engine/context.js';
import { LEFT_ALONE } from '../engine/empty.js';
import { type Ending, execute, recordOutcome } from '../engine/execute.js';
import { runGate } from '../engine/gates/run-gate.js';
import { otherDatabaseError } from '../engine/other-database.js';
import type { AnnalsError } from '../errors.js';
import { dropHistoryOf } from '../ledger/disposable.js';
import { recordDbtModel } from '../models/record-dbt-model.js';
import { runModel } from '../models/run-model.js';
import { runSeed } from '../models/seeds/run-seed.js';
import { checkFreshness } from '../models/tests/check-freshness.js';
import { runTest } from '../models/tests/run-test.js';
import { runUnitTest } from '../models/tests/run-unit-test.js';
import { runApprovals } from '../reports/approvals/run-approvals.js';
import { leaveReport } from '../reports/record/empty-views.js';
import { runReport } from '../reports/record/run-report.js';
import type { DraftedSnapshot, Moment } from '../snapshots/cut/moment.js';
import { draftSnapshot, runSnapshot } from '../snapshots/run-snapshot.js';
import { trackInput } from '../snapshots/tracking/track-input.js';
import { inputToTrack, trackedSnapshot } from '../snapshots/tracking/tracked-snapshot.js';
import { startTransfer } from '../transfers/start-transfer.js';
import type { Scheduled } from './order.js';

/** The kinds whose history `--full-refresh` drops in a disposable target. */
const REBUILT = ['seed', 'model', 'snapshot', 'report'];
const NOT_RUN_WHEN_EMPTY = ['tracked', 'transfer'];

export async function runNode(node: Scheduled['node'], context: NodeContext, moment?: Moment): Promise<Ending> {
  if ('fault' in node && node.fault) return recordOutcome(node, context, { status: 'error', error: node.fault });
  const elsewhere = databaseErrorOf(node, context);
  if (elsewhere) return execute(node, context, () => Promise.reject(elsewhere));
  await dropIfRebuilt(node, context);
  if (context.empty && NOT_RUN_WHEN_EMPTY.includes(node.kind)) {
    return recordOutcome(node, context, { status: 'skipped', warnings: [LEFT_ALONE] });
  }
  switch (node.kind) {
    case 'source':
      return checkFreshness(node, context);
    case 'seed':
      return runSeed(node, context);
    case 'model':
      return node.dbt ? recordDbtModel(node, node.dbt, context) : runModel(node, context);
    case 'snapshot':
      return runSnapshot(node, context, moment);
    case 'tracked':
      return trackInput(inputToTrack(node.input, context.project.manifest), context, moment);
    case 'test':
      return runTest(node, context);
    case 'unit_test':
      return runUnitTest(node, context);
    case 'report':
      return context.empty ? leaveReport(node, context) : runReport(node, context);
    case 'transfer':
      return startTransfer(node, context);
    case 'contract':
      return runGate(node, context);
    case 'approvals':
      return runApprovals(node, context);
    case 'report_view':
      throw new RangeError(`No run does ${node.id}: its report makes it.`);
  }
}

/** Does what `runNode` does before it plans a snapshot or a tracked input. Nothing for one that it would not plan. */
export async function draftForCut(node: Scheduled['node'], context: NodeContext): Promise<DraftedSnapshot | undefined> {
  if (('fault' in node && node.fault) || databaseErrorOf(node, context)) return undefined;
  await dropIfRebuilt(node, context);
  if (node.kind === 'tracked') {
    return draftSnapshot(await trackedSnapshot(inputToTrack(node.input, context.project.manifest), context), context);
  }
  return node.kind === 'snapshot' ? draftSnapshot(node, context) : undefined;
}

function databaseErrorOf(node: Scheduled['node'], { project, databaseName }: NodeContext): AnnalsError | undefined {
  return otherDatabaseError(project.manifest, node.kind === 'tracked' ? node.input : node, databaseName);
}

async function dropIfRebuilt(node: Scheduled['node'], context: NodeContext): Promise<void> {
  if (context.fullRefresh && context.project.manifest.target.isDisposable && REBUILT.includes(node.kind)) {
    await dropHistoryOf(context.database, context.scope.id, node.id, node.relation);
  }
}
