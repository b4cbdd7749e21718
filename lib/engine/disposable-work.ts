import type { Relation } from '../database/sql.js';
import type { Failure } from '../ledger/describe.js';
import { markDisposable, refuseForeignHistory, refuseSharedSchema } from '../ledger/disposable.js';
import type { Step } from '../ledger/steps.js';
import type { NodeContext } from './context.js';

interface PlannedWork {
  readonly steps: readonly Step[];
  readonly writesHistory?: boolean | undefined;
  readonly explain?: (failure: Failure) => Promise<string>;
}

/** In a disposable target, work leaves others' history alone and marks its own. Elsewhere it stays as it is. */
export function forDisposableTarget<Work extends PlannedWork>(
  { database: { ledgerSchema }, scope }: NodeContext,
  relation: Relation,
  work: Work,
): Work {
  if (ledgerSchema === undefined || work.steps.length === 0) return work;
  // A report's rows are not in the relation that its task names.
  const recorded = work.steps.flatMap((step) => (step.do === 'batch' ? step.table.relation : []));
  const table = recorded[0] ?? relation;
  const writesHistory = work.writesHistory === true;
  const mayBeShared = writesHistory && !table.schema.startsWith(scope.targetSchema);
  const before = [
    ...refuseForeignHistory(ledgerSchema, table, writesHistory),
    ...(mayBeShared ? refuseSharedSchema(table) : []),
  ];
  const { explain } = work;
  return {
    ...work,
    steps: [...before, ...work.steps, ...markDisposable(ledgerSchema, table)],
    explain: explain && ((failure) => explain({ ...failure, statement: failure.statement - before.length })),
  };
}
