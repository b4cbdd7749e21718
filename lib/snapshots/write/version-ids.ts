import { anyOf, join, type Sql, sql } from '../../database/sql.js';
import { isMoment } from '../../history/conversions.js';
import { repeat, type Step } from '../../ledger/steps.js';
import type { Pass } from '../compare/changes.js';
import { scdIdOf } from '../table.js';
import { keyColumns } from '../terms.js';

/** The id of the version that a row of the source makes. */
export function versionId({ key, updatedAt, clock }: Pass): Sql {
  return scdIdOf([...key.map(({ value }) => value), updatedAt?.value ?? localTime(clock)]);
}

/** The id of any change's version; NULL for a deletion that leaves no row. */
export function idOf(pass: Pass): Sql {
  const leavesRow = pass.node.snapshot.hardDeletes === 'new_record';
  const deletion = leavesRow ? scdIdOf([sql`annals_replaced_id`, localTime(pass.clock)]) : sql`null`;
  return sql`case annals_change when 'gone' then ${deletion} else ${versionId(pass)} end`;
}

function localTime(clock: string): Sql {
  return sql`${clock}::timestamptz::timestamp`;
}

/**
 * An id is the hash of a key and a time, so it is new unless the key has had that time before, another key is spelt
 * the same once its parts are joined, or rows of that time were hashed under another unique_key.
 */
export function mayHaveTakenId({ table, comparison: { key, keyChanged } }: Pass): Sql {
  if (keyChanged || !isMoment(table.timeType)) return sql`true`;
  const isAmbiguous =
    key.length > 1 ? keyColumns(key).map((part) => sql`coalesce(${part}::text, '') collate "C" ~ '^$|[|]'`) : [];
  const keyKnownSince = sql`(
    select max(clock) from annals.batches
    where table_id = ${table.identity.id}::uuid
      and (kind in ('adopted', 'repair') or operations @> '[{"op": "configure", "setting": "key"}]')
  )`;
  return anyOf([
    sql`(annals_change <> 'gone' and (annals_at is null or annals_at <= annals_boundary))`,
    sql`annals_at <= ${keyKnownSince}`,
    ...isAmbiguous,
  ]);
}

export function rehashTakenIds({ table, comparison }: Pass, versions: Sql): Step {
  return repeat(sql`
    update ${versions}
    set annals_id = md5(annals_id || '|')
    where ctid = any(array(
      select version from (
        select ctid as version, annals_id,
          row_number() over (partition by annals_id collate "C" order by ${join(keyColumns(comparison.key))}, annals_from) as claim
        from ${versions}
        where annals_id is not null
      ) as claims
      where claim > 1 or exists (select from ${table.name} as stored where ${table.scdId} = claims.annals_id offset 0)
    ))`);
}
