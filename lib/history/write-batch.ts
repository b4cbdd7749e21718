import type { Batch, Operation } from '../ledger/batches.js';
import { beginWriting, endWriting } from '../ledger/guard.js';
import { named, recordBatch, type Step } from '../ledger/steps.js';
import type { HistoryTable } from './history-table.js';
import { type Collations, operationSteps } from './operations.js';
import { noteLabels } from './renamed-labels.js';

export interface BatchPlan {
  readonly kind: Batch['kind'];
  /** What others did to the table since its last batch. It is recorded, and not done again. */
  readonly found?: readonly Operation[];
  /** What is done to the table before its rows are written. */
  readonly operations?: readonly Operation[];
  /** Of the columns that these add or retype. */
  readonly collations?: Collations;
  /** The statements that open, close and supersede rows, each with its `batchCounts`. */
  readonly rows: readonly Step[];
}

/**
 * The one way to write to history: bring the table to its shape, write the rows, and record the batch. A batch with
 * no rows and no operations is not recorded. Only these steps get past the table's guard. A report's rows are only
 * ever inserted, and have a simpler one.
 */
export function writeBatch(
  table: HistoryTable,
  { kind, found = [], operations = [], collations, rows }: BatchPlan,
): Step[] {
  const { identity, shape } = table;
  const record = recordBatch({ table: identity, kind, shape, operations: [...found, ...operations] });
  const isGuarded = identity.kind !== 'report';
  return [
    ...(isGuarded ? beginWriting(identity) : []),
    ...named('change the columns', operationSteps(table, operations, collations)),
    ...rows,
    ...named(kind === 'adopted' ? 'record what others wrote as a batch' : 'record the batch', record),
    ...(isGuarded ? endWriting(identity) : []),
    ...noteLabels(table),
  ];
}
