-- snapshot orders_snapshot

-- define the query
create temp view annals_query as
select * from "app"."orders";

-- set the memory and the planner for this transaction
select annals.use_settings('{"work_mem":"128MB","parallel_tuple_cost":"0.005"}'::jsonb), set_config('annals.reading', '', true);

-- check that nobody got past the guard, and open it
-- stop with history_edited if this finds anything:
select annals.begin_writing('ID'::uuid, to_regclass('"analytics"."orders_snapshot"'));

-- lock the source, and note what a read by row age rests on
select annals.begin_read('ID'::uuid, 'd41d8cd98f00b204e9800998ecf8427e', false);

-- make the table straight from the query, because the table is new
create table "analytics"."orders_snapshot" as
select "id", "status", "amount", "updated_at",
  md5(coalesce("id"::varchar, '') collate "default" || '|' || coalesce("updated_at"::varchar, '') collate "default") as "dbt_scd_id",
  "updated_at"::timestamp without time zone as "dbt_updated_at",
  coalesce("updated_at", '2025-01-02T12:00:00.000000Z'::timestamptz::timestamp::timestamp without time zone)::timestamp without time zone as "dbt_valid_from",
  null::timestamp without time zone as "dbt_valid_to", 1 as "annals_opened_by",
  null::integer as "annals_closed_by"
from pg_temp.annals_query;

-- make the missing indexes
-- go on if this fails with 42P17 or 23505:
create unique index if not exists "annals_HASH_current" on "analytics"."orders_snapshot"
  (("id")) include ("dbt_updated_at") where "dbt_valid_to" is null;
-- go on if this fails with 42P17 or 23505:
create index if not exists "annals_HASH_ended" on "analytics"."orders_snapshot"
  (("id")) where "dbt_valid_to" is not null;
create index if not exists "annals_HASH_opened" on "analytics"."orders_snapshot"
  ("annals_opened_by");
create index if not exists "annals_HASH_closed" on "analytics"."orders_snapshot"
  ("annals_closed_by") where "annals_closed_by" is not null;
create index if not exists "annals_HASH_unadopted" on "analytics"."orders_snapshot"
  ("annals_opened_by") where ("annals_opened_by" is null or ("annals_closed_by" is null and "dbt_valid_to" is not null));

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

-- find the few rows that a guard may object to
create temp table annals_changes as
select *, 1::bigint as annals_copies
from (
  select *, "id" as annals_key_1, "dbt_updated_at" as annals_at, 'new' as annals_change from "analytics"."orders_snapshot"
) as loaded
where num_nonnulls(annals_key_1) = 0 or annals_at is null or annals_at > (select '2025-01-02T12:00:00.000000Z'::timestamptz::timestamp::timestamp without time zone);

-- check that every row has a key
-- stop with null_key if this finds anything:
select left(row("id", "status", "amount", "updated_at")::text, 120) as item
from pg_temp.annals_changes
where annals_change <> 'gone' and num_nonnulls(annals_key_1) = 0;

-- find the duplicate keys
-- if not (to_regclass('"analytics"."annals_HASH_current"') is not null)
insert into pg_temp.annals_changes
select *
from (
  select *, count(*) over (partition by annals_key_1) as annals_copies
  from (
    select *, "id" as annals_key_1, "dbt_updated_at" as annals_at, 'new' as annals_change from "analytics"."orders_snapshot"
  ) as loaded
) as counted
where annals_copies > 1;

-- check that no key is repeated
-- stop with duplicate_key if this finds anything:
select format('%s (%s rows)', coalesce(left(annals_key_1::text, 80), 'null') collate "default", max(annals_copies)) as item
from pg_temp.annals_changes
where annals_copies > 1
group by annals_key_1;
-- end if

-- warn of times that hide changes
-- warn of updated_at_backwards if this finds anything:
select coalesce(left(annals_key_1::text, 80), 'null') collate "default" as item
from pg_temp.annals_changes
where annals_change = 'behind';
-- warn of updated_at_ahead if this finds anything:
select coalesce(left(annals_key_1::text, 80), 'null') collate "default" as item
from pg_temp.annals_changes
where annals_at > '2025-01-02T12:00:00.000000Z'::timestamptz + interval '1 day';

-- warn of rows without a time
-- warn of start_moved if this finds anything:
select coalesce(left(annals_key_1::text, 80), 'null') collate "default" as item from pg_temp.annals_changes where annals_at is null;

-- close the guard
-- warn of guard_was_off if this finds anything:
select annals.end_writing('ID'::uuid);

-- let the next run go on from this read
select annals.keep_read('ID'::uuid, null);

-- finish the new table
analyze "analytics"."orders_snapshot";
