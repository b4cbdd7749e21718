import { qualified, sql } from '../../database/sql.js';
import { named, refuseIf, run, type Step } from '../../ledger/steps.js';
import type { SnapshotNode } from '../../project/manifest.js';

/** Refuses hooks that remove rows of the snapshot. PostgreSQL counts a transaction's deletions, so nothing is scanned. */
export function guardHooks({ name, relation }: SnapshotNode, hooks: readonly Step[]): Step[] {
  const table = qualified(relation);
  const removals = sql`pg_stat_get_xact_tuples_deleted(${table.text}::regclass) + (not exists (select from ${table}))::integer`;
  const message =
    `A hook of ${name} deletes rows of its history, so nothing was changed. ` +
    `Remove the hook, and filter in a model instead. To forget a key on the record, run: annals erase ${name} KEY`;
  return [
    ...named(
      'count the rows removed so far',
      run(sql`select set_config('annals.removals', (${removals})::text, true)`),
    ),
    ...hooks,
    ...named(
      'check that the hooks removed no row',
      refuseIf(
        'history_protected',
        sql`select ${message} where ${removals} > current_setting('annals.removals')::bigint`,
      ),
    ),
  ];
}
