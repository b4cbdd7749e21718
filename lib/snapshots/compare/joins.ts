import { ident, join, lines, raw, type Sql, sql } from '../../database/sql.js';
import { keyColumns, sameKey, selectKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { sourceRows } from '../source/rows.js';
import { changeValues, ignoresValues, storedValues } from './classify.js';

const SAMPLE_BYTES = 4_000_000;

/** One join of the whole source with all current rows. It always applies. */
export function joinAll(snapshot: SnapshotRun): Sql {
  const { rules, node, source, table } = snapshot;
  const seesDeletions = node.snapshot.hardDeletes !== 'ignore' && !source.since;
  const isSameKey = (alias: string): Sql => sameKey(keyColumns(rules.key, 'source'), keyColumns(rules.key, alias));
  const joined = sql`
    from source_rows as source
    ${raw(seesDeletions ? 'full' : 'left')} join current_rows as stored
      on ${isSameKey('stored')}`;
  if (!findsIgnoredChanges(snapshot)) return changesFrom(snapshot, joined);

  // Reading the values of all current rows would take about as long again, only for a warning.
  const sample = sql`
    left join (
      select ${selectKey(rules.key)}, ${watchedValues(snapshot, 'stored')} as annals_values
      from ${table.name} as stored
      tablesample system (least(100, 100.0 * ${SAMPLE_BYTES} / greatest(1, pg_relation_size(${table.name.text}))))
      where ${table.isCurrent}
    ) as sampled on ${isSameKey('sampled')}`;
  const differs = sql`sampled.annals_values is not null and sampled.annals_values <> ${watchedValues(snapshot, 'source')}`;
  return changesFrom(snapshot, lines([joined, sample]), differs);
}

/** The first run after a change of columns or configuration leaves that to the next. */
function findsIgnoredChanges(snapshot: SnapshotRun): boolean {
  const { claim, keepsShape, indexes, watched } = snapshot;
  return (
    ignoresValues(snapshot) && claim.last !== undefined && keepsShape && indexes.keyIsIndexed && watched.length > 0
  );
}

function watchedValues({ watched }: SnapshotRun, alias: string): Sql {
  return sql`row(${join(watched.map(({ name }) => sql`${raw(alias)}.${ident(name)}`))})::text collate "C"`;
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
function changesFrom(snapshot: SnapshotRun, from: Sql, isTouched?: Sql): Sql {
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
        ${changeValues(snapshot, { isTouched })}
      ${from}
    ) as compared
    where annals_change is not null`;
}
