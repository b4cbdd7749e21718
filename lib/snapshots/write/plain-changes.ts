import { ident, join, type Sql, sql } from '../../database/sql.js';
import { isMoment } from '../../history/conversions.js';
import { closedBy, openedBy } from '../../history/history-table.js';
import { run, type Step } from '../../ledger/steps.js';
import { CHANGES, type Pass } from '../compare/changes.js';
import { hasKeyOf, keyColumns } from '../terms.js';
import { mayHaveTakenId, versionId } from './version-ids.js';

/**
 * Writes the usual change: a later version of a current row, under an id that cannot be taken. One statement finds,
 * closes and replaces each row in turn, in the order of the keys, so that each page is fetched once.
 */
export function writePlainChanges(pass: Pass): Step[] {
  const { table, fed, comparison, node } = pass;
  if (node.snapshot.onDuplicateKey === 'history' || comparison.keyChanged || !isMoment(table.timeType)) return [];
  const isSameKey = hasKeyOf(comparison.key, 'change');
  const cells: [column: Sql, value: Sql][] = [
    ...fed.map(({ name }): [Sql, Sql] => [ident(name), ident(name)]),
    [table.scdId, versionId(pass)],
    [table.updatedAt, sql`annals_at`],
    [table.validFrom, sql`annals_at`],
    [table.validTo, table.endOfCurrent],
    [openedBy, table.batch],
  ];
  if (table.deletedFlag) cells.push([table.deletedFlag, sql`'False'`]);

  return [
    run(
      sql`
        with closed as (
          update ${table.name} as stored
          set ${table.validTo} = version.annals_at, ${closedBy} = ${table.batch}
          from (
            select *
            from (
              select *, ctid as annals_staged from ${CHANGES}
              where annals_change = 'changed'
              order by ${join(keyColumns(comparison.key))}
            ) as change
            cross join lateral (
              select ctid as annals_row, tableoid as annals_table, ${table.validFrom} as annals_boundary
              from ${table.name} as stored
              where ${table.isCurrent} and ${isSameKey}
              offset 0
            ) as replaced
            where annals_at > annals_boundary and ${mayHaveTakenId(pass)} is not true
            offset 0
          ) as version
          where stored.ctid = version.annals_row and stored.tableoid = version.annals_table
          returning version.*
        ),
        marked as (
          update ${CHANGES} set annals_change = 'written' where ctid = any(array(select annals_staged from closed))
        )
        insert into ${table.name} (${join(cells.map(([column]) => column))})
        select ${join(cells.map(([, value]) => value))} from closed`,
      { batchCounts: ['opened', 'closed'], entryCounts: ['opened', 'closed'] },
    ),
  ];
}
