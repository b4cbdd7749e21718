import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import { isMoment } from '../../history/conversions.js';
import { closedBy, columnWithRole, type HistoryTable, openedBy } from '../../history/history-table.js';
import { refuseIf, run, type Step, when } from '../../ledger/steps.js';
import { isKeyless, keyColumns, keyText, listing, selectKey, type Term } from '../terms.js';

/** True of a row that dbt takes for current: its end is NULL, the recorded marker or the configured one. */
export function isOpenEnded(table: HistoryTable, configuredMarker: string | null): Sql {
  const { type } = columnWithRole(table.identity, table.shape.columns, 'valid_to');
  return sql`(${table.validTo} is null or ${table.validTo} in (${table.endOfCurrent}, ${configuredMarker}::${raw(type)})) is true`;
}

/** True of an end so far off that it can only be a marker that the configuration no longer has. */
export function endsInStrayMarker(table: HistoryTable): Sql {
  return isMoment(table.timeType) ? sql`(${table.validTo} > now() + interval '50 years') is true` : sql`false`;
}

/** Numbers the rows that dbt inserted or closed with this batch. */
export function adoptRows(table: HistoryTable, isOpen: Sql): Step[] {
  const { name, batch, validTo, isUnadopted } = table;
  return when(sql`exists (select from ${name} where ${isUnadopted})`, [
    run(
      sql`update ${name} set ${closedBy} = ${batch} where ${isUnadopted} and ${openedBy} is not null and not ${isOpen}`,
      {
        batchCounts: ['closed'],
      },
    ),
    run(sql`update ${name} set ${validTo} = ${table.endOfCurrent} where ${isUnadopted} and ${openedBy} is not null`),
    run(
      sql`
        update ${name}
        set ${openedBy} = ${batch},
          ${closedBy} = case when not ${isOpen} then ${batch} end,
          ${validTo} = case when ${isOpen} then ${table.endOfCurrent} else ${validTo} end
        where ${openedBy} is null`,
      { batchCounts: ['opened'] },
    ),
  ]);
}

/** Refuses a table whose rows adopted in this run break the promise that snapshots are sound. */
export function refuseDamage(table: HistoryTable, key: readonly Term[], runId: string): Step[] {
  const adopted = sql`
    select number from annals.batches
    where table_id = ${table.identity.id}::uuid and run_id = ${runId}::uuid and kind = 'adopted' and opened + closed > 0`;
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
          (${adopted}) in (${openedBy}, ${closedBy}) as adopted
        from ${table.name}
      ) as stored
      window by_key as (partition by ${join(parts)}), in_order as (by_key order by starts, ends nulls last)
    ) as judged
    where damage is not null and adopted`;
  const { name } = table.identity;
  const message = listing(
    `The rows that were written to ${name} outside annals are damaged, at these keys: `,
    damaged,
    `. Nothing was changed. Mend them, keeping the originals, with: annals repair ${name}`,
  );
  return when(sql`exists (${adopted})`, [refuseIf('damaged_history', message)]);
}

export function dataColumns({ shape }: HistoryTable): Sql[] {
  return shape.columns.filter(({ role }) => role === undefined || role === 'is_deleted').map(({ name }) => ident(name));
}
