import { raw, type Sql, sql } from '../../database/sql.js';
import { deletionLimit } from '../../engine/mass-deletion.js';
import { counted } from '../../files/text/counted.js';
import { named, refuseIf, run, type Step } from '../../ledger/steps.js';
import type { ActiveTransfer, Stage } from '../active-transfer.js';

const CHECK = 'check that not too many rows are deleted';

/**
 * Refuses to delete more of the target than `max_deleted` allows. `counts` is a query of `gone` and `live`. By default an
 * empty source deletes nothing, however small the target is.
 */
export function guardDeletions(transfer: ActiveTransfer, { rowCount }: Stage, counts: Sql): Step[] {
  if (!isGuarded(transfer)) return [];
  const { name, from, to, maxDeleted } = transfer.node;
  const [gone, live] = [raw('gone'), raw('live')];
  const isExceeded =
    rowCount === 0 && !maxDeleted
      ? sql`${live} > 0`
      : deletionLimit(maxDeleted).isExceeded({ gone, live, isEmpty: sql`false` });
  const message = sql`
    with counted as materialized (${counts})
    select format(
      '%s has %s, so the transfer %s would delete %s of the %s in %s, more than max_deleted allows. '
      'If the source is complete, run once with --allow-mass-delete, or raise max_deleted.',
      ${from.label}::text, ${counted(rowCount, 'row')}::text, ${name}::text, ${rowCount === 0 ? live : gone}, live, ${to.label}::text
    )
    from counted
    where ${isExceeded}`;
  return named(CHECK, refuseIf('mass_delete', message));
}

/** For rows without a key, where a changed row is deleted and inserted: only what the table shrinks by is gone. */
export function guardShrinking(transfer: ActiveTransfer, stage: Stage, table: Sql): Step[] {
  return guardDeletions(
    transfer,
    stage,
    sql`select count(*) - ${stage.rowCount} as gone, count(*) as live from ${table}`,
  );
}

/** Counts the table around the deletions, which may be the user's own SQL. A refusal rolls them back. */
export function withDeletionsCounted(
  transfer: ActiveTransfer,
  stage: Stage,
  table: Sql,
  deletions: readonly Step[],
): Step[] {
  if (!isGuarded(transfer)) return [...deletions];
  const live = sql`current_setting('annals.live_rows')::bigint`;
  return [
    ...named(CHECK, run(sql`select set_config('annals.live_rows', count(*)::text, true) from ${table}`)),
    ...deletions,
    ...guardDeletions(transfer, stage, sql`select ${live} - count(*) as gone, ${live} as live from ${table}`),
  ];
}

function isGuarded({ node, context }: ActiveTransfer): boolean {
  return node.deleteStale && !context.allowMassDelete;
}
