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
  -- A domain of an enum can be sorted, and yet has no `=`.
  if (select (typcategory, typtype) = ('E', 'd') from pg_type where oid = type_id) then
    return false;
  end if;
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

-- Null for a collation that goes with this type anyway.
create or replace function annals.own_collation(collation_id oid, type_id oid) returns jsonb
language sql stable as $$
  select jsonb_build_object(
    'schema', nspname, 'name', collname,
    'provider', case collprovider when 'i' then 'icu' when 'b' then 'builtin' else 'libc' end,
    -- The catalogue's column for the locale differs between versions of PostgreSQL.
    'locale', coalesce(to_jsonb(pg_collation)->>'colllocale', to_jsonb(pg_collation)->>'colliculocale', collcollate, ''),
    'deterministic', collisdeterministic
  )
  from pg_collation
  join pg_namespace on pg_namespace.oid = collnamespace
  where pg_collation.oid = collation_id and collation_id <> (select typcollation from pg_type where oid = type_id)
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
  select coalesce(jsonb_agg(jsonb_build_object('schema', nspname, 'name', typname) || jsonb_strip_nulls(definition) order by depth desc, id), '[]')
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
        when 'd' then jsonb_build_object(
          'kind', 'domain', 'base', format_type(typbasetype, typtypmod),
          'collation', annals.own_collation(typcollation, typbasetype),
          'default', pg_get_expr(typdefaultbin, 0), 'notNull', typnotnull,
          'checks', array(
            select jsonb_build_object('name', conname, 'definition', pg_get_constraintdef(oid))
            from pg_constraint where contypid = id and contype = 'c' order by conname
          )
        )
        when 'r' then (
          select jsonb_build_object(
            'kind', 'range', 'base', format_type(rngsubtype, null), 'collation', annals.own_collation(rngcollation, rngsubtype)
          )
          from pg_range where rngtypid = id
        )
        when 'c' then jsonb_build_object('kind', 'composite', 'attributes', array(
          select jsonb_build_object(
            'name', attname, 'type', format_type(atttypid, atttypmod), 'collation', annals.own_collation(attcollation, atttypid)
          )
          from pg_attribute where attrelid = typrelid and attnum > 0 and not attisdropped order by attnum
        ))
      end
    ) as definition
  ) as defined
  where definition is not null
$$;

-- The collations that a history table's columns have now, where they are not their types' own.
create or replace function annals.collations_of(history uuid) returns jsonb
language sql stable as $$
  select coalesce(jsonb_agg(jsonb_build_object('column', listed.id) || own order by listed.id), '[]')
  from annals.tables
  join annals.batches on (table_id, number) = (history, annals.next_batch(history) - 1)
  cross join jsonb_to_recordset(columns) as listed (id integer, name text)
  join pg_attribute on attrelid = annals.relation_oid(schema_name, table_name) and attname = listed.name
  cross join annals.own_collation(attcollation, atttypid) as own
  where tables.id = history and own is not null
$$;
