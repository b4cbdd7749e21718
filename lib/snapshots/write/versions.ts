import { ident, join, nothing, raw, type Sql, sql } from '../../database/sql.js';
import { isMoment } from '../../history/conversions.js';
import { closedBy, openedBy } from '../../history/history-table.js';
import { refuseIf, run, type Step, warnIf, when } from '../../ledger/steps.js';
import { CHANGES, type Pass } from '../compare/changes.js';
import { clockAs } from '../table.js';
import { hasKeyOf, keyColumns, keyText, listing, sameKey, selectKey } from '../terms.js';
import type { IndexPlan } from './indexes.js';
import { idOf, mayHaveTakenId, rehashTakenIds } from './version-ids.js';

const VERSIONS = raw('pg_temp.annals_versions');

/** Gives each staged change its start and id, closes the rows that it replaces, and inserts the new ones. */
export function writeVersions(
  pass: Pass,
  { keyIsIndexed, indexIds }: Pick<IndexPlan, 'keyIsIndexed' | 'indexIds'>,
): Step[] {
  const { table, fed, node } = pass;
  const chains = node.snapshot.onDuplicateKey === 'history';
  const names = fed.map(({ name }) => ident(name));
  const meta: [Sql, Sql][] = [
    [table.scdId, sql`annals_id`],
    [table.updatedAt, sql`case annals_change when 'gone' then annals_from else annals_at end`],
    [table.validFrom, sql`annals_from`],
    [table.validTo, sql`coalesce(annals_to, ${table.endOfCurrent})`],
    [openedBy, table.batch],
    [closedBy, sql`case when annals_to is not null then ${table.batch} end`],
  ];
  if (table.deletedFlag)
    meta.push([table.deletedFlag, sql`case annals_change when 'gone' then 'True' else 'False' end`]);

  return [
    run(sql`create temp table annals_versions as ${chains ? chained(pass, keyIsIndexed) : single(pass, keyIsIndexed)}`),
    ...checkStarts(pass),
    ...when(sql`exists (select from ${VERSIONS} where ${mayHaveTakenId(pass)})`, [
      indexIds,
      rehashTakenIds(pass, VERSIONS),
    ]),
    run(
      sql`
        update ${table.name} as stored
        set ${table.validTo} = version.annals_from, ${closedBy} = ${table.batch}
        from ${VERSIONS} as version
        where stored.ctid = version.annals_row and stored.tableoid = version.annals_table and version.annals_first`,
      { batchCounts: ['closed'], entryCounts: ['closed'] },
    ),
    run(
      sql`
        insert into ${table.name} (${join([...names, ...meta.map(([column]) => column)])})
        select ${join([...names, ...meta.map(([, value]) => value)])}
        from ${VERSIONS}
        where annals_id is not null`,
      { batchCounts: ['opened'], entryCounts: ['opened'] },
    ),
  ];
}

function single(pass: Pass, keyIsIndexed: boolean): Sql {
  return sql`
    select *, ${startOf(pass)} as annals_from, null::${raw(pass.table.timeType)} as annals_to, true as annals_first,
      ${idOf(pass)} as annals_id
    from (${withBoundaries(pass, keyIsIndexed)}) as change`;
}

/** Several rows of one key become versions in the order of their times. */
function chained(pass: Pass, keyIsIndexed: boolean): Sql {
  const inOrder = sql`partition by ${join(keyColumns(pass.comparison.key))} order by annals_at nulls first`;
  return sql`
    select *, lead(annals_from) over (${inOrder}) as annals_to, row_number() over (${inOrder}) = 1 as annals_first,
      ${idOf(pass)} as annals_id
    from (
      select *, max(${startOf(pass)}) over (${inOrder}) as annals_from
      from (
        select *, lead(true, 1, false) over (${inOrder}) as annals_followed
        from (${withBoundaries(pass, keyIsIndexed)}) as change
      ) as change
      -- A key that returns brings rows along that were recorded before it left.
      where not annals_followed or annals_change = 'changed' or annals_boundary is null or annals_at > annals_boundary
    ) as change`;
}

/** A version starts at its own time, if that is after the key's last boundary; deletions have none. */
function startOf({ table, clock }: Pass): Sql {
  return sql`
    case
      when annals_at > annals_boundary or (annals_at is not null and annals_boundary is null) then annals_at
      else greatest(${clockAs(table.timeType, clock)}, annals_boundary)
    end`;
}

/** The changes that make or end a version, each with the current row that it replaces and its key's last boundary. */
function withBoundaries({ table, fed, comparison: { key }, node }: Pass, keyIsIndexed: boolean): Sql {
  const isSameKey = hasKeyOf(key, 'change');
  const values = fed.map(({ name }) => {
    const column = ident(name);
    return node.snapshot.hardDeletes === 'new_record'
      ? sql`case annals_change when 'gone' then stored.${column} else change.${column} end as ${column}`
      : sql`change.${column}`;
  });
  // With an index, `offset 0` keeps the planner from reading all history for a join. Without one it must join.
  const ended = keyIsIndexed
    ? sql`lateral (
        select max(${table.validTo}) as annals_end from ${table.name} as stored
        where change.annals_change = 'new' and ${table.isClosed} and ${isSameKey}
      ) as ended on true`
    : sql`(
        select ${selectKey(key)}, max(${table.validTo}) as annals_end from ${table.name}
        where ${table.isClosed}
        group by ${join(key.map((_, index) => sql`${index + 1}`))}
      ) as ended on ${sameKey(keyColumns(key, 'change'), keyColumns(key, 'ended'))}`;
  return sql`
    select ${join(values)}, ${join(keyColumns(key, 'change'))}, annals_at, annals_change,
      stored.annals_row, stored.annals_table, stored.${table.scdId} as annals_replaced_id,
      coalesce(stored.${table.validFrom}, ended.annals_end::${raw(table.timeType)}) as annals_boundary
    from ${CHANGES} as change
    left join lateral (
      select *, ctid as annals_row, tableoid as annals_table from ${table.name} as stored
      where ${table.isCurrent} and ${isSameKey}
      ${keyIsIndexed ? sql`offset 0` : nothing}
    ) as stored on true
    left join ${ended}
    where annals_change in ('new', 'revived', 'changed', 'gone')`;
}

function checkStarts({ node, table, comparison }: Pass): Step[] {
  const keysWhere = (condition: Sql): Sql =>
    sql`select distinct ${keyText(keyColumns(comparison.key))} as item from ${VERSIONS} where ${condition}`;
  const moved = listing(
    `In ${node.name}, the time of these keys is null or not after their last version: `,
    keysWhere(sql`annals_change <> 'gone' and annals_from is distinct from annals_at`),
    ". They start at the run's clock, or at that version's boundary if it is later.",
  );
  const undated = listing(
    `In ${node.name}, updated_at is a ${table.timeType} and no time, so nothing can date these keys: `,
    keysWhere(
      sql`annals_from is null or (annals_change = 'gone' and ${clockAs(table.timeType, '2000-01-01')} is null)`,
    ),
    '. Cast it to a timestamp in the query.',
  );
  return [...(isMoment(table.timeType) ? [] : [refuseIf('undated_version', undated)]), warnIf('start_moved', moved)];
}
