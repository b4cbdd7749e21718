import { ident, join, nothing, type Sql, sql, wrapped } from '../../database/sql.js';
import { QUERY } from '../../engine/user-sql.js';
import { widened } from '../../history/conversions.js';
import { collate } from '../../history/operations.js';
import { withTokens } from '../../history/tokens.js';
import { keyColumns, selectKey } from '../keys.js';
import { clockAs } from '../meta-columns.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { selectCheckedExpressions, type Term } from '../terms.js';

interface RowOptions {
  /** More values of each row. */
  readonly also?: readonly Sql[];
  readonly isDistinct?: true;
  /** A view with the columns of the node's query. */
  readonly query?: Sql;
}

/** The query's rows, each with how often its key occurs. */
export function sourceRows(snapshot: SnapshotRun): Sql {
  const mode = snapshot.node.snapshot.onDuplicateKey;
  const key = join(keyColumns(snapshot.rules.key));
  if (mode === 'error' || mode === 'skip') {
    if (snapshot.source.isUnique) return keyedRows(snapshot, { also: [sql`1::bigint as annals_copies`] });
    return sql`
      select *, count(*) over (partition by ${key}) as annals_copies
      from (
        ${keyedRows(snapshot)}
      ) as keyed`;
  }
  const ranked = sql`
    select *, count(*) over (partition by ${key}, annals_at) as annals_copies,
      rank() over (partition by ${key} order by annals_at desc nulls last) = 1 as annals_newest
    from (
      ${keyedRows(snapshot, { isDistinct: true })}
    ) as keyed`;
  if (mode === 'history') return ranked;
  return sql`
    select *
    from (
      ${ranked}
    ) as ranked
    where annals_newest`;
}

/** The time that is compared with a current row's `dbt_updated_at`, if any is. */
export function comparedTime({ node, rules, updatedAt }: SnapshotRun): Term | undefined {
  // Where all of a key's rows are kept, their times tell them from what is already recorded, whatever the strategy.
  const keepsAllRows = node.snapshot.onDuplicateKey === 'history';
  return rules.time ?? (keepsAllRows && !rules.takesSourceTime ? updatedAt : undefined);
}

/** The query's rows in the table's types and with tokens for erased values, with their key, their checked values and their times. */
export function keyedRows(snapshot: SnapshotRun, { also = [], isDistinct, query = QUERY }: RowOptions = {}): Sql {
  const { queryColumns, rules, updatedAt, table, timezone, source, clock } = snapshot;
  const inTableTime = (term: Term): Sql => widened(term.value, { from: term.type, to: table.timeType, timezone });
  const typed = queryColumns.map(({ name, type, queryType, collation }) => {
    const column = ident(name);
    if (type === queryType && collation === undefined) return column;
    return sql`${widened(column, { from: queryType, to: type, timezone })}${collate(collation)} as ${column}`;
  });
  const time = comparedTime(snapshot);
  const derived = [
    selectKey(rules.key),
    ...selectCheckedExpressions(rules.checked),
    sql`${updatedAt ? inTableTime(updatedAt) : clockAs(table.timeType, clock)} as annals_at`,
    ...(time ? [sql`${inTableTime(time)} as annals_time`] : []),
    ...also,
  ];
  const isRecent = source.since && updatedAt && sql`where ${updatedAt.value} >= ${source.since}`;
  return sql`
    select ${isDistinct ? sql`distinct on (annals_row::text) ` : nothing}*,
      ${wrapped(derived)}
    from ${withTokens(snapshot.tokens, queryColumns, sql`(select ${join(typed)} from ${query})`)} as annals_row
    ${isRecent || nothing}`;
}
