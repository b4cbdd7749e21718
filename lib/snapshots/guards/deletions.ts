import { type Sql, sql } from '../../database/sql.js';
import { deletionLimit } from '../../engine/mass-deletion.js';
import { named, refuseIf, type Step } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import type { SnapshotRun } from '../snapshot-run.js';

/** `liveRows` is a from clause of the rows that the source is held against, by default the current ones. */
export function guardDeletions({ node, table, allowMassDelete }: SnapshotRun, liveRows?: Sql): Step[] {
  if (node.snapshot.hardDeletes === 'ignore' || allowMassDelete) return [];
  const limit = deletionLimit(node.snapshot.maxDeleted);
  const live = liveRows ?? sql`${table.name} where ${table.isCurrentAndNotDeleted}`;
  const isEmpty = sql`gone = live and not exists (select from ${CHANGES} where annals_change <> 'gone')`;
  const message = sql`
    with counted as materialized (
      select gone, (select count(*) from (select from ${live} limit ${limit.enoughLive(sql`annals_gone.gone`)}) as enough) as live
      from (select count(*) as gone from ${CHANGES} where annals_change = 'gone') as annals_gone
      where gone > ${limit.alwaysAllowed}
    )
    select format(
      '%s would record %s of its %s keys as deleted, more than max_deleted allows. '
      'If the source is complete, run once with --allow-mass-delete, or raise meta.annals.max_deleted.',
      ${node.name}, gone, live
    )
    from counted
    where ${limit.isExceeded({ gone: sql`gone`, live: sql`live`, isEmpty })}`;
  return named('check that not too many keys are gone', refuseIf('mass_delete', message));
}
