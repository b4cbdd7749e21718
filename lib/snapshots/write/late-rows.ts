/** Under `on_duplicate_key: history`, a row of the log that is older than its key's last version takes its place in time. */
import { join, raw, type Sql, sql, wrapped } from '../../database/sql.js';
import { closedBy, openedBy } from '../../history/history-table.js';
import { writeBatch } from '../../history/write-batch.js';
import { named, run, type Step, warnIf, when } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import { keyColumns, keyText, sameKey, selectKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { rehashTakenIds, versionId } from './version-ids.js';
import { insertion } from './versions.js';

/**
 * The late rows that make a version, and the stored versions that end sooner or go. `annals_row` is a row's place in the
 * staged changes if it `is_late`, and else in the table.
 */
const PLACED = raw('pg_temp.annals_placed');
const LATE = raw('pg_temp.annals_late');

/** It is a batch of its own, after the run's, because it supersedes rows that the run may have written. */
export function placeLateRows(snapshot: SnapshotRun): Step[] {
  const { node, table, claim, rules, operations, indexes } = snapshot;
  const changesTimes = operations.some(
    (one) => one.op === 'configure' && ['strategy', 'updatedAt'].includes(one.setting),
  );
  if (node.snapshot.onDuplicateKey !== 'history' || !claim.exists || changesTimes || rules.usesOldKey) return [];

  const isPlaced = sql`stored.ctid = placed.annals_row and stored.tableoid = placed.annals_table and not placed.is_late`;
  const late = sql`
    create temp table annals_late as
    select *, ${versionId(snapshot)} as annals_id
    from (
      select change.*, annals_at as annals_from, placed.new_end as annals_to
      from ${CHANGES} as change
      join ${PLACED} as placed on change.ctid = placed.annals_row and placed.is_late
    ) as late`;
  const anIdIsTaken = sql`
    exists (select from ${LATE} group by annals_id having count(*) > 1)
    or exists (select from ${table.name} where ${table.scdId} in (select annals_id from ${LATE}))`;
  const shorten = sql`
    update ${table.name} as stored
    set ${table.validTo} = placed.new_end, ${openedBy} = ${table.batch}, ${closedBy} = ${table.batch}
    from ${PLACED} as placed
    where ${isPlaced}`;
  const rows = named(
    'put the late rows between the versions',
    when(anIdIsTaken, [indexes.indexIds, rehashTakenIds(snapshot, LATE)]),
    table.supersede(sql`${table.name} as stored join ${PLACED} as placed on ${isPlaced}`),
    run(sql`delete from ${table.name} as stored using ${PLACED} as placed where ${isPlaced} and placed.goes`),
    run(shorten, { batchCounts: ['opened'], entryCounts: ['closed'] }),
    run(insertion(snapshot, LATE), { batchCounts: ['opened'], entryCounts: ['opened'] }),
    warnIf('late_rows', {
      before: `In ${node.name}, rows of these keys arrived late, and now stand before or between their versions: `,
      items: sql`select distinct ${keyText(keyColumns(rules.key))} as item from ${LATE}`,
      after: '.',
    }),
  );
  return [
    ...named('find the rows of the log that arrived late', run(placement(snapshot)), run(late)),
    ...writeBatch(table, { kind: 'run', rows: when(sql`exists (select from ${PLACED})`, rows) }),
  ];
}

function placement(snapshot: SnapshotRun): Sql {
  const { table, node, rules } = snapshot;
  const { key } = rules;
  const parts = join(keyColumns(key));
  const isSameKey = (left: string, right: string): Sql => sameKey(keyColumns(key, left), keyColumns(key, right));
  // Under the timestamp strategy each time makes a version, so no row repeats another.
  const checksValues = node.snapshot.strategy === 'check';
  const values = checksValues ? sql`row(${wrapped(rules.checked.map(({ comparable }) => comparable))})` : sql`0`;
  // A stored version lacks the columns that came after it, so its row in the log counts as well.
  const repeats = sql`(
    ${checksValues} and not deleted and not lag(deleted) over in_order and lag(ends) over in_order >= starts
    and (checked = lag(checked) over in_order or checked = lag(logged) over in_order or logged = lag(checked) over in_order)
  ) is true`;
  const inOrder = sql`window in_order as (partition by ${parts} order by turn, is_late, starts)`;
  return sql`
    create temp table annals_placed as
    with log as (
      select ${parts}, ctid as annals_row, annals_at as at, ${values} as checked
      from ${CHANGES}
      where annals_change <> 'gone' and annals_at is not null
    ),
    stored as (
      select *
      from (
        select ${selectKey(key)}, ctid as annals_row, tableoid as annals_table, ${table.updatedAt} as at,
          ${table.validFrom} as starts, case when ${table.isClosed} then ${table.validTo}::${raw(table.timeType)} end as ends,
          ${table.isDeleted} as deleted, ${values} as checked
        from ${table.name}
      ) as stored
      where exists (select from log where ${isSameKey('log', 'stored')})
    ),
    unrecorded as (
      select * from log
      where not exists (select from stored where ${isSameKey('log', 'stored')} and stored.at = log.at and not deleted)
    ),
    versions as (
      select stored.*, log.checked as logged,
        row_number() over (partition by ${join(keyColumns(key, 'stored'))} order by ends nulls last, starts, stored.at) as turn
      from stored
      left join log on ${isSameKey('log', 'stored')} and log.at = stored.at
      where exists (select from unrecorded where ${isSameKey('unrecorded', 'stored')})
    ),
    -- The turn of the last version that starts at or before each row's time.
    sorted as (
      select *, coalesce(max(own_turn) over (partition by ${parts} order by at, own_turn), 0) as turn
      from (
        select ${parts}, annals_row, at, checked, null::bigint as own_turn from unrecorded
        union all
        select ${parts}, null, starts, null, turn from versions
      ) as times
    ),
    late as (
      select sorted.*, least(case when sorted.at < earlier.ends then earlier.ends end, later.starts) as ends
      from sorted
      left join versions as earlier on ${isSameKey('earlier', 'sorted')} and earlier.turn = sorted.turn
      join versions as later on ${isSameKey('later', 'sorted')} and later.turn = sorted.turn + 1
      -- A version that starts at a run's clock may be out of the order of the rows' own times.
      where own_turn is null and (sorted.at < later.at or earlier.ends < later.starts and sorted.at < earlier.ends)
        and (sorted.at <= earlier.starts or sorted.at <= earlier.at or sorted.at = earlier.ends) is not true
    ),
    merged as (
      select *, ${repeats} as is_repeated
      from (
        select ${parts}, turn, false as is_late, annals_row, annals_table, starts, ends, deleted, checked, logged from versions
        union all
        select ${parts}, turn, true, annals_row, null, at, ends, false, checked, null from late
      ) as rows
      ${inOrder}
    ),
    -- A stored version goes if it only repeats the late row before it, which then lasts as long.
    kept as (
      select *, is_repeated and lag(is_late) over in_order as goes,
        case when lead(is_late) over in_order then least(ends, lead(starts) over in_order) else ends end as own_end
      from merged
      where not (is_late and is_repeated)
      ${inOrder}
    )
    select annals_row, annals_table, is_late, goes, new_end
    from (
      select *, case when lead(goes) over in_order then lead(own_end) over in_order else own_end end as new_end
      from kept
      ${inOrder}
    ) as ended
    where is_late or goes or new_end <> ends`;
}
