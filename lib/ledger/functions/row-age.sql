-- Reading by row age. PostgreSQL stamps each row with the transaction that wrote it, so a run needs to compare only the
-- rows that are no older than the oldest transaction that was open at the last read.

-- A hash of all that can change the result of a single-table query without giving a row a new stamp. Null for any other
-- query. A dump gives every row a new stamp, and its database or its tables other oids.
create or replace function annals.source_stamp(single_table jsonb) returns text
language plpgsql stable as $$
begin
  return (
    select md5(jsonb_build_array(
      single_table,
      version(),
      annals.database_facts() - '{name, startedAt, serverHost, serverPort, isStandby}'::text[],
      array(
        select current_setting(name)
        from unnest('{TimeZone, DateStyle, IntervalStyle, extra_float_digits, bytea_output, lc_monetary, lc_numeric, lc_time}'::text[]) as name
      ),
      array(
        select row(oid, xmin, enumlabel)::text from pg_enum
        where enumtypid = any(array(select jsonb_array_elements_text(single_table->'enums')::oid))
        order by oid
      ),
      array(
        select row(part.oid, relfilenode, array(
          select row(attnum, attname, atttypid, atttypmod, attcollation, attmissingval, adbin)::text
          from pg_attribute
          left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum) and attgenerated <> ''
          where attrelid = part.oid and attnum > 0
          order by attnum
        ))::text
        from annals.family_of((single_table->>'table')::oid) as part
        order by part.oid
      )
    )::text)
    where single_table ? 'table'
  );
end
$$;

-- A hash that changes whenever a snapshot's rows may have: with a batch, an erasure, a restore, or its guard turned off.
create or replace function annals.history_stamp(history uuid) returns text
language plpgsql stable as $$
begin
  return (
    select md5(row(
      annals.next_batch(history),
      (select count(*) from annals.erasures where table_id = history),
      array(
        select row(part.oid, relfilenode, array(select xmin::text from pg_trigger where tgrelid = part.oid order by oid))::text
        from annals.tables, annals.family_of(annals.relation_oid(schema_name, table_name)) as part
        where tables.id = history
        order by part.oid
      )
    )::text)
  );
end
$$;

create or replace function annals.is_fresh(oldest_open xid8) returns text
language sql immutable as $$
  select format('age(xmin) <= (select age(%L::xid))', oldest_open::xid)
$$;

-- Why the kept read does not hold for a source with this stamp, or null.
create or replace function annals.objection_to_kept(kept annals.source_reads, source_stamp text) returns text
language sql stable as $$
  select case
    when kept.table_id is null then 'no earlier read is known to go on from'
    when kept.history_stamp <> annals.history_stamp(kept.table_id) then 'the snapshot was changed since the last read'
    when kept.source_stamp is distinct from source_stamp then 'the query or its table was redefined or loaded anew'
    when pg_snapshot_xmax(pg_current_snapshot())::text::numeric - kept.oldest_open::text::numeric not between 0 and 1e9
      then 'the last read is over a billion transactions old'
  end
$$;

-- The share of a large table's rows that are fresh, in a sample of its pages.
create or replace function annals.fresh_share(single_table jsonb, oldest_open xid8) returns numeric
language plpgsql as $$
declare
  sample_pages constant integer := 200;
  pages constant numeric := (
    select sum(pg_relation_size(oid)) / current_setting('block_size')::integer
    from annals.family_of((single_table->>'table')::oid)
  );
  share numeric;
begin
  if pages > sample_pages then
    execute format('select avg((%s)::integer) from %s tablesample system (%s)',
      annals.is_fresh(oldest_open), single_table->>'from', 100 * sample_pages / pages) into share;
  end if;
  return coalesce(share, 0);
end
$$;

-- What `describe` tells of reading `annals_query` by row age. `never` is why the query does not allow it, and `notNow`
-- why this run cannot. `expressions` is a hash of the configuration's expressions, in which `'today'::date` has its value.
create or replace function annals.row_age_facts(history uuid) returns jsonb
language plpgsql as $$
declare
  probe constant oid := to_regclass('pg_temp.annals_probe');
  expressions constant text := md5(coalesce(pg_get_viewdef(probe), ''));
  single_table constant jsonb := annals.single_table('pg_temp.annals_query'::regclass);
  never constant text := coalesce(single_table->>'why', case when probe is not null then annals.objection_to_tree(annals.tree_of(probe)) end);
  kept annals.source_reads;
  not_now text;
  share numeric;
begin
  if never is null then
    select * into kept from annals.source_reads where table_id = history;
    not_now := annals.objection_to_kept(kept, annals.source_stamp(single_table) || expressions);
    if not_now is null then
      share := annals.fresh_share(single_table, kept.oldest_open);
    end if;
  end if;
  return jsonb_build_object('never', never, 'notNow', not_now, 'freshShare', share, 'expressions', expressions);
end
$$;

-- Planning a query locks all that it reads, partitions too. From then on none of it can be emptied or redefined.
create or replace function annals.lock_query() returns void
language plpgsql as $$
begin
  execute 'explain select * from pg_temp.annals_query';
end
$$;

-- What this transaction's read of the source began with, or null.
create or replace function annals.reading() returns jsonb
language sql stable parallel safe as $$
  select nullif(current_setting('annals.reading', true), '')::jsonb
$$;

-- Comes just before the source is read, in any way. An earlier snapshot has an older oldest transaction, so this one may
-- stand for the read's. If `by_age` and the kept read still holds, it defines `annals_fresh`: the query on the fresh rows.
create or replace function annals.begin_read(history uuid, expressions text, by_age boolean) returns void
language plpgsql as $$
declare
  single_table jsonb;
  stamp text;
  kept annals.source_reads;
begin
  perform annals.lock_query();
  single_table := annals.single_table('pg_temp.annals_query'::regclass);
  stamp := annals.source_stamp(single_table) || expressions;
  select * into kept from annals.source_reads where table_id = history and history_stamp = annals.history_stamp(history);
  perform set_config('annals.reading', jsonb_build_object(
    'stamp', stamp, 'oldestOpen', pg_snapshot_xmin(pg_current_snapshot())::text, 'liveKeys', kept.live_keys
  )::text, true);
  if by_age and annals.objection_to_kept(kept, stamp) is null then
    execute 'create temp view annals_fresh as ' || annals.query_over(single_table,
      format('select * from %s where %s', single_table->>'from', annals.is_fresh(kept.oldest_open)));
  end if;
end
$$;

-- Lets the next run go on from this read, once the snapshot agrees with it.
create or replace function annals.keep_read(history uuid, live bigint) returns void
language sql as $$
  delete from annals.source_reads where table_id = history;
  insert into annals.source_reads (table_id, history_stamp, source_stamp, oldest_open, live_keys)
  select history, annals.history_stamp(history), reading->>'stamp', (reading->>'oldestOpen')::xid8, live
  from annals.reading() as reading
  where reading->>'stamp' is not null;
$$;
