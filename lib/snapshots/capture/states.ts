/**
 * Queries of each key's state after each transaction that changed it: the `annals_place` of a logged row that it then had,
 * or of any of its rows if it `annals_is_gone`, with the transaction's `annals_turn` and `annals_dated_at`, and whether
 * the state is known to be the key's only one. Where a trigger changes a row again, the order of the log is not that of
 * the writes, so only the sums of a transaction's old and new rows count.
 */
import { ident, join, nothing, type Sql, sql } from '../../database/sql.js';
import { LOG_READ, TURNS } from '../../ledger/captures.js';
import { isKeyless, joinable, keyColumns, sameKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { keyedRows } from '../source/rows.js';
import { hasNullPart, LOGGED } from './read-log.js';

/** Adds the source's rows of the logged keys, as the last that is known of each. */
export function addSourceRows(snapshot: SnapshotRun): Sql {
  const key = join(joinable(keyColumns(snapshot.rules.key)));
  return sql`
    insert into ${LOGGED}
    select -row_number() over (), null, 0, ${hasNullPart(snapshot)}, *
    from (
      ${keyedRows(snapshot)}
    ) as keyed
    where (${key}) in (select ${key} from ${LOGGED})`;
}

/** For a log that is enough by itself. No key repeats, so the row that a transaction leaves is its key's state. */
export function statesInLog(snapshot: SnapshotRun): Sql {
  const key = join(keyColumns(snapshot.rules.key));
  return sql`
    select annals_place, annals_is_gone, annals_turn, annals_dated_at, count(*) over (partition by ${key}) = 1 as annals_is_only
    from (
      select distinct on (${key}, turn) ${key}, annals_place, net < 0 as annals_is_gone, turn as annals_turn, dated_at as annals_dated_at
      from (
        select ${key}, annals_transaction, min(annals_place) as annals_place, sum(annals_sign) as net
        from ${LOGGED}
        group by ${key}, annals_transaction, ${contentOf(snapshot)}
        having sum(annals_sign) <> 0
      ) as netted
      join ${TURNS} on transaction_id = annals_transaction
      order by ${key}, turn, net desc
    ) as states
    ${withoutIgnoredDeletions(snapshot)}`;
}

/**
 * For a run that reads the whole source too, which comes last, without a turn. While a key has several rows it has no
 * state. Equal rows have one id, so where a key has one row left, the sum of the ids of its rows names it.
 */
export function statesInLogAndSource(snapshot: SnapshotRun): Sql {
  const { rules, capture, clock } = snapshot;
  const parts = keyColumns(rules.key);
  const key = join(parts);
  // Under a unique index each transaction tells a key's state by itself, also after a gap. Otherwise it takes all of them.
  const isUnique = capture?.isUnique ? sql`(select ${LOG_READ.keptIndexes}) and not annals_has_null` : sql`false`;
  return sql`
    with netted as (
      select ${key}, turn, dated_at, sum(annals_sign) as net,
        min(min(annals_place)) over (partition by content) as row_id,
        case when bool_and(${isUnique}) then turn else 0 end as stretch
      from (
        select ${key}, annals_place, annals_transaction, annals_sign, annals_has_null, ${contentOf(snapshot)} as content
        from ${LOGGED}
        where not ${isKeyless(parts)}
      ) as logged
      join ${TURNS} on transaction_id = annals_transaction
      group by content, ${key}, turn, dated_at
      having sum(annals_sign) <> 0
    ),
    -- A row that was removed more often than added was there before.
    with_earlier as (
      select *, case when turn = min(turn) over same_row then greatest(0, -min(so_far) over same_row) else 0 end as earlier
      from (select *, sum(net) over (partition by row_id, stretch order by turn) as so_far from netted) as running
      window same_row as (partition by row_id, stretch)
    ),
    counted as (
      select ${key}, stretch, turn, dated_at, min(row_id) as any_id,
        sum(sum(earlier)) over all_turns + sum(sum(net)) over until_now as copies,
        sum(sum(earlier * row_id)) over all_turns + sum(sum(net * row_id)) over until_now as ids,
        sum(sum(earlier + net)) over all_turns as last_copies
      from with_earlier
      group by ${key}, stretch, turn, dated_at
      window all_turns as (partition by ${key}, stretch), until_now as (all_turns order by turn)
    ),
    in_source as (
      select ${key}, count(*) filter (where annals_sign = 0) as copies, min(annals_place) as place
      from ${LOGGED}
      where not ${isKeyless(parts)}
      group by ${key}
    )
    select *, false as annals_is_only
    from (
      select case counted.copies when 1 then ids::bigint else any_id end as annals_place, counted.copies = 0 as annals_is_gone,
        turn as annals_turn, dated_at as annals_dated_at
      from counted
      left join in_source on ${sameKey(keyColumns(rules.key, 'counted'), keyColumns(rules.key, 'in_source'))}
      -- The source may have another row of the key, which nobody touched.
      where counted.copies <= 1 and (stretch > 0 or in_source.copies <= last_copies)
      union all
      select place, copies = 0, null, ${clock}::timestamptz from in_source where copies <= 1
    ) as states
    ${withoutIgnoredDeletions(snapshot)}`;
}

function contentOf({ queryColumns }: SnapshotRun): Sql {
  return sql`row(${join(queryColumns.map(({ name }) => ident(name)))})::text collate "C"`;
}

function withoutIgnoredDeletions({ node }: SnapshotRun): Sql {
  return node.snapshot.hardDeletes === 'ignore' ? sql`where not annals_is_gone` : nothing;
}
