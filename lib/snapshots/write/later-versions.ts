import { allOf, ident, join, type Sql, sql, wrapped } from '../../database/sql.js';
import { isMoment } from '../../history/conversions.js';
import { closedBy, openedBy } from '../../history/history-table.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { NOT_DELETED } from '../../project/deleted-flag.js';
import { CHANGES } from '../changes-table.js';
import { hasKeyOf, keyColumns } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { mayHaveTakenId, versionId } from './version-ids.js';

/** Rows to write in place of the staged changes: those of `changes` that `are` as said, each at its own `clock`. */
interface OtherChanges {
  readonly changes: Sql;
  readonly are: Sql;
  readonly clock: Sql;
}

/**
 * Writes the usual change: a later version of a current row, under an id that cannot be taken. One statement finds,
 * closes and replaces each row in turn, in the order of the keys, so that each page is fetched once.
 */
export function writeLaterVersions(snapshot: SnapshotRun, other?: OtherChanges): Step[] {
  const changes = other?.changes ?? CHANGES;
  const { table, queryColumns, rules, node, indexes } = snapshot;
  const keepsAllRows = node.snapshot.onDuplicateKey === 'history';
  if (!indexes.keyIsIndexed || keepsAllRows || rules.keyChanged || !isMoment(table.timeType)) return [];
  const cells: [column: Sql, value: Sql][] = [
    ...queryColumns.map(({ name }): [Sql, Sql] => [ident(name), ident(name)]),
    [table.scdId, versionId(snapshot, other?.clock)],
    [table.updatedAt, sql`annals_at`],
    [table.validFrom, sql`annals_at`],
    [table.validTo, table.endOfCurrent],
    [openedBy, table.batch],
  ];
  if (table.deletedFlag) cells.push([table.deletedFlag, sql`${NOT_DELETED}`]);

  const write = sql`
    with closed as (
      update ${table.name} as stored
      set ${table.validTo} = version.annals_at, ${closedBy} = ${table.batch}
      from (
        select *
        from (
          select *, ctid as annals_staged from ${changes}
          where ${allOf([sql`annals_change = 'changed'`, other?.are])}
          order by ${join(keyColumns(rules.key))}
        ) as change
        cross join lateral (
          select ctid as annals_row, tableoid as annals_table, ${table.validFrom} as annals_boundary
          from ${table.name} as stored
          where ${table.isCurrent} and ${hasKeyOf(rules.key, 'change')}
          offset 0
        ) as replaced
        where annals_at > annals_boundary
          and ${mayHaveTakenId(snapshot, { isLater: true })} is not true
        offset 0
      ) as version
      where stored.ctid = version.annals_row and stored.tableoid = version.annals_table
      returning version.*
    ),
    marked as (
      update ${changes} set annals_change = 'written'
      where ctid = any(array(select annals_staged from closed))
    )
    insert into ${table.name} (
      ${wrapped(cells.map(([column]) => column))}
    )
    select ${wrapped(cells.map(([, value]) => value))}
    from closed`;
  return named(
    'close and replace the rows that have a later version',
    run(write, { batchCounts: ['opened', 'closed'], entryCounts: ['opened', 'closed'] }),
  );
}
