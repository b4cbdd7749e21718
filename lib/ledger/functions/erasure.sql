-- The hashes by which an erased key is recognised without being stored.

create or replace function annals.salted(salt text, value text) returns text
language sql stable parallel safe as $$
  select encode(sha256(convert_to(salt || value, 'UTF8')), 'hex')
$$;

-- A table's erasures, each with the shape in which its keys were hashed.
create or replace function annals.erasure_records(history uuid)
returns table (
  batch integer, salt text, key_hashes text[], value_hashes jsonb, timezone text, everywhere boolean,
  key jsonb, columns jsonb, config jsonb, committed_at timestamptz
)
language sql stable as $$
  select batch, salt, key_hashes, value_hashes, timezone, everywhere, key, columns, config, committed_at
  from annals.erasures
  left join annals.erasure_details using (table_id, batch)
  -- An erasure's own steps come before its batch.
  left join annals.batches on (batches.table_id, number) = (history, batch)
  where erasures.table_id = history
  union all
  select salvaged.*
  from annals.salvaged_erasures, jsonb_to_record(record) as salvaged (
    batch integer, salt text, key_hashes text[], value_hashes jsonb, timezone text, everywhere boolean,
    key jsonb, columns jsonb, config jsonb, committed_at timestamptz
  )
  where table_id = history and record->>'source' = 'erasures'
$$;

-- The histories that a node had before its present one, and the time up to which their erasures count for it.
-- A later erasure is left out: the present history may hold that key, and must not take it for deleted.
create or replace function annals.earlier_histories(scope uuid, node_id text, history uuid)
returns table (table_id uuid, until timestamptz)
language sql stable as $$
  select earlier.table_id, coalesce((select committed_at from annals.batches where (table_id, number) = (history, 1)), 'infinity')
  from (
    select retired.table_id
    from annals.batches as retired
    join annals.entries as entry on (entry.run_id, entry.node) = (retired.run_id, node_id)
    where retired.kind = 'retire' and entry.scope_id = scope
      and retired.table_id in (select id from annals.tables where scope_id = scope and starts_with(node, 'retired.'))
      and retired.operations @> jsonb_build_array(jsonb_build_object('op', 'retire', 'name', entry.name))
    union
    select table_id from annals.salvaged_erasures where (scope_id, node) = (scope, node_id)
  ) as earlier
  where earlier.table_id is distinct from history
$$;

-- A column as it was when a batch hashed its values, with the zone in which they were read if it has gained one since.
create or replace function annals.hashed_column(history uuid, batch integer, listed jsonb, config jsonb) returns jsonb
language sql stable as $$
  select listed || jsonb_build_object(
    'queryType', coalesce(config#>array['queryTypes', listed->>'id'], listed->'type'),
    'zonedIn', (
      select operation->>'timezone'
      from annals.batches, jsonb_array_elements(operations) as operation
      where table_id = history and number > batch and operations <> '[]'
        and operation @> jsonb_build_object('op', 'retype', 'column', listed->'id') and operation->>'to' like '% with time zone'
      order by number
      limit 1
    )
  )
$$;

-- What a node's runs pass over, without the hashes. Erasures that hashed the same thing in the same way are one item.
-- Roles that may not read the hashes may ask this.
create or replace function annals.erased_keys(scope uuid, node_id text, history uuid) returns jsonb
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
  return (
    select coalesce(jsonb_agg(form || jsonb_build_object('batches', batches) order by form::text), '[]')
    from (
      select jsonb_agg(batch order by batch) as batches, jsonb_build_object(
        'tableId', table_id,
        'isInherited', table_id is distinct from history,
        'everywhere', everywhere is true,
        'timezone', timezone,
        'matched', matched,
        'key', parts,
        'columns', array(
          select annals.hashed_column(table_id, batch, to_jsonb(listed), config)
          from jsonb_to_recordset(columns) as listed (id integer, name text, type text)
          where exists (select from jsonb_array_elements_text(parts) as part where strpos(lower(part), lower(replace(name, '"', '""'))) > 0)
        )
      ) as form
      from (select history, 'infinity' union all select * from annals.earlier_histories(scope, node_id, history)) as histories (table_id, until),
        annals.erasure_records(table_id),
        lateral (
          select null, key where key_hashes <> '{}'
          union all
          select name, name::jsonb from jsonb_object_keys(value_hashes) as name
        ) as hashed (matched, parts)
      where committed_at < until
      group by 2
    ) as forms
  );
end
$$;

create or replace function annals.text_in_zone(zone text, value anyelement) returns text
language plpgsql stable set timezone = 'UTC' as $$
begin
  perform set_config('timezone', zone, true);
  return value::text;
end
$$;

-- `query` gives one text, and reads `cells` as $1.
create or replace function annals.evaluated_in_zone(zone text, query text, cells text[]) returns text
language plpgsql stable set timezone = 'UTC' as $$
declare
  result text;
begin
  perform set_config('timezone', zone, true);
  execute query into result using cells;
  return result;
end
$$;

-- With a salt and a hash, a guess can be tested. So only the roles that write these tables may read them, whatever
-- default privileges or a grant on the whole schema gave to others.
create or replace function annals.keep_hashes_private() returns void
language sql as $$
  select annals.execute_all(array(
    select format('revoke all on %s from %s cascade', class.oid::regclass,
      case when grantee = 0 then 'public' else grantee::regrole::text end)
    from pg_class as class, aclexplode(relacl)
    where class.oid in (
        select annals.relation_oid('annals', name)
        from unnest(array[
          'erasures', 'erasure_details', 'salvaged_erasures', 'sightings', 'token_erasures', 'verify_progress'
        ]) as name
      )
      and grantee <> relowner and pg_has_role(relowner, 'usage')
    group by class.oid, grantee
    having not bool_or(privilege_type = 'INSERT')
  ))
$$;

-- An analyze of an empty table keeps its old statistics, with their values. So a row of NULLs is analyzed, or where the
-- ledger's table takes none, its columns are given their own types again, which drops the statistics.
create or replace function annals.forget_statistics(relation regclass) returns void
language plpgsql set lock_timeout = '5s' as $$
declare
  retypings text;
  has_rows boolean;
  is_ledger boolean;
  is_report constant boolean := exists (select from pg_trigger where (tgrelid, tgname) = (relation, 'annals_append_only'));
begin
  select string_agg(format('alter %I type %s', stats.attname, format_type(atttypid, atttypmod)), ', '),
    bool_and(relnamespace = 'annals'::regnamespace)
  into retypings, is_ledger
  from pg_class as class
  join pg_namespace as namespace on namespace.oid = relnamespace
  join pg_stats as stats on (schemaname, tablename) = (nspname, relname)
  join pg_attribute as own on (attrelid, own.attname) = (class.oid, stats.attname)
  where class.oid = relation and (most_common_vals is not null or histogram_bounds is not null) and attidentity = '';
  execute format('select exists (select from %s)', relation) into has_rows;
  if has_rows or retypings is null then
    return;
  elsif is_ledger then
    execute format('alter table %s %s', relation, retypings);
    return;
  end if;
  perform set_config('annals.writing', 'on', true);
  execute format('lock %1$s in exclusive mode; insert into %1$s select where not exists (select from %1$s); analyze %1$s', relation);
  if is_report then
    execute format('alter table %s disable trigger annals_append_only', relation);
  end if;
  execute format('delete from %s as blank where blank is null', relation);
  if is_report then
    execute format('alter table %s enable trigger annals_append_only', relation);
  end if;
  execute format('select exists (select from %s)', relation) into has_rows;
  if has_rows then
    -- A default has filled the row, or a run has written meanwhile.
    raise sqlstate 'AN000';
  end if;
  perform set_config('annals.writing', 'off', true);
exception when others then
  -- The values are erased all the same, and the table's next rows replace its statistics.
  null;
end
$$;
