-- Advisory locks come in four classes: 1634626100 the ledger and schemas, ...101 a relation, ...102 a node of a run,
-- ...103 a dry run.
-- The class ...110 is a history table whose batch is being committed.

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
  perform annals.require_read_committed();
  return jsonb_build_object('busy', busy, 'entry', (
    select annals.entry_json(entry) from annals.entries as entry where run_id = run and node = node_id
  ));
end
$$;

-- At a higher isolation, what is read after a lock is from before it. The caller then sends the statement another way.
create or replace function annals.require_read_committed() returns void
language plpgsql as $$
begin
  if current_setting('transaction_isolation') in ('repeatable read', 'serializable') then
    raise sqlstate 'AN050' using message = 'This function of annals needs the isolation level read committed.';
  end if;
end
$$;

-- That way, for the Data API: only a procedure can choose the isolation within one statement.
create or replace procedure annals.at_read_committed(expression text, inout answer text)
language plpgsql as $$
begin
  commit;
  set transaction isolation level read committed;
  execute format('select (%s)::text', expression) into answer;
end
$$;

-- Waits until a relation can be locked for reading, writing or altering, and lets go of it again.
create or replace function annals.await_lock(schema_name text, table_name text, purpose text) returns void
language plpgsql as $$
declare
  relation pg_class;
begin
  select * into relation from pg_class where oid = annals.relation_oid(schema_name, table_name);
  if not found then
    return;
  end if;
  -- `lock` on a view would lock the tables under it too.
  execute format(case
    when purpose = 'altering' then 'alter table %s owner to %s'
    when purpose = 'writing' and relation.relkind in ('r', 'p') then 'lock table %s in row exclusive mode'
    else 'select from %s where false'
  end, relation.oid::regclass, relation.relowner::regrole);
  raise sqlstate 'AN000';
exception
  when lock_not_available or deadlock_detected then
    raise;
  when others then
    -- The step that needs the relation meets any other fault, and reports it at its place.
    null;
end
$$;
