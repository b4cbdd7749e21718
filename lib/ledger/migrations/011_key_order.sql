-- Whether the node's query is a plain scan that an index gives in the order of this column at little more cost, as it
-- does when the rows lie roughly in that order. The costs are pinned, so that every server judges alike.
create function annals.reads_in_order(column_name text) returns boolean
language plpgsql
set max_parallel_workers_per_gather = 0 set seq_page_cost = 1 set random_page_cost = 4 as $$
declare
  plain jsonb;
  ordered jsonb;
begin
  execute 'explain (format json) select * from pg_temp.annals_query' into plain;
  execute format('explain (format json) select * from pg_temp.annals_query order by %I', column_name) into ordered;
  return not ordered @? '$.**."Node Type" ? (!(@ like_regex "^(Index (Only )?Scan|(Merge )?Append)$"))'
    and (ordered#>'{0,Plan,Total Cost}')::numeric <= 2.5 * (plain#>'{0,Plan,Total Cost}')::numeric;
exception when others then
  -- The run meets the same fault, and reports it at its place in the user's file.
  return false;
end
$$;

-- A value that halves a large table, if its key is one column and the node's query can be read in that order.
create function annals.middle_key(schema_name text, table_name text, key jsonb) returns text
language plpgsql strict as $$
declare
  bounds text[];
begin
  if jsonb_array_length(key) = 1
    and (select reltuples from pg_class where oid = annals.relation_oid(schema_name, table_name)) >= 50000
    and annals.reads_in_order(key->>0)
  then
    select histogram_bounds::text::text[] into bounds
    from pg_stats
    where (schemaname, tablename, attname) = (schema_name::name, table_name::name, (key->>0)::name);
  end if;
  return bounds[cardinality(bounds) / 2 + 1];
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
      'unique', coalesce(annals.proves_unique(request->'key'), false),
      'middleKey', annals.middle_key(request->>'schema', request->>'name', request->'key')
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
