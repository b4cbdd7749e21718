/** The comparison by row age: only the keys of rows that were written since the last read are looked up. */
import { anyOf, join, lines, nothing, type Sql, sql } from '../../database/sql.js';
import { QUERY } from '../../engine/user-sql.js';
import { FRESH_QUERY, liveKeysAtLastRead } from '../../ledger/source-reads.js';
import { joinable, keyColumns, sameKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { keyedRows } from '../source/rows.js';
import { changeValues, ignoresValues, mayHideDuplicates } from './classify.js';
import { currentRows, lookUpJoin } from './joins.js';

export function compareFreshRows(snapshot: SnapshotRun): Sql {
  const tracksDeletions = snapshot.node.snapshot.hardDeletes !== 'ignore';
  return sql`
    with ${lines(touchedRows(snapshot, tracksDeletions))}
    current_rows as not materialized (
      ${currentRows(snapshot)}
    ),
    compared as (
      select
        ${changeValues(snapshot, { isTouched: ignoresValues(snapshot) && sql`true` })}
      ${lookUpJoin(snapshot)}
    )
    select * from compared where annals_change is not null
    ${tracksDeletions ? lines([sql`union all`, goneKeys(snapshot)]) : nothing}`;
}

/** Defines `source_rows`: the fresh rows, and all others that may have the key of one. */
function touchedRows(snapshot: SnapshotRun, needsAllRows: boolean): Sql[] {
  const { source, rules } = snapshot;
  const parts = keyColumns(rules.key);
  const allRows = sql`
    all_rows as not materialized (
      ${keyedRows(snapshot)}
    ),`;
  const freshRows = keyedRows(snapshot, { query: FRESH_QUERY });
  if (source.isUnique && !mayHideDuplicates(snapshot)) {
    const sourceRows = sql`
      source_rows as not materialized (
        select *, 1::bigint as annals_copies
        from (
          ${freshRows}
        ) as keyed
      ),`;
    return needsAllRows ? [allRows, sourceRows] : [sourceRows];
  }

  const hasNullPart = sql`num_nulls(${join(parts)}) > 0`;
  const key = join(joinable(parts));
  const touched = source.isUnique
    ? sql`
        select *, 1::bigint as annals_copies from fresh_rows where not ${hasNullPart}
        union all
        select *, 1 from all_rows where ${hasNullPart} and exists (select from fresh_rows where ${hasNullPart})`
    : sql`
        select *, count(*) over (partition by ${join(parts)}) as annals_copies
        from (
          select * from all_rows where exists (select from fresh_rows) and (${key}) in (select ${key} from fresh_rows)
          ${parts.length === 1 ? sql`union all select * from fresh_rows where ${hasNullPart}` : nothing}
        ) as touched`;
  const sourceRows = sql`
    fresh_rows as materialized (
      ${freshRows}
    ),
    source_rows as not materialized (
      ${touched}
    ),`;
  return [allRows, sourceRows];
}

/**
 * A deletion leaves no fresh row. But if the source has as many rows as it had keys, plus the new ones, nothing was
 * deleted, and the keys need no comparing. Duplicates, and erased keys that the source still has, would spoil that count.
 */
function goneKeys(snapshot: SnapshotRun): Sql {
  const { table, rules, erasures } = snapshot;
  const arrived = sql`(select count(*) from compared where annals_change in ('new', 'revived'))`;
  const mayHaveLostKeys = anyOf([
    erasures.length > 0 && sql`true`,
    sql`exists (select from compared where annals_copies > 1 or num_nulls(${join(keyColumns(rules.key))}) > 0)`,
    sql`(select count(*) from ${QUERY}) is distinct from ${liveKeysAtLastRead(table.identity.id)} + ${arrived}`,
  ]);
  const isSameKey = sameKey(keyColumns(rules.key, 'all_rows'), keyColumns(rules.key, 'current_rows'));
  return sql`
    select
      ${changeValues(snapshot)}
    from (
      select * from current_rows
      where ${mayHaveLostKeys}
        and not annals_deleted
        and not exists (select from all_rows where ${isSameKey})
    ) as stored
    left join (select *, 1::bigint as annals_copies from all_rows) as source on false`;
}
