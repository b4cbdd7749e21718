import type { ProjectNode } from '../project/manifest.js';
import type { NodeContext } from './context.js';
import type { GateNode } from './contract/gates.js';
import { runGate } from './contract/run-gate.js';
import type { Ending } from './execute.js';
import { runModel } from './model/run-model.js';
import { runApprovals } from './report/run-approvals.js';
import { runReport } from './report/run-report.js';
import { runSeed } from './seed/run-seed.js';
import { runSnapshot } from './snapshot/run-snapshot.js';
import { runTest } from './test/run-test.js';
import { startTransfer } from './transfer/start-transfer.js';

export function runNode(
  node: Exclude<ProjectNode, { kind: 'source' }> | GateNode,
  context: NodeContext,
): Promise<Ending> {
  switch (node.kind) {
    case 'seed':
      return runSeed(node, context);
    case 'model':
      return runModel(node, context);
    case 'snapshot':
      return runSnapshot(node, context);
    case 'test':
      return runTest(node, context);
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
