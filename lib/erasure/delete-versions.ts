import { erasureSteps } from '../archive/replace/erasure-steps.js';
import type { NodeContext } from '../engine/context.js';
import { type Ending, execute } from '../engine/execute.js';
import { HistoryTable } from '../history/history-table.js';
import { writeBatch } from '../history/write-batch.js';
import type { TableRecord } from '../ledger/batches.js';
import { clearStrayRows } from '../ledger/erased-contents.js';
import { insertErasure } from '../ledger/erasures.js';
import { named } from '../ledger/steps.js';
import { dropAbandonedUploads } from '../ledger/uploads.js';
import { eraseCapturedRows } from '../snapshots/capture/erase-log.js';
import type { VersionsToErase } from './find-versions.js';
import { refuseOvertaken } from './tokens/plan-steps.js';

/** Removes the versions from the database, as a batch that says who did it and why. */
export function deleteVersions(
  record: TableRecord,
  versions: VersionsToErase,
  { by, reason }: { readonly by: string; readonly reason: string },
  context: NodeContext,
): Promise<Ending> {
  const { columns, key, marker, config } = record.last;
  const table = new HistoryTable(record, { columns, key, marker, config });
  const task = { id: `erase.${record.node}`, name: record.name, kind: 'erase', relation: record.relation };
  const steps = [
    ...named('check that no batch was written meanwhile', refuseOvertaken(record)),
    ...clearStrayRows(context.scope.id),
    ...writeBatch(table, {
      kind: 'erase',
      operations: [{ op: 'erase', keys: versions.keys, by, reason }],
      rows: [
        ...erasureSteps(context.scope.id, table, versions),
        ...named('record the hashes of the keys', insertErasure(record, versions)),
        ...named('drop the uploads of failed backfills', dropAbandonedUploads()),
      ],
    }),
  ];
  return execute(task, context, async () => ({
    writesHistory: true,
    steps: [...steps, ...(await eraseCapturedRows(record, context))],
  }));
}
