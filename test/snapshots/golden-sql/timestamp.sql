-- snapshot orders_snapshot

-- define the query
create temp view annals_query as
select * from "app"."orders";

-- set the memory and the planner for this transaction
select annals.use_settings('{"work_mem":"128MB","parallel_tuple_cost":"0.005"}'::jsonb), set_config('annals.reading', '', true);

-- check that the table still has its rows
-- stop with history_lost if this finds anything:
select 'analytics.orders_snapshot was emptied, and the ledger has 1 batch of its history. Bring it back from the archive: annals restore --select orders_snapshot
Or end that history: annals retire orders_snapshot'
where not exists (select from "analytics"."orders_snapshot" where "annals_opened_by" is not null)
  and (select sum(opened - superseded) from annals.batches where table_id = 'ID'::uuid) > 0 and not exists (select from annals.superseded where table_id = 'ID'::uuid and batch = (select annals.next_batch('ID'::uuid)));

-- check that nobody got past the guard, and open it
-- stop with history_edited if this finds anything:
select annals.begin_writing('ID'::uuid, to_regclass('"analytics"."orders_snapshot"'));

-- adopt the rows that were inserted or closed outside annals
-- if exists (select from "analytics"."orders_snapshot" where ("annals_opened_by" is null or ("annals_closed_by" is null and "dbt_valid_to" is not null)))
update "analytics"."orders_snapshot" set "annals_closed_by" = (select annals.next_batch('ID'::uuid))
where ("annals_opened_by" is null or ("annals_closed_by" is null and "dbt_valid_to" is not null))
  and "annals_opened_by" is not null and not ("dbt_valid_to" is null);
update "analytics"."orders_snapshot" set "dbt_valid_to" = null::timestamp without time zone
where ("annals_opened_by" is null or ("annals_closed_by" is null and "dbt_valid_to" is not null))
  and "annals_opened_by" is not null;
update "analytics"."orders_snapshot"
set "annals_opened_by" = (select annals.next_batch('ID'::uuid)),
  "annals_closed_by" = case when not ("dbt_valid_to" is null) then (select annals.next_batch('ID'::uuid)) end,
  "dbt_valid_to" = case when ("dbt_valid_to" is null) then null::timestamp without time zone else "dbt_valid_to" end
where "annals_opened_by" is null;
-- end if

-- close the guard
-- warn of guard_was_off if this finds anything:
select annals.end_writing('ID'::uuid);

-- check that nobody got past the guard, and open it
-- stop with history_edited if this finds anything:
select annals.begin_writing('ID'::uuid, to_regclass('"analytics"."orders_snapshot"'));

-- lock the source, and note what a read by row age rests on
select annals.begin_read('ID'::uuid, 'd41d8cd98f00b204e9800998ecf8427e', true);

-- check the adopted rows
-- if exists (
--   select number from annals.batches where table_id = 'ID'::uuid
--     and run_id = 'ID'::uuid and kind = 'adopted' and opened + closed > 0)
-- stop with damaged_history if this finds anything:
select distinct format('%s (%s)', coalesce(left(annals_key_1::text, 80), 'null') collate "default", damage) as item
from (
  select annals_key_1,
    case
      when num_nonnulls(annals_key_1) = 0 then 'no key'
      when starts is null then 'no start'
      when stray then 'an end marker that the configuration lacks'
      when count(*) filter (where ends is null) over by_key > 1 then 'several current versions'
      when ends < starts then 'a version that ends before it starts'
      when lead(starts) over in_order < ends or (ends is null and lead(true) over in_order) then 'overlapping versions'
      when id is null or count(*) over (partition by id) > 1 then 'a repeated or missing id'
    end as damage,
    bool_or(adopted) over by_key as adopted
  from (
    select "id" as annals_key_1, "dbt_scd_id" as id, "dbt_valid_from" as starts,
      case when "dbt_valid_to" is not null then "dbt_valid_to" end as ends,
      "dbt_valid_to" is not null and ("dbt_valid_to" > now() + interval '50 years') is true as stray,
      (
        select number from annals.batches where table_id = 'ID'::uuid
          and run_id = 'ID'::uuid and kind = 'adopted' and opened + closed > 0
      ) in ("annals_opened_by", "annals_closed_by") as adopted
    from "analytics"."orders_snapshot"
  ) as stored
  window by_key as (partition by annals_key_1), in_order as (by_key order by starts, ends nulls last)
) as judged
where damage is not null and adopted;
-- end if

-- read by row age, and compare only the rows written since the last read, because each row of the query comes from one row of one table
-- if to_regclass('pg_temp.annals_fresh') is not null
create temp table annals_changes as
with 
  all_rows as not materialized (
    select *,
      "id" as annals_key_1, "updated_at" as annals_at, "updated_at" as annals_time
    from (select "id", "status", "amount", "updated_at" from pg_temp.annals_query) as annals_row
  ),
  source_rows as not materialized (
    select *, 1::bigint as annals_copies
    from (
      select *,
        "id" as annals_key_1, "updated_at" as annals_at, "updated_at" as annals_time
      from (select "id", "status", "amount", "updated_at" from pg_temp.annals_fresh) as annals_row
    ) as keyed
  ),
current_rows as not materialized (
  select "id" as annals_key_1, "dbt_updated_at" as annals_time, false as annals_deleted
  from "analytics"."orders_snapshot" as stored
  where "dbt_valid_to" is null
),
compared as (
  select
    source."id", source."status", source."amount", source."updated_at",
    coalesce(source.annals_key_1, stored.annals_key_1) as annals_key_1, source.annals_at,
    source.annals_copies,
    case
      when source.annals_copies is null then case when not stored.annals_deleted then 'gone' end
      when stored.annals_deleted is null then 'new'
      when source.annals_time > stored.annals_time or (source.annals_time is not null and stored.annals_time is null) then 'changed'
      when source.annals_copies > 1 then 'repeated'
      when source.annals_time < stored.annals_time then 'behind'
      when true then 'touched'
    end as annals_change
  from source_rows as source
  left join lateral (select * from current_rows where current_rows.annals_key_1 = source.annals_key_1 offset 0) as stored on true
)
select * from compared where annals_change is not null
union all
select
  source."id", source."status", source."amount", source."updated_at",
  coalesce(source.annals_key_1, stored.annals_key_1) as annals_key_1, source.annals_at,
  source.annals_copies,
  case
    when source.annals_copies is null then case when not stored.annals_deleted then 'gone' end
    when stored.annals_deleted is null then 'new'
    when source.annals_time > stored.annals_time or (source.annals_time is not null and stored.annals_time is null) then 'changed'
    when source.annals_copies > 1 then 'repeated'
    when source.annals_time < stored.annals_time then 'behind'
  end as annals_change
from (
  select * from current_rows
  where (exists (select from compared where annals_copies > 1 or num_nulls(annals_key_1) > 0)
      or (select count(*) from pg_temp.annals_query) is distinct from (select live_keys from annals.source_reads where table_id = 'ID'::uuid) + (select count(*) from compared where annals_change in ('new', 'revived')))
    and not annals_deleted
    and not exists (select from all_rows where all_rows.annals_key_1 = current_rows.annals_key_1)
) as stored
left join (select *, 1::bigint as annals_copies from all_rows) as source on false;
-- end if

-- compare everything instead, if the source or the snapshot has changed since this plan was made
-- if to_regclass('pg_temp.annals_changes') is null
create temp table annals_changes as
with source_rows as not materialized (
  select *,
    "id" as annals_key_1, "updated_at" as annals_at, "updated_at" as annals_time,
    1::bigint as annals_copies
  from (select "id", "status", "amount", "updated_at" from pg_temp.annals_query) as annals_row
),
current_rows as not materialized (
  select "id" as annals_key_1, "dbt_updated_at" as annals_time, false as annals_deleted
  from "analytics"."orders_snapshot" as stored
  where "dbt_valid_to" is null
)
select *
from (
  select
    source."id", source."status", source."amount", source."updated_at",
    coalesce(source.annals_key_1, stored.annals_key_1) as annals_key_1, source.annals_at,
    source.annals_copies,
    case
      when source.annals_copies is null then case when not stored.annals_deleted then 'gone' end
      when stored.annals_deleted is null then 'new'
      when source.annals_time > stored.annals_time or (source.annals_time is not null and stored.annals_time is null) then 'changed'
      when source.annals_copies > 1 then 'repeated'
      when source.annals_time < stored.annals_time then 'behind'
      when sampled.annals_values is not null and sampled.annals_values <> row(source."id", source."status", source."amount", source."updated_at")::text collate "C" then 'touched'
    end as annals_change
  from source_rows as source
  full join current_rows as stored
    on source.annals_key_1 = stored.annals_key_1
  left join (
    select "id" as annals_key_1, row(stored."id", stored."status", stored."amount", stored."updated_at")::text collate "C" as annals_values
    from "analytics"."orders_snapshot" as stored
    tablesample system (least(100, 100.0 * 4000000 / greatest(1, pg_relation_size('"analytics"."orders_snapshot"'))))
    where "dbt_valid_to" is null
  ) as sampled on source.annals_key_1 = sampled.annals_key_1
) as compared
where annals_change is not null;
-- end if

-- count the changes
analyze pg_temp.annals_changes (annals_change);

-- warn of changes that left updated_at alone
-- if exists (select from pg_temp.annals_changes where annals_change = 'touched')
-- warn of changes_ignored if this finds anything:
with differences as (
  select change.ctid as staged, cell.name, cell.place
  from pg_temp.annals_changes as change
  cross join lateral (
    select array[stored."id"::text collate "default", stored."status"::text collate "default", trim_scale(stored."amount")::text collate "default", replace(stored."updated_at"::text, ' 00:00:00', '') collate "default"]::text[] as annals_cells, "annals_opened_by"
    from "analytics"."orders_snapshot" as stored
    where "dbt_valid_to" is null and "id" = change.annals_key_1
    offset 0
  ) as stored
  cross join unnest(array['id', 'status', 'amount', 'updated_at']::text[], array[1, 2, 3, 4]::integer[], annals_cells, array[change."id"::text collate "default", change."status"::text collate "default", trim_scale(change."amount")::text collate "default", replace(change."updated_at"::text, ' 00:00:00', '') collate "default"]::text[])
    with ordinality as cell (name, id, earlier, later, place)
  where annals_change = 'touched' and cell.earlier is distinct from cell.later
    and (cell.earlier is not null or exists (
        select from annals.batches where table_id = 'ID'::uuid and number = stored."annals_opened_by" and kind = 'run'
          and columns @> jsonb_build_array(jsonb_build_object('id', cell.id, 'fed', true))
      ))
)
select format(
  'In %s, at least %s changed while updated_at stayed the same (in %s). The timestamp strategy records no such change, as in dbt. '
  'To record them, set meta.annals.also_check to these columns, or to all. To ignore them, list them in meta.annals.check_except.',
  'orders_snapshot'::text,
  count(distinct staged) || case count(distinct staged) when 1 then ' row' else ' rows' end,
  array_to_string(array(select name from differences group by name, place order by place limit 10), ', ')
)
from differences
having count(*) > 0;
delete from pg_temp.annals_changes where annals_change = 'touched';
-- end if

-- check that every row has a key
-- stop with null_key if this finds anything:
select left(row("id", "status", "amount", "updated_at")::text, 120) as item
from pg_temp.annals_changes
where annals_change <> 'gone' and num_nonnulls(annals_key_1) = 0;

-- check that no key is repeated
-- stop with duplicate_key if this finds anything:
select format('%s (%s rows)', coalesce(left(annals_key_1::text, 80), 'null') collate "default", max(annals_copies)) as item
from pg_temp.annals_changes
where annals_copies > 1
group by annals_key_1;

-- check that not too many keys are gone
-- stop with mass_delete if this finds anything:
with counted as materialized (
  select gone, (select count(*) from (select from "analytics"."orders_snapshot" where "dbt_valid_to" is null limit (ceil(annals_gone.gone * 100 / nullif('50'::numeric, 0)) + 1)::bigint) as enough) as live
  from (select count(*) as gone from pg_temp.annals_changes where annals_change = 'gone') as annals_gone
  where gone > 9
)
select format(
  '%s would record %s of its %s keys as deleted, more than max_deleted allows. '
  'If the source is complete, run once with --allow-mass-delete, or raise meta.annals.max_deleted.',
  'orders_snapshot', gone, live
)
from counted
where 
  (gone > 100 and gone * 100 > live * '50'::numeric)
  or (gone >= 10 and gone = live and not exists (select from pg_temp.annals_changes where annals_change <> 'gone'));

-- warn of times that hide changes
-- warn of updated_at_backwards if this finds anything:
select coalesce(left(annals_key_1::text, 80), 'null') collate "default" as item
from pg_temp.annals_changes
where annals_change = 'behind';
-- warn of updated_at_ahead if this finds anything:
select coalesce(left(annals_key_1::text, 80), 'null') collate "default" as item
from pg_temp.annals_changes
where annals_at > '2025-01-02T12:00:00.000000Z'::timestamptz + interval '1 day';

-- close and replace the rows that have a later version
with closed as (
  update "analytics"."orders_snapshot" as stored
  set "dbt_valid_to" = version.annals_at, "annals_closed_by" = (select annals.next_batch('ID'::uuid))
  from (
    select *
    from (
      select *, ctid as annals_staged from pg_temp.annals_changes
      where annals_change = 'changed'
      order by annals_key_1
    ) as change
    cross join lateral (
      select ctid as annals_row, tableoid as annals_table, "dbt_valid_from" as annals_boundary
      from "analytics"."orders_snapshot" as stored
      where "dbt_valid_to" is null and "id" = change.annals_key_1
      offset 0
    ) as replaced
    where annals_at > annals_boundary
      and (annals_at <= (
            select max(clock) from annals.batches where table_id = 'ID'::uuid
              and (kind in ('adopted', 'repair') or operations @> '[{"op": "configure", "setting": "key"}]'))) is not true
    offset 0
  ) as version
  where stored.ctid = version.annals_row and stored.tableoid = version.annals_table
  returning version.*
),
marked as (
  update pg_temp.annals_changes set annals_change = 'written'
  where ctid = any(array(select annals_staged from closed))
)
insert into "analytics"."orders_snapshot" (
  "id", "status", "amount", "updated_at", "dbt_scd_id", "dbt_updated_at", "dbt_valid_from",
  "dbt_valid_to", "annals_opened_by"
)
select "id", "status", "amount", "updated_at",
  md5(coalesce("id"::varchar, '') collate "default" || '|' || coalesce("updated_at"::varchar, '') collate "default"),
  annals_at, annals_at, null::timestamp without time zone,
  (select annals.next_batch('ID'::uuid))
from closed;

-- give the remaining changes their starts and ids
create temp table annals_versions as
select *,
  case
    when annals_at > annals_boundary or (annals_at is not null and annals_boundary is null) then annals_at
    else greatest('2025-01-02T12:00:00.000000Z'::timestamptz::timestamp::timestamp without time zone, annals_boundary)
  end as annals_from,
  null::timestamp without time zone as annals_to,
  true as annals_first,
  case annals_change
    when 'gone' then null
    else md5(coalesce("id"::varchar, '') collate "default" || '|' || coalesce("updated_at"::varchar, '') collate "default")
  end as annals_id
from (
  select change.*, coalesce(annals_start, ended.annals_end::timestamp without time zone) as annals_boundary
  from (
    select change."id", change."status", change."amount", change."updated_at", change.annals_key_1,
      annals_at, annals_change, stored.annals_row, stored.annals_table, stored."dbt_scd_id" as annals_replaced_id,
      stored."dbt_valid_from" as annals_start
    from pg_temp.annals_changes as change
    left join lateral (
      select *, ctid as annals_row, tableoid as annals_table from "analytics"."orders_snapshot" as stored
      where "dbt_valid_to" is null and "id" = change.annals_key_1
      offset 0
    ) as stored on true
    where annals_change in ('new', 'revived', 'changed', 'gone')
  ) as change
  left join lateral (
    select max("dbt_valid_to") as annals_end from "analytics"."orders_snapshot" as stored
    where change.annals_change = 'new' and "dbt_valid_to" is not null and "id" = change.annals_key_1
  ) as ended on true
) as change;
-- warn of start_moved if this finds anything:
select distinct coalesce(left(annals_key_1::text, 80), 'null') collate "default" as item
from pg_temp.annals_versions
where annals_change <> 'gone' and annals_from is distinct from annals_at;

-- hash taken ids again
-- if exists (
--   select from pg_temp.annals_versions
--   where ((annals_change <> 'gone' and (annals_at is null or annals_at <= annals_boundary))
--       or annals_at <= (
--           select max(clock) from annals.batches where table_id = 'ID'::uuid
--             and (kind in ('adopted', 'repair') or operations @> '[{"op": "configure", "setting": "key"}]')))
-- )
create index if not exists "annals_HASH_ids" on "analytics"."orders_snapshot"
  ("dbt_scd_id" text_pattern_ops);
-- repeat until no row changes:
update pg_temp.annals_versions
set annals_id = md5(annals_id || '|')
where ctid = any(array(
  select version
  from (
    select ctid as version, annals_id,
      row_number() over (partition by annals_id collate "C" order by annals_key_1, annals_from) as turn
    from pg_temp.annals_versions
    where annals_id is not null
  ) as ids
  where turn > 1 or exists (select from "analytics"."orders_snapshot" as stored where "dbt_scd_id" = ids.annals_id offset 0)
));
-- end if

-- close the replaced and deleted rows
update "analytics"."orders_snapshot" as stored
set "dbt_valid_to" = version.annals_from, "annals_closed_by" = (select annals.next_batch('ID'::uuid))
from pg_temp.annals_versions as version
where stored.ctid = version.annals_row and stored.tableoid = version.annals_table and version.annals_first;

-- insert the new rows
insert into "analytics"."orders_snapshot" (
  "id", "status", "amount", "updated_at", "dbt_scd_id", "dbt_updated_at", "dbt_valid_from",
  "dbt_valid_to", "annals_opened_by", "annals_closed_by"
)
select "id", "status", "amount", "updated_at", annals_id,
  case annals_change when 'gone' then annals_from else annals_at end, annals_from,
  coalesce(annals_to, null::timestamp without time zone),
  (select annals.next_batch('ID'::uuid)),
  case when annals_to is not null then (select annals.next_batch('ID'::uuid)) end
from pg_temp.annals_versions
where annals_id is not null;

-- prepare a long history for quick runs
-- if (
--   (select reltuples from pg_class where oid = to_regclass('"analytics"."orders_snapshot"')) > greatest(
--     2 * coalesce((select reltuples from pg_class where oid = to_regclass('"analytics"."annals_HASH_current"')), 'infinity'),
--     100000
--   )) and (exists (
--   select from pg_class
--   where oid = '"analytics"."orders_snapshot"'::regclass and relkind = 'r'
--     and coalesce(reloptions::text, '') not like '%autovacuum_vacuum_scale_factor%'
-- ))
alter table "analytics"."orders_snapshot" set (autovacuum_vacuum_scale_factor = 0.005);
-- end if

-- close the guard
-- warn of guard_was_off if this finds anything:
select annals.end_writing('ID'::uuid);

-- let the next run go on from this read
select annals.keep_read('ID'::uuid, coalesce(
    (annals.reading()->>'liveKeys')::bigint + (
      select count(*) filter (where annals_change in ('new', 'revived')) - count(*) filter (where annals_change = 'gone')
      from pg_temp.annals_changes
    ),
    (select count(*) from "analytics"."orders_snapshot" where "dbt_valid_to" is null)
  ));
