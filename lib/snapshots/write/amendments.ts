import { ident, join, type Sql, sql } from '../../database/sql.js';
import { openedBy } from '../../history/history-table.js';
import { run, type Step } from '../../ledger/steps.js';
import { CHANGES, type Pass, respeltValues } from '../compare/changes.js';
import { keyColumns, sameKey, selectKey } from '../terms.js';

/** Current rows learn what the new configuration looks at. They keep their version, and the old row is kept aside. */
export function amendRows(pass: Pass): Step[] {
  const { table, fed } = pass;
  const { key, learnt, learnsTime } = pass.comparison;
  const respelt = respeltValues(pass);
  const assignments: Sql[] = [
    ...fed.flatMap(({ id, name }) => {
      const column = ident(name);
      const reasons = [
        ...(learnt.some((one) => one.id === id) ? [sql`stored.${column} is not distinct from null`] : []),
        ...(respelt.some((one) => one.column.id === id) ? [sql`amendment.annals_respelt_${id}`] : []),
      ];
      if (reasons.length === 0) return [];
      return sql`${column} = case when ${join(reasons, ' or ')} then amendment.${column} else stored.${column} end`;
    }),
    ...(learnsTime ? [sql`${table.updatedAt} = amendment.annals_at`] : []),
  ];
  if (assignments.length === 0) return [];

  const isAmended = sql`stored.ctid = amendment.annals_row and stored.tableoid = amendment.annals_table`;
  return [
    run(sql`
      create temp table annals_amendments as
      select change.*, stored.annals_row, stored.annals_table
      from ${CHANGES} as change
      join (
        select ${selectKey(key)}, ctid as annals_row, tableoid as annals_table from ${table.name} where ${table.isCurrent}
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
  ];
}
