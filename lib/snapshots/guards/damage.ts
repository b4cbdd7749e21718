import { join, sql } from '../../database/sql.js';
import { closedBy, openedBy } from '../../history/history-table.js';
import { batchAdoptedIn } from '../../ledger/snapshots.js';
import { named, refuseIf, type Step, when } from '../../ledger/steps.js';
import { isKeyless, keyColumns, keyText, selectKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { endsInStrayMarker } from '../write/adoption.js';

/** Refuses a table whose rows adopted in this run break the promise that snapshots are sound. */
export function guardAdoptedRows({ table, rules: { key }, runId }: SnapshotRun): Step[] {
  const adopted = batchAdoptedIn(table.identity.id, runId);
  const parts = keyColumns(key);
  const damaged = sql`
    select distinct format('%s (%s)', ${keyText(parts)}, damage) as item
    from (
      select ${join(parts)},
        case
          when ${isKeyless(parts)} then 'no key'
          when starts is null then 'no start'
          when stray then 'an end marker that the configuration lacks'
          when count(*) filter (where ends is null) over by_key > 1 then 'several current versions'
          when ends < starts then 'a version that ends before it starts'
          when lead(starts) over in_order < ends or (ends is null and lead(true) over in_order) then 'overlapping versions'
          when id is null or count(*) over (partition by id) > 1 then 'a repeated or missing id'
        end as damage,
        bool_or(adopted) over by_key as adopted
      from (
        select ${selectKey(key)}, ${table.scdId} as id, ${table.validFrom} as starts,
          case when ${table.isClosed} then ${table.validTo} end as ends,
          ${table.isClosed} and ${endsInStrayMarker(table)} as stray,
          (
            ${adopted}
          ) in (${openedBy}, ${closedBy}) as adopted
        from ${table.name}
      ) as stored
      window by_key as (partition by ${join(parts)}), in_order as (by_key order by starts, ends nulls last)
    ) as judged
    where damage is not null and adopted`;
  const { name } = table.identity;
  const refusal = refuseIf('damaged_history', {
    before: `The rows that were written to ${name} outside annals are damaged, at these keys: `,
    items: damaged,
    after: `. Nothing was changed. Mend them, keeping the originals, with: annals repair ${name}`,
  });
  return named('check the adopted rows', when(sql`exists (${adopted})`, [refusal]));
}
