import { ident, join, nothing, raw, type Sql, sql } from '../../database/sql.js';
import { QUERY } from '../../engine/user-sql.js';
import { widened } from '../../history/conversions.js';
import { collate } from '../../history/operations.js';
import type { Pass } from '../compare/changes.js';
import { clockAs } from '../table.js';
import { keyColumns, selectKey, type Term } from '../terms.js';

/** A time of the source's in the type of the table's. */
function inTableTime(term: Term, { table, timezone }: Pass): Sql {
  return widened(term.value, { from: term.type, to: table.timeType, timezone });
}

/** The query's rows, each with how often its key occurs. */
export function sourceRows(pass: Pass): Sql {
  const mode = pass.node.snapshot.onDuplicateKey;
  const key = join(keyColumns(pass.comparison.key));
  if (mode === 'error' || mode === 'skip') {
    const copies = pass.source.isUnique ? sql`1::bigint` : sql`count(*) over (partition by ${key})`;
    return sql`select *, ${copies} as annals_copies from (${keyedRows(pass)}) as keyed`;
  }
  const ranked = sql`
    select *, count(*) over (partition by ${key}, annals_at) as annals_copies,
      rank() over (partition by ${key} order by annals_at desc nulls last) = 1 as annals_newest
    from (${keyedRows(pass, sql`distinct on (annals_row::text)`)}) as keyed`;
  return mode === 'latest' ? sql`select * from (${ranked}) as ranked where annals_newest` : ranked;
}

/** The query's rows in the table's types, with their key, their checked values and their times. */
function keyedRows(pass: Pass, distinct: Sql = nothing): Sql {
  const { fed, comparison, updatedAt, table, timezone, node, source } = pass;
  const typed = fed.map(
    ({ name, type, queryType, collation }) =>
      sql`${widened(ident(name), { from: queryType, to: type, timezone })}${collate(collation)} as ${ident(name)}`,
  );
  // A chain is told from what is already recorded by its time, whatever the strategy.
  const chains = node.snapshot.onDuplicateKey === 'history';
  const time = comparison.time ?? (chains && !comparison.learnsTime ? updatedAt : undefined);
  const derived = [
    selectKey(comparison.key),
    ...checkedValues(comparison.checked),
    sql`${updatedAt ? inTableTime(updatedAt, pass) : clockAs(table.timeType, pass.clock)} as annals_at`,
    sql`${time ? inTableTime(time, pass) : sql`null::${raw(table.timeType)}`} as annals_time`,
  ];
  const recent = source.since && updatedAt ? sql` where ${updatedAt.value} >= ${source.since}` : nothing;
  return sql`select ${distinct} *, ${join(derived)} from (select ${join(typed)} from ${QUERY}) as annals_row${recent}`;
}

export function checkedValues(checked: readonly Term[]): Sql[] {
  return checked.map(({ comparable }, index) => sql`${comparable} as annals_check_${index + 1}`);
}
