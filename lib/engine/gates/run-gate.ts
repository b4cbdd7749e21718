import { sql } from '../../database/sql.js';
import { named, verdict } from '../../ledger/steps.js';
import type { NodeContext } from '../context.js';
import { type Ending, execute, inputsOf } from '../execute.js';
import { ContractChecks, REPORTS } from './contract-checks.js';
import type { GateNode } from './gates.js';

/** Ends like a test: `pass`, `warn` or `fail`. */
export function runGate(node: GateNode, context: NodeContext): Promise<Ending> {
  const checks = new ContractChecks(node, context);
  const hasWarning = sql`jsonb_path_exists(${REPORTS}, '$[*].rules[*] ? (@.outcome == "warn")')`;
  return execute(node, context, async () => ({
    inputs: inputsOf(context.project.manifest, [node.gated.id]),
    onAgain: checks.useFoundColumns,
    steps: [
      ...(await checks.check(node.gated, 'fail')),
      ...named(
        'pass, or warn',
        verdict('contract_warning', sql`select case when ${hasWarning} then 'warn' else 'pass' end, null`),
      ),
    ],
  }));
}
