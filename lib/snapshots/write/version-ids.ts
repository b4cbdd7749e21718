import { anyOf, join, type Sql, sql } from '../../database/sql.js';
import { isMoment } from '../../history/conversions.js';
import { lastClockOfOtherKey } from '../../ledger/snapshots.js';
import { repeat, type Step } from '../../ledger/steps.js';
import { keyColumns } from '../keys.js';
import { scdIdOf } from '../meta-columns.js';
import type { SnapshotRun } from '../snapshot-run.js';

/** The id of the version that a row of the source makes. */
export function versionId(snapshot: SnapshotRun, clock: string | Sql = snapshot.clock): Sql {
  const { key, updatedAt } = snapshot;
  return scdIdOf([...key.map(({ value }) => value), updatedAt?.value ?? localTime(clock)]);
}

/** The id of any change's version; NULL for a deletion that leaves no row. */
export function idOf(snapshot: SnapshotRun, clock: string | Sql = snapshot.clock): Sql {
  const leavesRow = snapshot.node.snapshot.hardDeletes === 'new_record';
  const deletion = leavesRow ? scdIdOf([sql`annals_replaced_id`, localTime(clock)]) : sql`null`;
  return sql`
    case annals_change
      when 'gone' then ${deletion}
      else ${versionId(snapshot, clock)}
    end`;
}

function localTime(clock: string | Sql): Sql {
  return sql`${clock}::timestamptz::timestamp`;
}

/**
 * An id is the hash of a key and a time, so it is new unless the key has had that time before, another key is spelt
 * the same once its parts are joined, or rows of that time were hashed under another unique_key.
 * `isLater`: the rows are known to be later than their key's last version.
 */
export function mayHaveTakenId({ table, rules }: SnapshotRun, { isLater }: { readonly isLater: boolean }): Sql {
  if (rules.keyChanged || !isMoment(table.timeType)) return sql`true`;
  const parts = rules.key.length > 1 ? keyColumns(rules.key) : [];
  return anyOf([
    !isLater && sql`(annals_change <> 'gone' and (annals_at is null or annals_at <= annals_boundary))`,
    sql`annals_at <= ${lastClockOfOtherKey(table.identity.id)}`,
    ...parts.map((part) => sql`coalesce(${part}::text, '') collate "C" ~ '^$|[|]'`),
  ]);
}

export function rehashTakenIds({ table, rules }: SnapshotRun, versions: Sql): Step {
  return repeat(sql`
    update ${versions}
    set annals_id = md5(annals_id || '|')
    where ctid = any(array(
      select version
      from (
        select ctid as version, annals_id,
          row_number() over (partition by annals_id collate "C" order by ${join(keyColumns(rules.key))}, annals_from) as turn
        from ${versions}
        where annals_id is not null
      ) as ids
      where turn > 1 or exists (select from ${table.name} as stored where ${table.scdId} = ids.annals_id offset 0)
    ))`);
}
