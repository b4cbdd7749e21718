import { allOf, ident, type Sql, sql } from '../../database/sql.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { deleteUnread, insertUnread, type UnreadCells } from '../../ledger/unread-cells.js';
import { CHANGES } from '../changes-table.js';
import type { MissedRespelling } from '../compare/respelling.js';
import { hasEarlierSpelling, unreadCells } from '../compare/rules.js';
import { keyColumns, sameKey, selectKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';

/** Lists the rows whose key is not in the source when a column changes, so that they get no false version on its return. */
export function trackUnreadRows(snapshot: SnapshotRun): Step[] {
  return [
    ...named('keep track of the rows that have not been given a new column', trackNewColumns(snapshot)),
    ...named("keep track of the rows that have a value in an earlier type's spelling", trackSpellings(snapshot)),
  ];
}

/** A row is listed until the source is seen to hold NULL. Once the row has a value, the list says nothing of it. */
function trackNewColumns(snapshot: SnapshotRun): Step[] {
  const { table, rules } = snapshot;
  return unreadCells(table, rules).flatMap(({ column, isUnread }) => {
    const cells = { tableId: table.identity.id, columnId: column.id };
    if (rules.newlyCompared.some((one) => one.id === column.id)) {
      return [run(deleteUnread(cells)), run(insertUnread(cells, idsOfMissed(snapshot, isUnread)))];
    }
    const isReadAsNull = sql`annals_change <> 'gone' and change.${ident(column.name)} is not distinct from null`;
    return run(deleteUnread(cells, idsWhere(snapshot, isUnread, isStaged(snapshot, isReadAsNull))));
  });
}

/** A row is listed until its key is seen again. From then on, another spelling is a change. */
function trackSpellings(snapshot: SnapshotRun): Step[] {
  const { table, rules } = snapshot;
  const cellsOf = ({ column, earlierType }: MissedRespelling): UnreadCells => ({
    tableId: table.identity.id,
    columnId: column.id,
    earlierType,
  });
  return [
    ...rules.missedRespellings.map((one) =>
      run(deleteUnread(cellsOf(one), idsWhere(snapshot, hasEarlierSpelling(table, one), isStaged(snapshot)))),
    ),
    ...rules.newRespellings.map((one) =>
      run(insertUnread(cellsOf(one), idsOfMissed(snapshot, sql`${ident(one.column.name)} is not null`))),
    ),
  ];
}

function idsOfMissed(snapshot: SnapshotRun, ofRow: Sql): Sql {
  return idsWhere(snapshot, ofRow, sql`not ${isStaged(snapshot)}`);
}

/** A query of the ids of current rows, by a condition on their columns and one on their key. */
function idsWhere({ table, rules }: SnapshotRun, ofRow: Sql, ofKey: Sql): Sql {
  return sql`
    select id
    from (
      select ${table.scdId}::text as id, ${selectKey(rules.key)}
      from ${table.name}
      where ${table.isCurrentAndNotDeleted} and ${ofRow}
    ) as stored
    where ${ofKey}`;
}

function isStaged({ rules: { key } }: SnapshotRun, condition?: Sql): Sql {
  const isSameKey = sameKey(keyColumns(key, 'change'), keyColumns(key, 'stored'));
  return sql`exists (select from ${CHANGES} as change where ${allOf([isSameKey, condition])})`;
}
