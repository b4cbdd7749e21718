import { ident, join, nothing, raw, type Sql, sql, wrapped } from '../../database/sql.js';
import { isMoment } from '../../history/conversions.js';
import { closedBy, openedBy } from '../../history/history-table.js';
import { named, refuseIf, run, type Step, warnIf, when } from '../../ledger/steps.js';
import { DELETED, NOT_DELETED } from '../../project/deleted-flag.js';
import { CHANGES } from '../changes-table.js';
import { hasKeyOf, keyColumns, keyText, sameKey, selectKey } from '../keys.js';
import { clockAs } from '../meta-columns.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { idOf, mayHaveTakenId, rehashTakenIds } from './version-ids.js';

export const VERSIONS: Sql = raw('pg_temp.annals_versions');

/** Gives each staged change its start and id, closes the rows that it replaces, and inserts the new ones. */
export function writeVersions(snapshot: SnapshotRun): Step[] {
  const keepsAllRows = snapshot.node.snapshot.onDuplicateKey === 'history';
  const versions = keepsAllRows ? severalForEachKey(snapshot) : oneForEachKey(snapshot);
  return writeVersionsOf(snapshot, versions, 'the remaining changes');
}

/** The same for any query of versions. `what` is for the name of its step. */
export function writeVersionsOf(snapshot: SnapshotRun, versions: Sql, what: string): Step[] {
  const { table, indexes } = snapshot;
  const anIdMayBeTaken = sql`
    exists (
      select from ${VERSIONS}
      where ${mayHaveTakenId(snapshot, { isLater: false })}
    )`;
  const close = sql`
    update ${table.name} as stored
    set ${table.validTo} = version.annals_from, ${closedBy} = ${table.batch}
    from ${VERSIONS} as version
    where stored.ctid = version.annals_row and stored.tableoid = version.annals_table and version.annals_first`;
  return [
    ...named(
      `give ${what} their starts and ids`,
      run(sql`
        create temp table annals_versions as
        ${versions}`),
      checkStarts(snapshot),
    ),
    ...named('hash taken ids again', when(anIdMayBeTaken, [indexes.indexIds, rehashTakenIds(snapshot, VERSIONS)])),
    ...named('close the replaced and deleted rows', run(close, { batchCounts: ['closed'], entryCounts: ['closed'] })),
    ...named(
      'insert the new rows',
      run(insertion(snapshot, VERSIONS), { batchCounts: ['opened'], entryCounts: ['opened'] }),
    ),
  ];
}

export function insertion({ table, queryColumns }: SnapshotRun, versions: Sql): Sql {
  const cells: [column: Sql, value: Sql][] = [
    ...queryColumns.map(({ name }): [Sql, Sql] => [ident(name), ident(name)]),
    [table.scdId, sql`annals_id`],
    [table.updatedAt, sql`case annals_change when 'gone' then annals_from else annals_at end`],
    [table.validFrom, sql`annals_from`],
    [table.validTo, sql`coalesce(annals_to, ${table.endOfCurrent})`],
    [openedBy, table.batch],
    [closedBy, sql`case when annals_to is not null then ${table.batch} end`],
  ];
  if (table.deletedFlag) {
    cells.push([table.deletedFlag, sql`case annals_change when 'gone' then ${DELETED} else ${NOT_DELETED} end`]);
  }
  return sql`
    insert into ${table.name} (
      ${wrapped(cells.map(([column]) => column))}
    )
    select ${wrapped(cells.map(([, value]) => value))}
    from ${versions}
    where annals_id is not null`;
}

function oneForEachKey(snapshot: SnapshotRun): Sql {
  return sql`
    select *,
      ${startOf(snapshot)} as annals_from,
      null::${raw(snapshot.table.timeType)} as annals_to,
      true as annals_first,
      ${idOf(snapshot)} as annals_id
    from (
      ${withBoundaries(snapshot)}
    ) as change`;
}

/** Several rows of one key become versions in the order of their times. */
function severalForEachKey(snapshot: SnapshotRun): Sql {
  const inOrder = sql`partition by ${join(keyColumns(snapshot.rules.key))} order by annals_at nulls first`;
  return sql`
    select *,
      lead(annals_from) over (${inOrder}) as annals_to,
      row_number() over (${inOrder}) = 1 as annals_first,
      ${idOf(snapshot)} as annals_id
    from (
      select *,
        max(${startOf(snapshot)}) over (${inOrder}) as annals_from
      from (
        select *, lead(true, 1, false) over (${inOrder}) as annals_followed
        from (
          ${withBoundaries(snapshot)}
        ) as change
      ) as change
      -- A key that returns brings rows along that were recorded before it left.
      where not annals_followed or annals_change = 'changed' or annals_boundary is null or annals_at > annals_boundary
    ) as change`;
}

/** A version starts at its own time, if that is after the key's last boundary; deletions have none. */
function startOf({ table, clock }: SnapshotRun): Sql {
  return sql`
    case
      when annals_at > annals_boundary or (annals_at is not null and annals_boundary is null) then annals_at
      else greatest(${clockAs(table.timeType, clock)}, annals_boundary)
    end`;
}

/**
 * The changes that make or end a version, each with the current row that it replaces and its key's last boundary:
 * the start of that row, or else the end of the key's last one. `also` are further columns of `changes` to keep.
 */
export function withBoundaries(
  { table, queryColumns, rules: { key }, node, indexes }: SnapshotRun,
  { changes = CHANGES, also = [] }: { readonly changes?: Sql; readonly also?: readonly Sql[] } = {},
): Sql {
  const isSameKey = hasKeyOf(key, 'change');
  const copiesDeletedRows = node.snapshot.hardDeletes === 'new_record';
  const values = queryColumns.map(({ name }) => {
    const column = ident(name);
    return copiesDeletedRows
      ? sql`case annals_change when 'gone' then stored.${column} else change.${column} end as ${column}`
      : sql`change.${column}`;
  });
  // With an index, `offset 0` keeps the planner from reading all history for a join. Without one it must join.
  const ended = indexes.keyIsIndexed
    ? sql`
        left join lateral (
          select max(${table.validTo}) as annals_end from ${table.name} as stored
          where change.annals_change = 'new' and ${table.isClosed} and ${isSameKey}
        ) as ended on true`
    : sql`
        left join (
          select ${selectKey(key)}, max(${table.validTo}) as annals_end from ${table.name}
          where ${table.isClosed}
          group by ${join(key.map((_, index) => sql`${index + 1}`))}
        ) as ended on ${sameKey(keyColumns(key, 'change'), keyColumns(key, 'ended'))}`;
  // The last `offset 0` keeps the values of both sides out of one sorted or hashed row, which holds only 1,664.
  return sql`
    select change.*, coalesce(annals_start, ended.annals_end::${raw(table.timeType)}) as annals_boundary
    from (
      select ${wrapped([...values, ...keyColumns(key, 'change'), ...also])},
        annals_at, annals_change, stored.annals_row, stored.annals_table, stored.${table.scdId} as annals_replaced_id,
        stored.${table.validFrom} as annals_start
      from ${changes} as change
      left join lateral (
        select *, ctid as annals_row, tableoid as annals_table from ${table.name} as stored
        where ${table.isCurrent} and ${isSameKey}
        ${indexes.keyIsIndexed ? sql`offset 0` : nothing}
      ) as stored on true
      where annals_change in ('new', 'revived', 'changed', 'gone')
      ${copiesDeletedRows ? sql`offset 0` : nothing}
    ) as change
    ${ended}`;
}

function checkStarts({ node, table, rules }: SnapshotRun): Step[] {
  const keysWhere = (condition: Sql): Sql => sql`
    select distinct ${keyText(keyColumns(rules.key))} as item
    from ${VERSIONS}
    where ${condition}`;
  const moved = warnIf('start_moved', {
    before: `In ${node.name}, the time of these keys is null or not after their last version: `,
    items: keysWhere(sql`annals_change <> 'gone' and annals_from is distinct from annals_at`),
    after: ". They start at the run's clock, or at that version's boundary if it is later.",
  });
  if (isMoment(table.timeType)) return [moved];
  const clockDoesNotFit = sql`${clockAs(table.timeType, '2000-01-01')} is null`;
  const undated = refuseIf('undated_version', {
    before: `In ${node.name}, updated_at is a ${table.timeType} and no time, so nothing can date these keys: `,
    items: keysWhere(sql`annals_from is null or (annals_change = 'gone' and ${clockDoesNotFit})`),
    after: '. Cast it to a timestamp in the query.',
  });
  return [undated, moved];
}
