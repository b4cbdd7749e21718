-- Numbers and records the writes to history tables.

create or replace function annals.next_batch(history uuid) returns integer
language sql stable parallel safe as $$
  select coalesce(max(number), 0) + 1 from annals.batches where table_id = history
$$;

create or replace function annals.record_batch(run annals.runs, step jsonb, counts jsonb) returns integer
language plpgsql as $$
declare
  history jsonb := step->'table';
  shape jsonb := step->'shape';
  batch integer := annals.next_batch((history->>'id')::uuid);
begin
  insert into annals.tables (id, scope_id, node, name, kind, schema_name, table_name)
  values (
    (history->>'id')::uuid, run.scope_id, history->>'node', history->>'name', history->>'kind',
    history#>>'{relation,schema}', history#>>'{relation,name}'
  )
  on conflict (id) do update
  set node = excluded.node, name = excluded.name, schema_name = excluded.schema_name, table_name = excluded.table_name;

  insert into annals.batches (
    table_id, number, kind, run_id, clock, opened, closed, superseded, columns, key, marker, config, operations
  )
  values (
    (history->>'id')::uuid, batch, step->>'kind', run.id, run.clock,
    coalesce((counts->>'opened')::bigint, 0),
    coalesce((counts->>'closed')::bigint, 0),
    coalesce((counts->>'superseded')::bigint, 0),
    shape->'columns', shape->'key', shape->>'marker', shape->'config', step->'operations'
  );
  return batch;
end
$$;
