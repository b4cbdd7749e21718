-- Questions about PostgreSQL's types.

-- Unlike to_regtype, this also takes a name whose schema we may not use.
create or replace function annals.type_oid(type_name text) returns oid
language plpgsql stable as $$
begin
  return to_regtype(type_name);
exception when others then
  return null;
end
$$;

-- Whether a type has an order, and so a true equality: json has none, and box compares areas.
create or replace function annals.is_comparable(type_id oid) returns boolean
language plpgsql as $$
begin
  if (select typcategory in ('B', 'D', 'E', 'I', 'N', 'S', 'T') from pg_type where oid = type_id) then
    return true;
  end if;
  execute format('select value from (select null::%s as value limit 0) as probe order by value', type_id::regtype);
  return true;
exception when undefined_function then
  return false;
end
$$;

-- The type that a domain rests on, through other domains too; null for any other type.
create or replace function annals.base_type(type_id oid) returns text
language plpgsql stable as $$
begin
  return (
    select coalesce(annals.base_type(typbasetype), format_type(typbasetype, typtypmod))
    from pg_type
    where oid = type_id and typtype = 'd'
  );
end
$$;

-- A text as a value of the sample's type, or null if it is none.
create or replace function annals.read_as(value text, sample anyelement) returns anyelement
language plpgsql stable as $$
begin
  -- The cast of a `return` would happen outside this block's handler.
  sample := value;
  return sample;
exception when data_exception then
  return null;
end
$$;

-- The types behind a batch's columns that are not PostgreSQL's own, each after those that it is made of.
create or replace function annals.user_types(columns jsonb) returns jsonb
language sql stable set search_path = pg_catalog as $$
  with recursive used(id, depth) as (
    select annals.type_oid(value->>'type'), 0 from jsonb_array_elements(columns)
    union
    select part.id, depth + 1
    from used
    join pg_type on pg_type.oid = used.id and typnamespace <> 'pg_catalog'::regnamespace,
    lateral (
      select typelem union select typbasetype
      union select atttypid from pg_attribute where attrelid = typrelid and attnum > 0
      union select rngsubtype from pg_range where rngtypid = used.id
      union select rngtypid from pg_range where rngmultitypid = used.id
    ) as part (id)
  )
  select coalesce(jsonb_agg(jsonb_build_object('schema', nspname, 'name', typname) || definition order by depth desc, id), '[]')
  from (select id, max(depth) as depth from used group by id) as deepest
  join pg_type on pg_type.oid = id
  join pg_namespace on pg_namespace.oid = typnamespace and nspname <> 'pg_catalog',
  lateral (
    select coalesce(
      (
        select jsonb_build_object('kind', 'extension', 'extension', extname)
        from pg_depend join pg_extension on pg_extension.oid = refobjid
        where classid = 'pg_type'::regclass and objid = id and deptype = 'e' and typcategory <> 'A'
      ),
      case typtype
        when 'e' then jsonb_build_object('kind', 'enum', 'labels',
          array(select enumlabel from pg_enum where enumtypid = id order by enumsortorder))
        when 'd' then jsonb_build_object('kind', 'domain', 'base', format_type(typbasetype, typtypmod))
        when 'r' then jsonb_build_object('kind', 'range', 'base',
          (select format_type(rngsubtype, null) from pg_range where rngtypid = id))
        when 'c' then jsonb_build_object('kind', 'composite', 'attributes', array(
          select jsonb_build_object('name', attname, 'type', format_type(atttypid, atttypmod))
          from pg_attribute where attrelid = typrelid and attnum > 0 and not attisdropped order by attnum
        ))
      end
    ) as definition
  ) as defined
  where definition is not null
$$;
