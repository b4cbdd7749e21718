import { ident, join, type Sql, sql, wrapped } from '../../../database/sql.js';
import { closedBy, openedBy } from '../../../history/history-table.js';
import type { Target } from '../../../ledger/describe.js';
import { insertSightings } from '../../../ledger/sightings.js';
import { named, run, type Step } from '../../../ledger/steps.js';
import { insertUnread, type UnreadCells, unreadIds } from '../../../ledger/unread-cells.js';
import { keyColumns, sameKey } from '../../keys.js';
import { ROWS } from './events.js';
import { SPLICED } from './replay.js';
import type { Splice } from './splice.js';

const TEMPORARY = ['dated', 'keys', 'rows', 'events', 'played', 'spliced'];

/** Supersedes the stored versions that the replay did not give again, and inserts those that are new. */
export function rewriteVersions(splice: Splice, { unreadColumns, earlierSpellings }: Target): Step[] {
  const { table } = splice;
  const tableId = table.identity.id;
  const unread = [
    ...unreadColumns.map((columnId) => ({ tableId, columnId })),
    ...earlierSpellings.map(({ column, type }) => ({ tableId, columnId: column, earlierType: type })),
  ];
  const columns = wrapped(table.shape.columns.map(({ name }) => ident(name)));
  const isReplaced = sql`stored.ctid = earlier.annals_row and stored.tableoid = earlier.annals_table`;
  const { replaced, added } = differences(splice);
  const insert = sql`
    insert into ${table.name} (${columns}, ${openedBy}, ${closedBy})
    select ${columns}, ${table.batch}, case when ${table.isClosed} then ${table.batch} end
    from (${added}) as added`;
  return [
    ...named(
      'supersede the versions that are no longer right',
      table.supersede(sql`${table.name} as stored join (${replaced}) as earlier on ${isReplaced}`),
      run(sql`delete from ${table.name} as stored using (${replaced}) as earlier where ${isReplaced}`, {
        entryCounts: ['closed'],
      }),
    ),
    ...named('insert the right ones', run(insert, { batchCounts: ['opened'], entryCounts: ['opened'] })),
    ...named(
      'note which observations saw them',
      splice.updatedAt ? run(insertSightings(table.identity, sightings(splice))) : [],
    ),
    ...named(
      'keep track of the rows that have not been given a new column',
      unread.map((cells) => run(insertUnread(cells, stillUnread(splice, cells)))),
    ),
    ...named(
      'drop the temporary tables',
      run(sql`drop table ${join(TEMPORARY.map((name) => sql`pg_temp.${ident(`annals_${name}`)}`))}`),
    ),
  ];
}

/** Queries of the stored versions that go, and of the replayed ones that come. */
export function differences({ table }: Splice): { replaced: Sql; added: Sql } {
  const cells = (alias: Sql): Sql =>
    sql`row(${join(table.shape.columns.map(({ name }) => sql`${alias}.${ident(name)}`))})::text collate "C"`;
  const isSame = sql`
    kept.annals_row is not null and kept.${table.scdId} = spliced.${table.scdId}
    and ${cells(sql`kept`)} = ${cells(sql`spliced`)}`;
  return {
    replaced: sql`
      select * from ${ROWS} as kept
      where annals_row is not null and not exists (select from ${SPLICED} as spliced where ${isSame})`,
    added: sql`select * from ${SPLICED} as spliced where not exists (select from ${ROWS} as kept where ${isSame})`,
  };
}

function sightings({ table }: Splice): Sql {
  return sql`
    select coalesce(spliced.id, earlier.annals_id), spliced.annals_seen, spliced.annals_ended
    from (select ${table.scdId}::text as id, annals_seen, annals_ended from ${SPLICED}) as spliced
    full join (select annals_id, annals_seen, annals_ended from ${ROWS} where annals_row is not null) as earlier
      on earlier.annals_id = spliced.id
    where (spliced.annals_seen, spliced.annals_ended) is distinct from (earlier.annals_seen, earlier.annals_ended)`;
}

/** A current version may have another id now. */
function stillUnread({ table, key }: Splice, cells: UnreadCells): Sql {
  return sql`
    select spliced.${table.scdId}::text
    from ${SPLICED} as spliced
    join ${ROWS} as earlier on ${sameKey(keyColumns(key, 'earlier'), keyColumns(key, 'spliced'))}
    where spliced.annals_ended is null and earlier.annals_end is null
      and earlier.annals_id in (${unreadIds(cells)})`;
}
