import { allOf, join, raw, type Sql, sql } from '../../database/sql.js';
import { LOG_READ } from '../../ledger/captures.js';
import { named, run, type Step, when } from '../../ledger/steps.js';
import { changeValues } from '../compare/classify.js';
import { ignoresValues } from '../compare/fresh-rows.js';
import { currentRows } from '../compare/joins.js';
import { keyColumns, sameKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { dropErasedKeys } from '../source/erased-keys.js';
import { LOGGED } from './read-log.js';
import { addSourceRows, statesOfKeys } from './states.js';

/**
 * The captured states, each held against its key's current row as a row of the staged changes is. It also has the
 * columns of `statesOfKeys`, and where times are compared, `annals_time` and the current row's `annals_stored_time`.
 */
export const STATES: Sql = raw('pg_temp.annals_states');

/** Where the log is enough, each key's last state is also its staged change, and so passes the same guards. */
export function compareStates(snapshot: SnapshotRun): Step[] {
  const { capture, claim, rules, indexes } = snapshot;
  if (!capture || !claim.exists) return [];
  const isSameKey = sameKey(keyColumns(rules.key, 'current_rows'), keyColumns(rules.key, 'source'));
  const values = [
    sql`annals_is_gone, annals_turn, annals_dated_at`,
    ...(rules.time ? [sql`source.annals_time, stored.annals_time as annals_stored_time`] : []),
  ];
  const states = sql`
    create temp table annals_states as
    with current_rows as not materialized (
      ${currentRows(snapshot)}
    )
    select ${join(values)},
      ${changeValues(snapshot, { marksUnchanged: ignoresValues(snapshot) })}
    from (
      select *, case when not annals_is_gone then 1::bigint end as annals_copies
      from (
        ${statesOfKeys(snapshot)}
      ) as states
      join ${LOGGED} using (annals_place)
    ) as source
    left join lateral (select * from current_rows where ${isSameKey}${raw(indexes.keyIsIndexed ? ' offset 0' : '')}) as stored on true`;
  const key = join(keyColumns(rules.key));
  const lastStates = sql`
    create temp table annals_changes as
    select *
    from (select distinct on (${key}) * from ${STATES} order by ${key}, annals_turn desc) as last
    where annals_change is not null`;
  return [
    ...named(
      "find each key's state after each captured transaction",
      when(allOf([LOG_READ.isWhole, sql`exists (select from ${LOGGED})`]), [run(addSourceRows(snapshot))]),
      run(states),
    ),
    ...dropErasedKeys(snapshot, STATES),
    ...named('stage the last state of each key', when(sql`not ${LOG_READ.isWhole}`, [run(lastStates)])),
  ];
}
