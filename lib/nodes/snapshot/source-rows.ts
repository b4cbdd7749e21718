import { ident, join, nothing, raw, type Sql, sql } from '../../database/sql.js';
import { widened } from '../../history/conversions.js';
import { collate } from '../../history/operations.js';
import { QUERY } from '../user-sql.js';
import type { Pass } from './changes.js';
import { clockAs } from './table.js';
import { keyColumns, selectKey, type Term } from './terms.js';

/** A time of the source's in the type of the table's. */
function inTableTime(term: Term, { table, timezone }: Pass): Sql {
  return widened(term.value, { from: term.type, to: table.timeType, timezone });
}

/** The query's rows in the table's types, with their key, their times and how often the key occurs. */
export function sourceRows(pass: Pass): Sql {
  const { fed, comparison, updatedAt, table, timezone, node, source } = pass;
  const mode = node.snapshot.onDuplicateKey;
  const key = join(keyColumns(comparison.key));
  const typed = fed.map(
    ({ name, type, queryType, collation }) =>
      sql`${widened(ident(name), { from: queryType, to: type, timezone })}${collate(collation)} as ${ident(name)}`,
  );
  // A chain is told from what is already recorded by its time, whatever the strategy.
  const time = comparison.time ?? (mode === 'history' && !comparison.learnsTime ? updatedAt : undefined);
  const derived = [
    selectKey(comparison.key),
    ...checkedValues(comparison.checked),
    sql`${updatedAt ? inTableTime(updatedAt, pass) : clockAs(table.timeType, pass.clock)} as annals_at`,
    sql`${time ? inTableTime(time, pass) : sql`null::${raw(table.timeType)}`} as annals_time`,
  ];
  const isOrdered = mode === 'latest' || mode === 'history';
  const distinct = isOrdered ? sql`distinct on (annals_row::text)` : nothing;
  const recent = source.since && updatedAt ? sql` where ${updatedAt.value} >= ${source.since}` : nothing;
  const rows = sql`select ${distinct} *, ${join(derived)} from (select ${join(typed)} from ${QUERY}) as annals_row${recent}`;
  const copies = source.isUnique ? sql`1::bigint` : sql`count(*) over (partition by ${key})`;
  if (!isOrdered) return sql`select *, ${copies} as annals_copies from (${rows}) as keyed`;

  const ranked = sql`
    select *, count(*) over (partition by ${key}, annals_at) as annals_copies,
      rank() over (partition by ${key} order by annals_at desc nulls last) = 1 as annals_newest
    from (${rows}) as keyed`;
  return mode === 'latest' ? sql`select * from (${ranked}) as ranked where annals_newest` : ranked;
}

export function checkedValues(checked: readonly Term[]): Sql[] {
  return checked.map(({ comparable }, index) => sql`${comparable} as annals_check_${index + 1}`);
}
