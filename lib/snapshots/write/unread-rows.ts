import { ident, type Sql, sql } from '../../database/sql.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { deleteUnread, insertUnread } from '../../ledger/unread-cells.js';
import { CHANGES } from '../changes-table.js';
import { unreadCells } from '../compare/rules.js';
import { keyColumns, sameKey, selectKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';

/**
 * A key that is not in the source when a column begins to be compared has not changed when it returns with a value
 * there. Its row is listed until the source is seen to hold NULL; once the row has a value, the list says nothing of it.
 */
export function trackUnreadRows({ table, rules }: SnapshotRun): Step[] {
  const { id } = table.identity;
  const isSameKey = sameKey(keyColumns(rules.key, 'change'), keyColumns(rules.key, 'stored'));
  const steps = unreadCells(table, rules).flatMap(({ column, isUnread }) => {
    const idsWhere = (condition: Sql): Sql => sql`
      select id
      from (
        select ${table.scdId}::text as id, ${selectKey(rules.key)}
        from ${table.name}
        where ${table.isCurrentAndNotDeleted} and ${isUnread}
      ) as stored
      where ${condition}`;
    const staged = sql`select from ${CHANGES} as change where ${isSameKey}`;
    if (rules.newlyCompared.some((one) => one.id === column.id)) {
      const missed = idsWhere(sql`not exists (${staged})`);
      return [run(deleteUnread(id, column.id)), run(insertUnread(id, column.id, missed))];
    }
    const isReadAsNull = sql`annals_change <> 'gone' and change.${ident(column.name)} is not distinct from null`;
    return [run(deleteUnread(id, column.id, idsWhere(sql`exists (${staged} and ${isReadAsNull})`)))];
  });
  return named('keep track of the rows that have not been given a new column', steps);
}
