import { ident, join, type Sql, sql } from '../../database/sql.js';
import { openedBy } from '../../history/history-table.js';
import { spelt } from '../../history/tokens.js';
import { wasReadByRun } from '../../ledger/snapshots.js';
import { named, run, type Step, warnIf, when } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import { ignoresValues } from '../compare/classify.js';
import { hasKeyOf } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';

const SHOWN_COLUMNS = 10;

/**
 * Counts the rows that have other values and the same `updated_at`. A whole read of a large table stages only a sample
 * of them. A stored NULL counts only if a run of annals read it, since the column may have come after the row.
 */
export function warnOfIgnoredChanges(snapshot: SnapshotRun): Step[] {
  const { node, table, rules, watched, claim } = snapshot;
  if (!ignoresValues(snapshot) || !claim.last) return [];
  const cells = (alias: Sql): Sql =>
    sql`array[${join(watched.map(({ name, type }) => sql`${spelt(sql`${alias}.${ident(name)}`, type)} collate "default"`))}]::text[]`;
  const names = sql`array[${join(watched.map(({ name }) => sql`${name}`))}]::text[]`;
  const ids = sql`array[${join(watched.map(({ id }) => sql`${id}`))}]::integer[]`;
  const message = sql`
    with differences as (
      select change.ctid as staged, cell.name, cell.place
      from ${CHANGES} as change
      cross join lateral (
        select ${cells(sql`stored`)} as annals_cells, ${openedBy}
        from ${table.name} as stored
        where ${table.isCurrent} and ${hasKeyOf(rules.key, 'change')}
        offset 0
      ) as stored
      cross join unnest(${names}, ${ids}, annals_cells, ${cells(sql`change`)})
        with ordinality as cell (name, id, earlier, later, place)
      where annals_change = 'touched' and cell.earlier is distinct from cell.later
        and (cell.earlier is not null or ${wasReadByRun(table.identity.id, sql`stored.${openedBy}`, sql`cell.id`)})
    )
    select format(
      'In %s, at least %s changed while updated_at stayed the same (in %s). The timestamp strategy records no such change, as in dbt. '
      'To record them, set meta.annals.also_check to these columns, or to all. To ignore them, list them in meta.annals.check_except.',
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
