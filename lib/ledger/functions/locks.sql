-- Advisory locks come in three classes: 1634626100 the ledger and schemas, ...101 a relation, ...102 a node of a run.

create or replace function annals.relation_lock(schema_name text, table_name text) returns integer
language sql immutable as $$
  select hashtext(quote_ident(schema_name) || '.' || quote_ident(table_name))
$$;

create or replace function annals.work_lock(run uuid, node_id text) returns integer
language sql immutable as $$
  select hashtext(run::text || node_id) & 2147483647
$$;

-- The backends that are doing, or waiting to do, this node of this run.
create or replace function annals.workers(run uuid, node_id text) returns setof integer
language sql as $$
  select pid from pg_locks
  where locktype = 'advisory' and objsubid = 2
    and database = (select oid from pg_database where datname = current_database())
    and classid = 1634626102 and objid = annals.work_lock(run, node_id)::oid
$$;

-- The lock is read before the ledger: a worker that ends in between has its entry seen.
create or replace function annals.watch(run uuid, node_id text) returns jsonb
language plpgsql as $$
declare
  busy boolean := exists (select from annals.workers(run, node_id));
begin
  return jsonb_build_object('busy', busy, 'entry', (
    select annals.entry_json(entry) from annals.entries as entry where run_id = run and node = node_id
  ));
end
$$;
