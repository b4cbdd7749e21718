import { ident, join, type Sql, sql } from '../../database/sql.js';
import { openedBy } from '../../history/history-table.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import { respeltValues, unreadColumns } from '../compare/rules.js';
import { keyColumns, sameKey, selectKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';

/** Current rows take the values that a new configuration compares. They keep their version, and the old row is superseded. */
export function amendRows(snapshot: SnapshotRun): Step[] {
  const { table, queryColumns } = snapshot;
  const { key, takesSourceTime } = snapshot.rules;
  const respelt = respeltValues(snapshot, snapshot.rules);
  const assignments: Sql[] = [
    ...queryColumns.flatMap(({ id, name }) => {
      const column = ident(name);
      const reasons = [
        ...(unreadColumns(snapshot.rules).some((one) => one.id === id)
          ? [sql`stored.${column} is not distinct from null`]
          : []),
        ...(respelt.some((one) => one.column.id === id) ? [sql`amendment.annals_respelt_${id}`] : []),
      ];
      if (reasons.length === 0) return [];
      return sql`${column} = case when ${join(reasons, ' or ')} then amendment.${column} else stored.${column} end`;
    }),
    ...(takesSourceTime ? [sql`${table.updatedAt} = amendment.annals_at`] : []),
  ];
  if (assignments.length === 0) return [];

  const isAmended = sql`stored.ctid = amendment.annals_row and stored.tableoid = amendment.annals_table`;
  return named(
    'amend current rows in place',
    run(sql`
      create temp table annals_amendments as
      select change.*, stored.annals_row, stored.annals_table
      from ${CHANGES} as change
      join (
        select ${selectKey(key)}, ctid as annals_row, tableoid as annals_table
        from ${table.name}
        where ${table.isCurrent}
      ) as stored on ${sameKey(keyColumns(key, 'change'), keyColumns(key, 'stored'))}
      where annals_change = 'amended'`),
    table.supersede(sql`${table.name} as stored join pg_temp.annals_amendments as amendment on ${isAmended}`),
    run(
      sql`
        update ${table.name} as stored
        set ${join(assignments)}, ${openedBy} = ${table.batch}
        from pg_temp.annals_amendments as amendment
        where ${isAmended}`,
      { batchCounts: ['opened'] },
    ),
  );
}
