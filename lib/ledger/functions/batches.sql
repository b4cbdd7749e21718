-- Numbers and records the writes to history tables.

create or replace function annals.next_batch(history uuid) returns integer
language plpgsql stable parallel safe as $$
begin
  return (
    select coalesce(max(number), 0) + 1 from annals.batches where table_id = history
  );
end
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

-- Gives the batches that a node has just written the time of their commit: hooks and checks may have run for long since.
-- A reader of the past waits for this lock, so no batch turns up later with a time that was already read.
create or replace function annals.stamp_commit(run uuid, plan jsonb) returns void
language plpgsql as $$
declare
  history uuid;
  moment timestamptz;
begin
  select id into history from annals.tables where (schema_name, table_name) = (plan->>'schema', plan->>'table');
  if plan->'dryRun' = 'true' or not exists (select from annals.batches where run_id = run and table_id = history) then
    return;
  end if;
  perform pg_advisory_xact_lock(1634626110, hashtext(history::text));
  moment := clock_timestamp();
  update annals.batches set committed_at = moment
  where run_id = run and table_id = history and committed_at >= transaction_timestamp();
end
$$;
