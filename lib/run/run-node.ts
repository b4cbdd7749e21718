import type { NodeContext } from '../engine/context.js';
import { LEFT_ALONE } from '../engine/empty.js';
import { type Ending, execute, recordOutcome } from '../engine/execute.js';
import type { GateNode } from '../engine/gates/gates.js';
import { runGate } from '../engine/gates/run-gate.js';
import { otherDatabaseError } from '../engine/other-database.js';
import { dropHistoryOf } from '../ledger/disposable.js';
import { recordDbtModel } from '../models/record-dbt-model.js';
import { runModel } from '../models/run-model.js';
import { runSeed } from '../models/seeds/run-seed.js';
import { runTest } from '../models/tests/run-test.js';
import { runUnitTest } from '../models/tests/run-unit-test.js';
import type { ProjectNode } from '../project/manifest.js';
import { runApprovals } from '../reports/approvals/run-approvals.js';
import { runReport } from '../reports/record/run-report.js';
import { runSnapshot } from '../snapshots/run-snapshot.js';
import { trackInput } from '../snapshots/tracking/track-input.js';
import { inputToTrack } from '../snapshots/tracking/tracked-snapshot.js';
import { startTransfer } from '../transfers/start-transfer.js';
import type { TrackingNode } from './schedule-tracking.js';

/** The kinds whose history `--full-refresh` drops in a disposable target. */
const REBUILT = ['seed', 'model', 'snapshot', 'report'];
const NOT_RUN_WHEN_EMPTY = ['report', 'tracked', 'transfer'];

export async function runNode(
  node: Exclude<ProjectNode, { kind: 'source' }> | GateNode | TrackingNode,
  context: NodeContext,
): Promise<Ending> {
  if ('fault' in node && node.fault) return recordOutcome(node, context, { status: 'error', error: node.fault });
  const elsewhere = otherDatabaseError(
    context.project.manifest,
    node.kind === 'tracked' ? node.input : node,
    context.databaseName,
  );
  if (elsewhere) return execute(node, context, () => Promise.reject(elsewhere));
  if (context.fullRefresh && context.project.manifest.target.isDisposable && REBUILT.includes(node.kind)) {
    await dropHistoryOf(context.database, context.scope.id, node.id, node.relation);
  }
  if (context.empty && NOT_RUN_WHEN_EMPTY.includes(node.kind)) {
    return recordOutcome(node, context, { status: 'skipped', warnings: [LEFT_ALONE] });
  }
  switch (node.kind) {
    case 'seed':
      return runSeed(node, context);
    case 'model':
      return node.dbt ? recordDbtModel(node, node.dbt, context) : runModel(node, context);
    case 'snapshot':
      return runSnapshot(node, context);
    case 'tracked':
      return trackInput(inputToTrack(node.input), context);
    case 'test':
      return runTest(node, context);
    case 'unit_test':
      return runUnitTest(node, context);
    case 'report':
      return runReport(node, context);
    case 'transfer':
      return startTransfer(node, context);
    case 'contract':
      return runGate(node, context);
    case 'approvals':
      return runApprovals(node, context);
  }
}
