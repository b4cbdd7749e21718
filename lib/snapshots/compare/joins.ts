import { lines, raw, type Sql, sql } from '../../database/sql.js';
import { keyColumns, sameKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { sourceRows } from '../source/rows.js';
import { changeValues, storedValues } from './classify.js';

/** One join of the whole source with all current rows. It always applies. */
export function joinAll(snapshot: SnapshotRun): Sql {
  const fits = snapshot.indexes.valuesIndex?.fits;
  // The rows that are too large for the index of values have an index of their own.
  const current = fits
    ? lines([currentRows(snapshot, fits), sql`union all`, currentRows(snapshot, sql`not ${fits}`)])
    : currentRows(snapshot);
  return changesFrom(snapshot, current, [joinOnKey(snapshot, sql`source_rows`, sql`current_rows`)]);
}

/** For a key of one part. Its halves are joined side by side, and NULL, which is in neither, apart. */
export function mergeHalves(snapshot: SnapshotRun, middleKey: string): Sql {
  const middle = sql`${middleKey}::${raw(snapshot.rules.key[0]?.type ?? 'text')}`;
  const joins = [sql`< ${middle}`, sql`>= ${middle}`, sql`is not distinct from null`].map((range) => {
    const inRange = (rows: Sql): Sql => sql`(select * from ${rows} where annals_key_1 ${range})`;
    return joinOnKey(snapshot, inRange(sql`source_rows`), inRange(sql`current_rows`));
  });
  return changesFrom(snapshot, currentRows(snapshot, snapshot.indexes.valuesIndex?.fits), joins);
}

export function lookUpEach(snapshot: SnapshotRun): Sql {
  return changesFrom(snapshot, currentRows(snapshot), [lookUpJoin(snapshot)]);
}

/** `offset 0` keeps the planner from reading all current rows for the few of the source. */
export function lookUpJoin({ rules: { key } }: SnapshotRun): Sql {
  const isSameKey = sameKey(keyColumns(key, 'current_rows'), keyColumns(key, 'source'));
  return sql`
    from source_rows as source
    left join lateral (select * from current_rows where ${isSameKey} offset 0) as stored on true`;
}

export function currentRows(snapshot: SnapshotRun, condition?: Sql): Sql {
  const { table } = snapshot;
  return sql`
    select ${storedValues(snapshot)}
    from ${table.name} as stored
    where ${condition ? sql`${table.isCurrent} and ${condition}` : table.isCurrent}`;
}

function joinOnKey({ rules: { key }, node, source }: SnapshotRun, sourceSide: Sql, storedSide: Sql): Sql {
  const seesDeletions = node.snapshot.hardDeletes !== 'ignore' && !source.since;
  return sql`
    from ${sourceSide} as source
    ${raw(seesDeletions ? 'full' : 'left')} join ${storedSide} as stored
      on ${sameKey(keyColumns(key, 'source'), keyColumns(key, 'stored'))}`;
}

/** The changes from joins of `source` with `stored`, which together have each key once. */
function changesFrom(snapshot: SnapshotRun, current: Sql, joins: readonly Sql[]): Sql {
  const changes = joins.map(
    (join) => sql`
      select *
      from (
        select
          ${changeValues(snapshot)}
        ${join}
      ) as compared
      where annals_change is not null`,
  );
  return sql`
    with source_rows as not materialized (
      ${sourceRows(snapshot)}
    ),
    current_rows as not materialized (
      ${current}
    )
    ${lines(changes.flatMap((part, index) => (index === 0 ? [part] : [sql`union all`, part])))}`;
}
