import { join, nothing, raw, type Sql, sql } from '../../../database/sql.js';
import { isMoment } from '../../../history/conversions.js';
import { batchesOfRuns } from '../../../ledger/observations.js';
import { latestSightings, sightingHash } from '../../../ledger/sightings.js';
import { named, run, type Step } from '../../../ledger/steps.js';
import { keyColumns, selectKey } from '../../keys.js';
import { type Splice, timeOf } from './splice.js';

/**
 * A row for each version, with its key and its place in the table:
 *
 * - `annals_turn` numbers a key's versions
 * - `annals_seen` and `annals_ended` are the clocks of the observations that began and ended it
 * - `annals_from` and `annals_until` are its place among the observations, which never runs backwards
 * - `annals_left`: it ended because its key left the source, and no row stands for that
 * - `annals_twins` counts the key's versions that have its `dbt_updated_at`, and so the same hash
 */
export const DATED: Sql = raw('pg_temp.annals_dated');

export function dateVersions(splice: Splice): Step[] {
  const { key, table, updatedAt, unknown, action } = splice;
  const parts = join(keyColumns(key));
  // Where the observations are not known, an extract's row is placed by its own time.
  const isByOwnTime = unknown !== undefined && action === 'add' && isMoment(table.timeType);
  const [from, until] = isByOwnTime
    ? [sql`annals_start::timestamptz`, sql`annals_end::timestamptz`]
    : [sql`min(annals_seen) over (in_order rows between current row and unbounded following)`, sql`annals_ended`];
  const dated = sql`
    create temp table annals_dated as
    select *, case when annals_left then least(${until}, annals_next) else annals_next end as annals_until
    from (
      select *, lead(annals_from) over in_order as annals_next,
        annals_end is not null and not annals_deleted and (
          lead(annals_start) over in_order is distinct from annals_end
          or (lead(annals_from) over in_order > ${until} and not lead(annals_deleted) over in_order)
        ) as annals_left
      from (
        select *, row_number() over in_order as annals_turn, ${from} as annals_from,
          lag(annals_id) over in_order as annals_replaced_id,
          count(*) over (partition by ${parts}, annals_at) as annals_twins
        from (
          ${updatedAt ? seenByBatches(splice) : seenByClock(splice)}
        ) as versions
        window in_order as (partition by ${parts} order by annals_end nulls last, annals_start, annals_seen, annals_at)
      ) as versions
      window in_order as (partition by ${parts} order by annals_turn)
    ) as versions`;
  return named('find the observations that began and ended each version', run(dated), run(sql`analyze ${DATED}`));
}

/** True of a row of {@link DATED} that was current, and no deletion, after the observations up to the splice's time. */
export function wasCurrent(splice: Splice): Sql {
  const time = timeOf(splice, splice.clock);
  return sql`(annals_from <= ${time} and (annals_until is null or annals_until > ${time}) and not annals_deleted)`;
}

function versions({ table, key }: Splice): Sql {
  return sql`
    select ctid as annals_row, tableoid as annals_table, ${selectKey(key)}, ${table.scdId}::text as annals_id,
      ${table.updatedAt} as annals_at, ${table.validFrom} as annals_start, ${table.isDeleted} as annals_deleted,
      case when ${table.isClosed} then ${table.validTo}::${raw(table.timeType)} end as annals_end
    from ${table.name}`;
}

function seenByClock(splice: Splice): Sql {
  const { previous, unknown, takenOut } = splice;
  const [from, until] = [timeOf(splice, previous?.clock ?? '-infinity'), timeOf(splice, splice.clock)];
  // A run is taken out together with the transactions that it captured.
  const clock = (time: Sql): Sql =>
    takenOut?.isCaptured
      ? sql`case when ${time} > ${from} and ${time} < ${until} then ${until} else ${time} end`
      : time;
  const isRecent = previous && !unknown && sql`annals_end::timestamptz >= ${from}`;
  return sql`
    select *, ${clock(sql`annals_start::timestamptz`)} as annals_seen, ${clock(sql`annals_end::timestamptz`)} as annals_ended
    from (
      ${versions(splice)}
    ) as stored
    ${isRecent ? sql`where annals_end is null or ${isRecent}` : nothing}`;
}

/**
 * A version was seen by the first run that wrote a row of its id, unless a splice has said otherwise since. One that
 * no run wrote is dbt's, from before the observations that matter.
 */
function seenByBatches(splice: Splice): Sql {
  const { table, timeline, previous } = splice;
  const { id } = table.identity;
  const rewound = sql`array[${join(timeline.rewound.map((number) => sql`${number}`))}]::integer[]`;
  const batches = batchesOfRuns(id, rewound);
  const written = table.withSupersededRows({ columns: [table.column('scd_id')], nameOf: () => sql`annals_id` });
  const hasTimes = isMoment(table.timeType);
  const earlier = (time: Sql): Sql =>
    sql`least(${previous?.clock ?? '-infinity'}::timestamptz, ${hasTimes ? sql`${time}::timestamptz` : null})`;
  return sql`
    select stored.*, coalesce(seen, ${earlier(sql`annals_start`)}) as annals_seen,
      case when annals_end is not null then coalesce(ended, ${earlier(sql`annals_end`)}) end as annals_ended
    from (
      ${versions(splice)}
    ) as stored
    left join (
      select annals_id::text, coalesce(min(seen_at), min(opener.clock)) as seen, coalesce(max(closer.clock), min(ended_at)) as ended
      from (${written}) as written
      left join (${latestSightings(id, rewound)}) as sighted on id_hash = ${sightingHash(id, sql`annals_id::text`)}
      left join (${batches}) as opener on opener.number = opened_by and opener.number > coalesce(sighted.batch, 0)
      left join (${batches}) as closer on closer.number = closed_by and closer.number > coalesce(sighted.batch, 0)
      group by 1
    ) as clocks using (annals_id)`;
}
