import { anyOf, ident, join, raw, type Sql, sql, wrapped } from '../../database/sql.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import { keyColumns, sameKey } from '../keys.js';
import { clockOf } from '../meta-columns.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { writeLaterVersions } from '../write/later-versions.js';
import { idOf, versionId } from '../write/version-ids.js';
import { VERSIONS, withBoundaries, writeVersionsOf } from '../write/versions.js';
import { STATES } from './compare-states.js';

const DATED_AT = raw('annals_dated_at');

/** Makes the versions of the captured states. What is left of the staged changes is then written as in any run. */
export function writeStates(snapshot: SnapshotRun): Step[] {
  const { capture, claim, rules } = snapshot;
  if (!capture || !claim.exists) return [];
  const setAside = (written: Sql, condition: Sql): Step =>
    run(sql`
      update ${CHANGES} as change set annals_change = 'written'
      from ${written} as version
      where ${condition} and ${sameKey(keyColumns(rules.key, 'change'), keyColumns(rules.key, 'version'))}`);
  const name = 'set aside the changes that were written';
  return [
    ...writeLaterVersions(snapshot, { changes: STATES, are: sql`annals_is_only`, clock: DATED_AT }),
    ...named(name, setAside(STATES, sql`version.annals_change = 'written'`)),
    ...writeVersionsOf(snapshot, versionsOfStates(snapshot), 'the other captured states that are versions'),
    ...named(name, setAside(VERSIONS, sql`annals_first`), run(sql`drop table ${VERSIONS}`)),
  ];
}

function inOrder({ rules }: SnapshotRun): Sql {
  return sql`partition by ${join(keyColumns(rules.key))} order by annals_turn`;
}

/** The states that are versions, each compared with the last version before it. */
function statesThatDiffer(snapshot: SnapshotRun): Sql {
  const { rules, queryColumns } = snapshot;
  const key = join(keyColumns(rules.key));
  const valuesDiffer = rules.checked.map(
    ({ comparable }) => sql`${comparable} is distinct from lag(${comparable}) over in_order`,
  );
  const compared = sql`
    select *,
      case
        when row_number() over in_order = 1 then annals_change in ('new', 'revived', 'changed', 'gone') is true
        when annals_is_gone or lag(annals_is_gone) over in_order then annals_is_gone <> lag(annals_is_gone) over in_order
        else ${anyOf(valuesDiffer)}
      end as annals_is_version
    from ${STATES}
    where annals_change is distinct from 'written'
    window in_order as (${inOrder(snapshot)})`;
  // From one of those to the next, the last version has the highest time so far.
  const timed = sql`
    select *,
      greatest(
        max(annals_time) over (partition by ${key}, annals_stretch order by annals_turn rows unbounded preceding exclude current row),
        case annals_stretch when 0 then annals_stored_time end
      ) as annals_last_time
    from (
      select *, count(*) filter (where annals_is_version) over (${inOrder(snapshot)}) as annals_stretch
      from (
        ${compared}
      ) as compared
    ) as numbered`;
  const isLater = sql`not annals_is_gone and annals_time is not null and (annals_time <= annals_last_time) is not true`;
  return sql`
    select ${wrapped(queryColumns.map(({ name }) => ident(name)))},
      ${key}, annals_turn, ${DATED_AT},
      case when not annals_is_gone then annals_at end as annals_at,
      case when annals_is_gone then 'gone' when annals_change = 'new' then 'new' else 'changed' end as annals_change
    from (
      ${rules.time ? timed : compared}
    ) as judged
    where ${anyOf([sql`annals_is_version`, rules.time && isLater])}`;
}

/** A transaction's time stands where the clock would in a run of its own. */
function versionsOfStates(snapshot: SnapshotRun): Sql {
  const { rules, queryColumns, table, node } = snapshot;
  const copiesDeletedRows = node.snapshot.hardDeletes === 'new_record';
  const values = queryColumns.map(({ name }) => {
    const column = ident(name);
    return copiesDeletedRows
      ? sql`case annals_change when 'gone' then lag(${column}, 1, ${column}) over in_order else ${column} end as ${column}`
      : column;
  });
  const changes = sql`(${statesThatDiffer(snapshot)})`;
  const start = sql`annals.version_start(annals_at, ${clockOf(table.timeType, DATED_AT)}, annals_boundary)`;
  return sql`
    select *,
      lead(annals_from) over in_order as annals_to,
      lag(annals_from, 1, annals_first_boundary) over in_order as annals_boundary,
      ${idOf(snapshot, DATED_AT)} as annals_id
    from (
      select ${wrapped(values)},
        ${join(keyColumns(rules.key))}, annals_turn, ${DATED_AT}, annals_at, annals_change, annals_row, annals_table,
        annals_boundary as annals_first_boundary,
        ${start} over in_order as annals_from,
        row_number() over in_order = 1 as annals_first,
        lag(${versionId(snapshot, DATED_AT)}, 1, annals_replaced_id::text) over in_order as annals_replaced_id
      from (
        ${withBoundaries(snapshot, { changes, also: [sql`annals_turn`, DATED_AT] })}
      ) as change
      window in_order as (${inOrder(snapshot)})
    ) as change
    window in_order as (${inOrder(snapshot)})`;
}
