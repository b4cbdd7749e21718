-- What nodes last did, and what they read.

-- A node whose history was retired starts anew.
create or replace function annals.last_entry(scope uuid, node_id text) returns setof annals.entries
language sql stable as $$
  select * from (
    select * from annals.entries
    where scope_id = scope and node = node_id and status = 'success'
    order by position desc
    limit 1
  ) as last
  where kind <> 'retire'
$$;

create or replace function annals.keep_text(content text) returns text
language plpgsql strict as $$
declare
  content_hash text := encode(sha256(convert_to(content, 'UTF8')), 'hex');
begin
  insert into annals.texts (hash, body) values (content_hash, content) on conflict do nothing;
  return content_hash;
end
$$;

-- A text that an erasure changed keeps its hash. Any other is stored with tokens for erased values.
create or replace function annals.keep_sql(scope uuid, node_id text, content text) returns text
language plpgsql strict as $$
begin
  return coalesce(
    (select hash from annals.texts where hash = annals.salted('', content)),
    annals.keep_text(annals.sql_without_erased(scope, node_id, content))
  );
end
$$;

-- The state of each input, and through views of theirs: the run that last built it and, for history, its last batch.
create or replace function annals.reads_of(scope uuid, direct_inputs jsonb) returns jsonb
language plpgsql stable set jit = off as $$
begin
  return (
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
  );
end
$$;

-- The entries that made what `reads` names, back to snapshots, seeds and sources, and the snapshots among them.
create or replace function annals.entries_behind(reads jsonb) returns jsonb
language sql stable as $$
  with recursive reached(node, run, history) as (
    select key, (value->>'run')::uuid, (value->>'table')::uuid from jsonb_each(reads)
    union
    select key, (value->>'run')::uuid, (value->>'table')::uuid
    from reached
    join annals.entries as entry on (entry.run_id, entry.node) = (reached.run, reached.node),
    jsonb_each(entry.reads)
    where entry.kind = 'model'
  )
  select jsonb_build_object(
    'reads', reads,
    'entries', (
      select coalesce(jsonb_agg(jsonb_build_object(
        'run', run_id, 'node', node, 'name', name, 'materialized', materialized,
        'sql', sql_hash, 'template', template_hash, 'upload', upload,
        'columns', case when kind = 'seed' then details->'columns' end,
        'inputs', jsonb_path_query_array(inputs, '$[*].node'),
        'reads', case when kind = 'model' then entry.reads end
      )), '[]')
      from annals.entries as entry
      where (run_id, node) in (select run, node from reached)
    ),
    'snapshots', (
      select coalesce(jsonb_agg(annals.table_json(history)), '[]')
      from annals.tables as history
      where kind = 'snapshot' and id in (select reached.history from reached)
    )
  )
$$;
