import { anyOf, ident, lines, raw, type Sql, sql, wrapped } from '../../../database/sql.js';
import { hasRole } from '../../../history/columns.js';
import type { HistoryColumn } from '../../../ledger/batches.js';
import { named, refuseIf, repeat, run, type Step, warnIf } from '../../../ledger/steps.js';
import { DELETED, NOT_DELETED } from '../../../project/deleted-flag.js';
import { keyColumns, keyText } from '../../keys.js';
import { clockOf, scdIdOf } from '../../meta-columns.js';
import { doubtsOf, EVENTS, ROWS } from './events.js';
import { type Splice, timeOf } from './splice.js';
import { shortTime } from './surroundings.js';

/** The versions that the touched keys have after the splice: the table's columns, `annals_seen` and `annals_ended`. */
export const SPLICED: Sql = raw('pg_temp.annals_spliced');

const PLAYED = raw('pg_temp.annals_played');

export function replayEvents(splice: Splice): Step[] {
  return [
    ...named("apply a run's rules to them in time order", run(play(splice)), run(sql`analyze ${PLAYED}`)),
    ...named('check that no version rests on a guess', checkPlayed(splice)),
    ...named('make their versions', run(versions(splice)), giveIds(splice)),
  ];
}

/**
 * A row for each event, with the key's state after it: the turn that `opened` its last version or deletion, and the rows
 * that this has its values from. A varying column has none until an observation has read it.
 *
 * `agreed` is the last stored event that the state equals. The one after it stands as it is, under whichever rules it
 * was written.
 */
function play({ table, comparison, varying }: Splice): Sql {
  const time = raw(table.timeType);
  const each = (make: (index: number) => Sql): Sql[] => varying.map((_, index) => make(index));
  const isChecked = (index: number): Sql => sql`${index} = any(event.checks)`;
  const isUnread = (index: number): Sql => sql`(${isChecked(index)} and state.row_${index} is null)`;
  const differs = anyOf([
    sql`event.value <> state.value`,
    ...each((index) => sql`(${isChecked(index)} and event.value_${index} <> state.value_${index})`),
  ]);
  const byTime = comparison.strategy === 'timestamp';
  const isLater = byTime && sql`(event.at > state.at or (event.at is not null and state.at is null))`;
  const takes = (column: Sql, own: Sql, index: number): Sql => sql`
    case
      when writes and ${index} <> all(event.reads) then null
      when (writes and has_own_row) or (not event.gone and ${isUnread(index)}) then ${own}
      else ${column}
    end`;
  const next = [
    sql`case when writes then event.turn else state.opened end`,
    sql`not event.gone`,
    sql`(case when writes then event.at else state.at end)::${time}`,
    sql`(case when writes then start.time else state.start end)::${time}`,
    sql`case when writes and has_own_row then event.row else state.row end`,
    sql`case when writes then event.value else state.value end`,
    sql`
      case
        when event.tie <> 1 and (writes or not is_behind) then coalesce(event.place, event.repeats)
        when not writes then state.agreed
      end`,
    sql`writes`,
    sql`is_behind and not writes and event.tie < 2`,
    ...each((index) => takes(sql`state.row_${index}`, sql`event.row`, index)),
    ...each((index) => takes(sql`state.value_${index}`, sql`event.value_${index}`, index)),
  ];
  const ofVarying = [...each((index) => sql`row_${index}`), ...each((index) => sql`value_${index}`)];
  const names = [sql`key, turn, opened, live, at, start, row, value, agreed, wrote, passed_over`, ...ofVarying];
  const first = [
    sql`key, 0::bigint, null::bigint, false, null::${time}, null::${time}, null::bigint, null::bigint, 0::bigint, false, false`,
    ...ofVarying.map(() => sql`null::bigint`),
  ];
  return sql`
    create temp table annals_played as
    with recursive played (${wrapped(names)}) as (
      select ${wrapped(first)}
      from ${EVENTS}
      where turn = 1
      union all
      select event.key, event.turn,
        ${lines(next.map((value, index) => (index < next.length - 1 ? sql`${value},` : value)))}
      from played as state
      cross join lateral (select * from ${EVENTS} where key = state.key and turn = state.turn + 1 offset 0) as event
      cross join lateral (
        select (event.place = state.agreed + 1 and not (state.live and ${anyOf(each(isUnread))})) is true as stands,
          (${byTime} and state.live and event.at < state.at) is true as is_behind
      ) as facts
      cross join lateral (
        select not event.gone or (stands and event.leaves_row and not state.live) as has_own_row,
          case when event.gone then state.live or stands else not state.live or stands or ${anyOf([isLater, differs])} is true end as writes
        offset 0
      ) as judged
      cross join lateral (
        select case
          when stands and event.boundary is not distinct from state.start then event.start
          when event.gone and event.start > event.boundary then greatest(event.start, state.start)
          when not event.gone and (event.at > state.start or (event.at is not null and state.start is null)) then event.at
          else greatest(${clockOf(table.timeType, sql`event.clock`)}, state.start)
        end as time
      ) as start
    )
    select * from played where turn > 0`;
}

function checkPlayed(splice: Splice): Step[] {
  const { node, key, refusal, action, next } = splice;
  const keysWhere = (condition: Sql): Sql => sql`
    select distinct ${keyText(keyColumns(key))} as item
    from ${ROWS}
    where annals_number in (
      select row from ${EVENTS}
      where key in (select key from ${PLAYED} as played join ${EVENTS} as event using (key, turn) where ${condition})
    )`;
  const refuseKeys = (reason: (keys: string) => string, condition: Sql): Step => {
    const [before = '', after = ''] = refusal(reason('\0')).split('\0');
    return refuseIf('would_guess', { before, items: keysWhere(condition), after });
  };
  return [
    ...doubtsOf(splice).map((doubt, index) =>
      refuseKeys((keys) => `it changes the keys ${keys}, and ${doubt}.`, sql`wrote and doubt = ${index}`),
    ),
    refuseKeys(
      (keys) => `updated_at is no time, so nothing can date the keys ${keys}.`,
      sql`wrote and (played.start is null or (gone and ${clockOf(splice.table.timeType, sql`clock`)} is null))`,
    ),
    ...(action === 'add'
      ? [
          warnIf('updated_at_backwards', {
            before: `In ${node.name}, updated_at now goes backwards from one observation to the next for these keys: `,
            items: keysWhere(sql`passed_over`),
            after: '. As in a run, the row with the earlier time makes no version.',
          }),
        ]
      : []),
    ...(action === 'take out' && next
      ? [
          warnIf('seen_again', {
            before: `The next run, of ${shortTime(next.clock)}, saw the same for these keys, so that now dates from it: `,
            items: keysWhere(sql`wrote and tie = 2`),
            after: `. If it was wrong too: annals undo ${node.name} --run ${next.runId.slice(0, 8)}`,
          }),
        ]
      : []),
  ];
}

function versions(splice: Splice): Sql {
  const { table, varying, key, updatedAt } = splice;
  const cell = (column: HistoryColumn): Sql => {
    const name = ident(column.name);
    const index = varying.findIndex(({ columns }) => columns[0]?.id === column.id);
    if (index >= 0) return sql`(select ${name} from ${ROWS} where annals_number = version.row_${index}) as ${name}`;
    if (hasRole(column, 'scd_id'))
      return sql`case when ${keepsId} then own.annals_id end::${raw(column.type)} as ${name}`;
    if (hasRole(column, 'valid_from')) return sql`version.start as ${name}`;
    if (hasRole(column, 'valid_to'))
      return sql`coalesce(version.ends::${raw(column.type)}, ${table.endOfCurrent}) as ${name}`;
    if (hasRole(column, 'updated_at')) {
      return sql`case when event.gone and own.annals_start is distinct from version.start then version.start else event.at end as ${name}`;
    }
    if (!hasRole(column, 'is_deleted')) return sql`seen.${name}`;
    return sql`coalesce(own.${name}, case when event.gone then ${DELETED} else ${NOT_DELETED} end) as ${name}`;
  };
  // Versions of one time are told apart by their order, which may have changed.
  const keepsId = sql`(own.annals_twins = 1 or own.annals_from < ${timeOf(splice, splice.clock)} or ${!updatedAt} or event.gone)`;
  return sql`
    create temp table annals_spliced as
    select ${wrapped([...table.shape.columns.map(cell), ...keyColumns(key, 'seen')])},
      event.key as annals_key, event.turn as annals_turn, event.gone as annals_deleted, own.annals_replaced_id,
      event.clock as annals_seen, version.ended as annals_ended
    from (
      select last.*, lead(last.start) over in_order as ends, lead(clock) over in_order as ended
      from (select distinct on (key, opened) * from ${PLAYED} where opened is not null order by key, opened, turn desc) as last
      join ${EVENTS} as opener on (opener.key, opener.turn) = (last.key, last.opened)
      window in_order as (partition by last.key order by opened)
    ) as version
    join ${EVENTS} as event on (event.key, event.turn) = (version.key, version.opened)
    join ${ROWS} as seen on seen.annals_number = version.row
    left join ${ROWS} as own on own.annals_number = event.row and event.place is not null
    where not event.gone or event.leaves_row`;
}

/** As a run would: the hash of the key and the time, hashed again while it is taken. A deletion's is of the id before. */
function giveIds({ table, key, updatedAt }: Splice): Step[] {
  const id = table.scdId;
  const localClock = sql`annals_seen::timestamp`;
  const ofVersions = sql`
    update ${SPLICED}
    set ${id} = ${scdIdOf([...key.map(({ value }) => value), updatedAt?.value ?? localClock])}
    where ${id} is null and not annals_deleted`;
  const rehash = sql`
    update ${SPLICED} set ${id} = md5(${id} || '|')
    where ctid = any(array(
      select place
      from (
        select ctid as place, ${id} as id, row_number() over (partition by ${id} order by annals_seen, annals_key, annals_turn) as claim
        from ${SPLICED}
        where not annals_deleted
      ) as claims
      left join (
        select ${id} as id from ${table.name} as stored
        where not exists (select from ${ROWS} where annals_row = stored.ctid and annals_table = stored.tableoid)
      ) as taken using (id)
      where claim > 1 or taken.id is not null
    ))`;
  const ofDeletions = sql`
    update ${SPLICED} as spliced
    set ${id} = ${scdIdOf([sql`replaced.id`, localClock])}
    from (select ctid as place, lag(${id}) over (partition by annals_key order by annals_turn) as id from ${SPLICED}) as replaced
    where spliced.ctid = replaced.place and annals_deleted and (${id} is null or replaced.id <> annals_replaced_id)`;
  return [run(ofVersions), repeat(rehash), ...(table.deletedFlag ? [run(ofDeletions)] : [])];
}
