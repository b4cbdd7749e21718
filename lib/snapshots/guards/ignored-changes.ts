import { ident, join, type Sql, sql } from '../../database/sql.js';
import { named, run, type Step, warnIf, when } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import { ignoresValues } from '../compare/fresh-rows.js';
import { hasKeyOf } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { objectionToRowAge } from '../source/row-age.js';

const SHOWN_COLUMNS = 10;

/** Counts the rows that were written with other values and the same `updated_at`. A whole read does not stage them. */
export function warnOfIgnoredChanges(snapshot: SnapshotRun): Step[] {
  const { node, table, rules, queryColumns, claim } = snapshot;
  if (!ignoresValues(snapshot) || (objectionToRowAge(snapshot) && !snapshot.capture) || !claim.last) return [];
  const cells = (alias: Sql): Sql =>
    sql`array[${join(queryColumns.map(({ name }) => sql`${alias}.${ident(name)}::text collate "default"`))}]`;
  const message = sql`
    with differences as (
      select change.ctid as staged, cell.name, cell.place
      from ${CHANGES} as change
      cross join lateral (
        select ${cells(sql`stored`)} as annals_cells
        from ${table.name} as stored
        where ${table.isCurrent} and ${hasKeyOf(rules.key, 'change')}
        offset 0
      ) as stored
      cross join unnest(array[${join(queryColumns.map(({ name }) => sql`${name}`))}], annals_cells, ${cells(sql`change`)})
        with ordinality as cell (name, earlier, later, place)
      where annals_change = 'touched' and cell.earlier is distinct from cell.later
    )
    select format(
      'In %s, %s changed while updated_at stayed the same (in %s). The timestamp strategy records no such change, as in dbt. '
      'To record them, set meta.annals.also_check to these columns, or to all.',
      ${node.name}::text,
      count(distinct staged) || case count(distinct staged) when 1 then ' row' else ' rows' end,
      array_to_string(array(select name from differences group by name, place order by place limit ${SHOWN_COLUMNS}), ', ')
    )
    from differences
    having count(*) > 0`;
  return named(
    'warn of changes that left updated_at alone',
    when(sql`exists (select from ${CHANGES} where annals_change = 'touched')`, [
      warnIf('changes_ignored', message),
      run(sql`delete from ${CHANGES} where annals_change = 'touched'`),
    ]),
  );
}
