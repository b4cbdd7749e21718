import { type Sql, sql } from '../../database/sql.js';
import { named, refuseIf, type Step } from '../../ledger/steps.js';
import type { SnapshotOptions } from '../../project/manifest.js';
import { CHANGES } from '../changes-table.js';
import type { SnapshotRun } from '../snapshot-run.js';

const DEFAULT_LIMIT = { count: 100, percent: 50 };

/** A failed load looks just like a deletion of everything. */
export function guardDeletions({ node, table, allowMassDelete }: SnapshotRun): Step[] {
  if (node.snapshot.hardDeletes === 'ignore' || allowMassDelete) return [];
  const { count, isOverShare } = limitOf(node.snapshot);
  const message = sql`
    with counted as materialized (
      select count(*) as gone, (select count(*) from ${table.name} where ${table.isCurrentAndNotDeleted}) as live
      from ${CHANGES}
      where annals_change = 'gone'
      having count(*) > ${count}
    )
    select format(
      '%s would record %s of its %s keys as deleted, more than max_deleted allows. '
      'If the source is complete, run once with --allow-mass-delete, or raise meta.annals.max_deleted.',
      ${node.name}, gone, live
    )
    from counted
    where ${isOverShare}`;
  return named('check that not too many keys are gone', refuseIf('mass_delete', message));
}

/** A run is refused when it is over both the count and the share. */
function limitOf({ maxDeleted }: SnapshotOptions): { count: number; isOverShare: Sql } {
  if (maxDeleted && 'count' in maxDeleted) return { count: maxDeleted.count, isOverShare: sql`true` };
  const { count, percent } = maxDeleted ? { count: 0, percent: maxDeleted.percent } : DEFAULT_LIMIT;
  return { count, isOverShare: sql`gone * 100 > live * ${String(percent)}::numeric` };
}
