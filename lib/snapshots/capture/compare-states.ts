import { join, raw, type Sql, sql } from '../../database/sql.js';
import { LOG_READ } from '../../ledger/captures.js';
import { named, run, type Step, when } from '../../ledger/steps.js';
import { changeValues, ignoresValues } from '../compare/classify.js';
import { currentRows } from '../compare/joins.js';
import type { Method } from '../compare/method.js';
import { keyColumns, sameKey } from '../keys.js';
import { clockOf } from '../meta-columns.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { dropErasedKeys } from '../source/erased-keys.js';
import { LOGGED } from './read-log.js';
import { addSourceRows, statesInLog, statesInLogAndSource } from './states.js';

/**
 * The captured states, each held against its key's current row as a row of the staged changes is. It also has the
 * columns of `states.ts`, and where times are compared, `annals_time` and the current row's `annals_stored_time`.
 */
export const STATES: Sql = raw('pg_temp.annals_states');

/** Where the log is enough, each key's last state is also its staged change, and so passes the same guards. */
export function compareStates(snapshot: SnapshotRun, { way }: Method): Step[] {
  const { capture, claim, rules } = snapshot;
  if (!capture || !claim.exists) return [];
  const key = join(keyColumns(rules.key));
  const lastStates = sql`
    create temp table annals_changes as
    select *
    from (select distinct on (${key}) * from ${STATES} order by ${key}, annals_turn desc) as last
    where annals_change is not null`;
  const withSource = [
    ...when(sql`exists (select from ${LOGGED})`, [run(addSourceRows(snapshot))]),
    run(stageStates(snapshot, statesInLogAndSource(snapshot))),
  ];
  const isEnough = sql`not ${LOG_READ.isWhole}`;
  const name = "find each key's state after each captured transaction";
  const erasures = dropErasedKeys(snapshot, STATES);
  return [
    ...(way === 'log'
      ? [
          ...named(name, when(isEnough, [run(stageStates(snapshot, statesInLog(snapshot))), run(lastStates)])),
          ...named(
            'find them with the whole source, if the log turns out not to be enough',
            when(LOG_READ.isWhole, withSource),
          ),
        ]
      : named(name, withSource)),
    // Their warnings come with the staged changes.
    ...erasures.filter((step) => step.do === 'run'),
  ];
}

function stageStates(snapshot: SnapshotRun, states: Sql): Sql {
  const { rules, indexes, updatedAt, table } = snapshot;
  const isSameKey = sameKey(keyColumns(rules.key, 'current_rows'), keyColumns(rules.key, 'source'));
  const at = updatedAt ? sql`source.annals_at` : sql`${clockOf(table.timeType, sql`annals_dated_at`)} as annals_at`;
  const values = [
    sql`annals_is_gone, annals_turn, annals_dated_at, annals_is_only`,
    ...(rules.time ? [sql`source.annals_time, stored.annals_time as annals_stored_time`] : []),
  ];
  return sql`
    create temp table annals_states as
    with current_rows as not materialized (
      ${currentRows(snapshot)}
    )
    select ${join(values)},
      ${changeValues(snapshot, { isTouched: ignoresValues(snapshot) && sql`true`, at })}
    from (
      select *, case when not annals_is_gone then 1::bigint end as annals_copies
      from (
        ${states}
      ) as states
      join ${LOGGED} using (annals_place)
    ) as source
    left join lateral (select * from current_rows where ${isSameKey}${raw(indexes.keyIsIndexed ? ' offset 0' : '')}) as stored on true`;
}
