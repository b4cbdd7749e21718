import { ident, join, type Sql, sql } from '../../database/sql.js';
import { findColumn } from '../../engine/expressions.js';
import { isNumber } from '../../history/column-types.js';
import { isInQuery } from '../../history/columns.js';
import { isMoment } from '../../history/conversions.js';
import { renameChain } from '../../history/evolution.js';
import type { HistoryColumn } from '../../ledger/batches.js';
import { named, refuseIf, type Step } from '../../ledger/steps.js';
import { keyColumns, sameKey, selectKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { sourceRows } from '../source/rows.js';

const COMPARED_ROWS = 100_000;

/**
 * A renamed column that is taken for two splits its history, and models that read either get NULLs.
 * `isLate`: the rows are an extract from before the last run, so its column is the one with the old name.
 */
export function guardUndeclaredRenames(snapshot: SnapshotRun, { isLate = false } = {}): Step[] {
  const { node, table, claim, rules, queryColumns } = snapshot;
  const { renamed, dropped } = node.snapshot;
  const wasInQuery = ({ id }: HistoryColumn): boolean => claim.columns.some((one) => one.id === id && isInQuery(one));
  const isDropped = (column: HistoryColumn): boolean =>
    dropped.some((name) => findColumn(name, [column]) || name === column.name);
  const isDeclared = (column: HistoryColumn): boolean =>
    isDropped(column) ||
    renameChain(column.name, renamed).some((name) => queryColumns.some((one) => one.name === name));
  const left = table.dataColumns.filter((column) => wasInQuery(column) && !isInQuery(column) && !isDeclared(column));
  const arrived = queryColumns.filter((column) => !wasInQuery(column) && !(isLate && isDropped(column)));
  if (left.length === 0 || arrived.length === 0) return [];

  const names = (columns: readonly HistoryColumn[]): Sql =>
    sql`array[${join(columns.map(({ name }) => sql`${name}`))}]`;
  // Some rows may have changed as well. Two flags can agree in half their rows by chance, so they must agree in more.
  const pairs = sql`
    with rows as materialized (
      select row_number() over () as place, stored.cells as earlier, source.cells as later
      from (
        select ${selectKey(rules.key)}, ${cells(left)} as cells from ${table.name} where ${table.isCurrent}
      ) as stored
      join (
        select ${join(keyColumns(rules.key))}, ${cells(arrived)} as cells
        from (
          ${sourceRows(snapshot)}
        ) as keyed
      ) as source on ${sameKey(keyColumns(rules.key, 'source'), keyColumns(rules.key, 'stored'))}
      where num_nonnulls(variadic stored.cells) > 0
      limit ${COMPARED_ROWS}
    ),
    earlier as (
      select place, name, value, count(*) over (partition by name) as known
      from rows, unnest(${names(left)}, earlier) as cell (name, value)
      where value is not null
    )
    select format('%s: %s', ${isLate ? sql`later.name, earlier.name` : sql`earlier.name, later.name`}) as item
    from earlier
    join (select place, name, value from rows, unnest(${names(arrived)}, later) as cell (name, value)) as later using (place, value)
    group by earlier.name, later.name, known
    having count(*) >= known * case when count(distinct value) > 2 then 0.5 else 0.9 end`;
  const refusal = refuseIf('rename_undeclared', {
    before: `A column left the query of ${node.name} as another arrived with the same values. If it was renamed, set meta.annals.renamed: {`,
    items: pairs,
    after: '}. If it is no rename, list the old column in meta.annals.dropped. Nothing was changed.',
  });
  return named('check that no column was renamed without saying so', refusal);
}

/** As texts that stay equal if the column was retyped too. */
function cells(columns: readonly HistoryColumn[]): Sql {
  const texts = columns.map(({ name, type }) => {
    const column = ident(name);
    const value = isNumber(type)
      ? sql`trim_scale(${column}::numeric)`
      : isMoment(type)
        ? sql`${column}::timestamptz`
        : column;
    return sql`${value}::text collate "default"`;
  });
  return sql`array[${join(texts)}]`;
}
