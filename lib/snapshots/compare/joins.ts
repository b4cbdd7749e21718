import { raw, type Sql, sql } from '../../database/sql.js';
import { keyColumns, sameKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { sourceRows } from '../source/rows.js';
import { changeValues, storedValues } from './classify.js';

/** One join of the whole source with all current rows. It always applies. */
export function joinAll(snapshot: SnapshotRun): Sql {
  const { rules, node, source } = snapshot;
  const seesDeletions = node.snapshot.hardDeletes !== 'ignore' && !source.since;
  const join = sql`
    from source_rows as source
    ${raw(seesDeletions ? 'full' : 'left')} join current_rows as stored
      on ${sameKey(keyColumns(rules.key, 'source'), keyColumns(rules.key, 'stored'))}`;
  return changesFrom(snapshot, join);
}

export function lookUpEach(snapshot: SnapshotRun): Sql {
  return changesFrom(snapshot, lookUpJoin(snapshot));
}

/** `offset 0` keeps the planner from reading all current rows for the few of the source. */
export function lookUpJoin({ rules: { key } }: SnapshotRun): Sql {
  const isSameKey = sameKey(keyColumns(key, 'current_rows'), keyColumns(key, 'source'));
  return sql`
    from source_rows as source
    left join lateral (select * from current_rows where ${isSameKey} offset 0) as stored on true`;
}

export function currentRows(snapshot: SnapshotRun): Sql {
  const { table } = snapshot;
  return sql`
    select ${storedValues(snapshot)}
    from ${table.name} as stored
    where ${table.isCurrent}`;
}

/** The changes from a join of `source` with `stored`. */
function changesFrom(snapshot: SnapshotRun, join: Sql): Sql {
  return sql`
    with source_rows as not materialized (
      ${sourceRows(snapshot)}
    ),
    current_rows as not materialized (
      ${currentRows(snapshot)}
    )
    select *
    from (
      select
        ${changeValues(snapshot)}
      ${join}
    ) as compared
    where annals_change is not null`;
}
