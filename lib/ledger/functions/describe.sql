-- What a plan needs to know of its query and its target.
-- Functions that every node calls are in PL/pgSQL, here and elsewhere: it keeps a query's plan, and SQL plans it in each call.

-- Unlike to_regclass, this needs no right on the schema.
create or replace function annals.relation_oid(schema_name text, table_name text) returns oid
language plpgsql stable as $$
begin
  return (
    select class.oid
    from pg_class as class
    join pg_namespace as namespace on namespace.oid = class.relnamespace
    where namespace.nspname = schema_name::name and class.relname = table_name::name
  );
end
$$;

-- The search path is pinned so that a user's own types always carry their schema.
create or replace function annals.columns_of(relation oid) returns jsonb
language plpgsql set search_path = pg_catalog as $$
begin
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
end
$$;

-- All that a plan may assume about its target. `history` is the history table at that name; `moved` is the one
-- that the ledger knows for this node under another name; `memo` is what the node's last run left for this one.
create or replace function annals.state_of(scope uuid, node_id text, target_schema text, target_name text) returns jsonb
language plpgsql as $$
begin
  return (
    select jsonb_build_object(
      'kind', (
        select case relkind
          when 'r' then 'table' when 'p' then 'table' when 'v' then 'view' when 'm' then 'materialized_view'
          else 'other'
        end
        from pg_class where oid = target.oid
      ),
      'columns', annals.columns_of(target.oid),
      'columnsEverAdded', coalesce((select relnatts from pg_class where oid = target.oid), 0),
      'indexes', (
        select coalesce(jsonb_agg(relname order by relname), '[]')
        from pg_index join pg_class on pg_class.oid = indexrelid
        where indrelid = target.oid
      ),
      'renamedLabels', annals.renamed_labels(known.id, target.oid),
      'unreadColumns', (
        select coalesce(jsonb_agg(listed.id order by listed.id), '[]')
        from annals.batches, jsonb_to_recordset(columns) as listed (id integer)
        where (table_id, number) = (known.id, annals.next_batch(known.id) - 1)
          and exists (
            select from annals.unread_cells as cell
            where (cell.table_id, column_id) = (known.id, listed.id) and earlier_type is null
            offset 0
          )
      ),
      'earlierSpellings', (
        select coalesce(jsonb_agg(distinct jsonb_build_object('column', column_id, 'type', earlier_type)), '[]')
        from annals.unread_cells as cell
        where cell.table_id = known.id and earlier_type is not null
      ),
      'tokenRules', annals.token_rules(
        coalesce(known.id, (select id from annals.tables where (scope_id, node) = (scope, node_id))), ''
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
    left join annals.tables as known on (known.schema_name, known.table_name) = (target_schema, target_name)
  );
end
$$;

-- Whether these columns of the node's query can never repeat, NULLs aside. The planner drops a left join that
-- selects nothing exactly when it can prove that, through views too.
create or replace function annals.proves_unique(names jsonb) returns boolean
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

-- Runs the request's statements, looks at the temporary views they made and at the target, and takes it all back.
create or replace function annals.describe(request jsonb) returns jsonb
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
    -- All this is taken back, so a hook need not have opened its table's guard.
    perform set_config('annals.writing', 'on', true);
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
      'hasPlaceholder', annals.is_placeholder(annals.relation_oid(request->>'schema', request->>'name')),
      'erasures', case when request->>'node' ~ '^(snapshot|tracked)[.]' or state->>'history' is not null then annals.erased_keys(
        (request->>'scope')::uuid, request->>'node', coalesce(state#>>'{history,id}', state#>>'{moved,id}')::uuid
      ) else '[]' end,
      'erasedSnapshots', annals.erased_snapshots((request->>'scope')::uuid),
      'earlierTokens', case when request->>'node' ~ '^(snapshot|tracked)[.]' and state->>'history' is null
        then annals.earlier_tokens((request->>'scope')::uuid, request->>'node') else '[]' end,
      'unique', coalesce(annals.proves_unique(request->'key'), false),
      'rowAge', case when request->'rowAge' = 'true' then annals.row_age_facts((state#>>'{history,id}')::uuid) end,
      'capture', case when request ? 'capture' then annals.capture_facts(
        (request->>'scope')::uuid, request->>'node', coalesce(state#>>'{history,id}', state#>>'{moved,id}')::uuid,
        request->'key', request->'capture' = 'true'
      ) end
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
