-- Unlike to_regclass, this needs no right on the schema.
create function annals.relation_oid(schema_name text, table_name text) returns oid
language sql stable
return (
  select class.oid
  from pg_class as class
  join pg_namespace as namespace on namespace.oid = class.relnamespace
  where namespace.nspname = schema_name::name and class.relname = table_name::name
);

-- Whether a type has an order, and so a true equality: json has none, and box compares areas.
create function annals.is_comparable(type_id oid) returns boolean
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
create function annals.base_type(type_id oid) returns text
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
create function annals.read_as(value text, sample anyelement) returns anyelement
language plpgsql stable as $$
begin
  -- The cast of a `return` would happen outside this block's handler.
  sample := value;
  return sample;
exception when data_exception then
  return null;
end
$$;

-- The search path is pinned so that a user's own types always carry their schema.
create function annals.columns_of(relation oid) returns jsonb
language sql set search_path = pg_catalog
return (
  select coalesce(jsonb_agg(jsonb_strip_nulls(jsonb_build_object(
    'name', attname,
    'type', format_type(atttypid, atttypmod),
    'comparable', annals.is_comparable(atttypid),
    'base', annals.base_type(atttypid),
    'collation', nullif(nullif(attcollation, 0)::regcollation::text, '"default"')
  )) order by attnum), '[]')
  from pg_attribute
  where attrelid = relation and attnum > 0 and not attisdropped
);

-- All that a plan may assume about its target. `history` is the history table at that name; `moved` is the one
-- that the ledger knows for this node under another name; `memo` is what the node's last run left for this one.
create function annals.state_of(scope uuid, node_id text, target_schema text, target_name text) returns jsonb
language sql as $$
  select jsonb_build_object(
    'kind', (
      select case relkind
        when 'r' then 'table' when 'p' then 'table' when 'v' then 'view' when 'm' then 'materialized_view'
        else 'other'
      end
      from pg_class where oid = target.oid
    ),
    'columns', annals.columns_of(target.oid),
    'indexes', (
      select coalesce(jsonb_agg(relname order by relname), '[]')
      from pg_index join pg_class on pg_class.oid = indexrelid
      where indrelid = target.oid
    ),
    'memo', (select details->'memo' from annals.last_entry(scope, node_id)),
    'history', (
      select annals.table_json(history) from annals.tables as history
      where schema_name = target_schema and table_name = target_name
    ),
    'moved', (
      select annals.table_json(history)
        || jsonb_build_object('exists', annals.relation_oid(schema_name, table_name) is not null)
      from annals.tables as history
      where scope_id = scope and node = node_id and (schema_name, table_name) <> (target_schema, target_name)
    )
  )
  from (select annals.relation_oid(target_schema, target_name) as oid) as target
$$;

-- Whether these columns of the node's query can never repeat, NULLs aside. The planner drops a left join that
-- selects nothing exactly when it can prove that, through views too.
create function annals.proves_unique(names jsonb) returns boolean
language plpgsql strict as $$
declare
  statement text;
  plan text;
begin
  select format(
    'explain (format json) select from (select %s offset 0) as one left join pg_temp.annals_query as other on %s',
    string_agg(format('null::%s as %I', atttypid::regtype, attname), ', '),
    string_agg(format('one.%1$I = other.%1$I', attname), ' and ')
  )
  into statement
  from pg_attribute
  where attrelid = 'pg_temp.annals_query'::regclass and names ? attname and annals.is_comparable(atttypid)
  having count(*) = jsonb_array_length(names);
  if statement is null then
    return false;
  end if;
  execute statement into plan;
  return strpos(plan, '"Join Type"') = 0;
end
$$;

create function annals.use_settings(settings jsonb) returns void
language plpgsql as $$
begin
  perform set_config(key, value, true) from jsonb_each_text(settings);
end
$$;

-- Runs the request's statements, looks at the temporary views they made and at the target, and takes it all back.
create function annals.describe(request jsonb) returns jsonb
language plpgsql set jit = off as $$
declare
  statement text;
  failed_at integer := 0;
  answer jsonb;
  state jsonb;
  lookup text;
  detail text;
  hint text;
begin
  perform annals.use_settings(request->'settings');
  begin
    for statement in select jsonb_array_elements_text(request->'statements') loop
      execute statement;
      failed_at := failed_at + 1;
    end loop;
    if request->>'lookup' is not null then
      execute request->>'lookup' into lookup;
    end if;
    state := annals.state_of((request->>'scope')::uuid, request->>'node', request->>'schema', request->>'name');
    answer := jsonb_build_object(
      'target', state,
      'fingerprint', md5(state::text),
      'query', annals.columns_of(to_regclass('pg_temp.annals_query')),
      'probe', annals.columns_of(to_regclass('pg_temp.annals_probe')),
      'lookup', lookup,
      'unique', coalesce(annals.proves_unique(request->'key'), false)
    );
    raise sqlstate 'AN000';
  exception
    when sqlstate 'AN000' then
      null;
    when others then
      get stacked diagnostics detail = pg_exception_detail, hint = pg_exception_hint;
      answer := jsonb_build_object('error', jsonb_build_object(
        'statement', failed_at, 'sqlState', sqlstate, 'message', sqlerrm,
        'detail', nullif(detail, ''), 'hint', nullif(hint, '')
      ));
  end;
  return answer;
end
$$;

-- The state of each input, and through views of theirs: the run that last built it and, for history, its last batch.
create function annals.reads_of(scope uuid, direct_inputs jsonb) returns jsonb
language sql stable set jit = off as $$
  with recursive reached(input) as (
    select jsonb_array_elements(direct_inputs)
    union
    select jsonb_array_elements(entry.inputs)
    from reached, annals.last_entry(scope, input->>'node') as entry
    where entry.materialized = 'view'
  )
  select coalesce(jsonb_object_agg(input->>'node', input || jsonb_build_object(
    'run', entry.run_id,
    'table', history.id,
    'batch', case when history.id is not null then annals.next_batch(history.id) - 1 end
  )), '{}')
  from reached
  left join annals.last_entry(scope, input->>'node') as entry
    on (entry.schema_name, entry.table_name) = (input->>'schema', input->>'name')
  left join annals.tables as history
    on (history.schema_name, history.table_name) = (input->>'schema', input->>'name')
$$;
