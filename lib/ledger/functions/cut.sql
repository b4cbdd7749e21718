-- The cut: one statement reads the sources of all of a run's snapshots, and stages what each of them will write from.
-- Staged rows are in unlogged tables of this schema, since the nodes take them in other transactions.

-- Makes the temporary view `annals_read` a member of the run's cut, and frees the names for the next member. `settings`
-- hold while it is read. `kind` is `changes` for the result of a comparison with `history`, `rows` for the query's own, or
-- `moment` for none.
create or replace function annals.add_to_cut(run uuid, node_id text, kind text, plan_hash text, history uuid, settings jsonb)
returns void
language plpgsql as $$
declare
  name constant text := 'staged_' || md5(run || node_id);
  taken text;
begin
  execute format('create unlogged table annals.%I with (autovacuum_enabled = off) as select * from pg_temp.annals_read with no data', name);
  -- Default privileges would let others read the source's rows here.
  perform annals.set_grants(annals.relation_oid('annals', name), '{}');
  -- Planning locks all that the view reads, so that nothing is emptied between the cut's snapshot and its read.
  execute 'explain select * from pg_temp.annals_read';
  insert into annals.staged (run_id, node, table_name, kind, plan_hash, history_stamp, reading, settings)
  values (run, node_id, name, kind, plan_hash, annals.history_stamp(history), annals.reading(), settings);

  foreach taken in array '{annals_read, annals_fresh, annals_query}'::text[] loop
    execute format('alter view if exists pg_temp.%I rename to %I', taken, taken || '_' || name);
  end loop;
  if to_regproc('pg_temp.annals_check_inputs') is not null then
    execute format('alter function pg_temp.annals_check_inputs() rename to %I', 'annals_check_' || name);
  end if;
  perform set_config('annals.reading', '', true), set_config('annals.contract_reports', '[]', true);
end
$$;

-- A member's rows. A stable function sees the snapshot of the statement that calls it, and unlike that statement, which
-- writes, its query can have parallel workers. A failure is noted in a setting, so that it stops no other member.
create or replace function annals.read_for_cut(table_name text, settings jsonb, row_type anyelement) returns setof anyelement
language plpgsql stable as $$
declare
  earlier constant jsonb := (select jsonb_object_agg(key, current_setting(key)) from jsonb_object_keys(settings) as key);
begin
  -- This makes the store of the result, which lasts as long as the cut, before the settings give it more memory.
  return query select (row_type).* where false;
  begin
    perform annals.use_settings(settings);
    return query execute format('select * from pg_temp.%I', 'annals_read_' || table_name);
    perform annals.use_settings(earlier);
    if annals.broken_contracts_outcome() is not null then
      raise sqlstate 'AN000';
    end if;
  exception when others then
    perform set_config('annals.unread_members', concat(current_setting('annals.unread_members', true), table_name, ' '), true);
  end;
end
$$;

-- Reads all members, whose sources are locked by now. Those of the run's earlier cuts have their moment already.
create or replace function annals.take_cut(run uuid) returns void
language plpgsql as $$
declare
  statement text;
begin
  select format(
    'with %s update annals.staged set moment = pg_current_snapshot(), read_at = $2, row_count = case table_name %s end where run_id = $1 and moment is null',
    string_agg(
      format('%1$I as (insert into annals.%1$I select * from annals.read_for_cut(%1$L, %2$L, null::annals.%1$I) returning true)',
        table_name, settings), ', '),
    string_agg(format('when %1$L then (select count(*) from %1$I)', table_name), ' '))
  into statement
  from annals.staged
  where run_id = run and moment is null
  having count(*) > 0;
  if statement is not null then
    execute statement using run, clock_timestamp();
  end if;
  delete from annals.staged where run_id = run and strpos(current_setting('annals.unread_members', true), table_name) > 0;
end
$$;

-- What a view reads, through other views, that does not keep to the moment of the statement that reads it. Null if nothing.
create or replace function annals.read_outside_moment(view_id oid) returns text
language plpgsql stable as $$
begin
  return (
    with recursive used (catalog, id) as (
      select 'pg_class'::regclass::oid, view_id
      union
      select refclassid, refobjid
      from used
      join pg_class on (catalog, id) = ('pg_class'::regclass, pg_class.oid) and relkind = 'v'
      join pg_rewrite on ev_class = id and rulename = '_RETURN'
      join pg_depend on (classid, objid) = ('pg_rewrite'::regclass, pg_rewrite.oid)
    )
    select min(what) from (
      select format('reads the foreign table %s, whose server has a moment of its own', part.oid::regclass)
      from used, annals.family_of(id) as part
      where catalog = 'pg_class'::regclass and part.relkind = 'f'
      union all
      select format('calls %s(), which is volatile and so sees later writes. If it writes nothing, declare it stable', proname)
      from used
      join pg_proc on (catalog, id) = ('pg_proc'::regclass, pg_proc.oid)
      where provolatile = 'v'
    ) as reasons (what)
  );
end
$$;

-- Whether this transaction's pre-hooks have left the result of `annals_query` as it was when the cut read it. That can be
-- told only of a single-table query, and `expressions` is the rest of its stamp.
create or replace function annals.hooks_left_source(member annals.staged, expressions text) returns boolean
language plpgsql as $$
declare
  single_table jsonb;
begin
  perform annals.lock_query();
  single_table := annals.single_table('pg_temp.annals_query'::regclass);
  return (member.reading->>'stamp' = annals.source_stamp(single_table) || expressions) is true and not exists (
    select from pg_locks
    where pid = pg_backend_pid() and mode not in ('AccessShareLock', 'RowShareLock')
      and relation in (select oid from annals.family_of((single_table->>'table')::oid))
  );
end
$$;

-- Gives a node what the cut staged for it: `rows` become its `annals_query`, and `changes` its `annals_changes`. It gives
-- nothing if they were read for another plan, if the snapshot has moved on since, or if a crash has emptied them.
-- `expressions` is null unless pre-hooks have run.
create or replace function annals.take_staged(run uuid, node_id text, wanted_hash text, history uuid, expressions text) returns void
language plpgsql as $$
declare
  member annals.staged;
  is_whole boolean;
begin
  select * into member from annals.staged
  where (run_id, node, plan_hash, history_stamp) = (run, node_id, wanted_hash, annals.history_stamp(history))
  for update;
  if not found or annals.relation_oid('annals', member.table_name) is null then
    return;
  end if;
  if expressions is not null and not annals.hooks_left_source(member, expressions) then
    return;
  end if;
  execute format('select count(*) = $1 from annals.%I', member.table_name) into is_whole using member.row_count;
  if not is_whole then
    return;
  end if;
  if member.kind = 'rows' then
    execute format('analyze annals.%I', member.table_name);
    execute format('create or replace temp view annals_query as select * from annals.%I', member.table_name);
  elsif member.kind = 'changes' then
    execute format('create temp table annals_changes as select * from annals.%I', member.table_name);
  end if;
  -- The cut has checked the contracts on these very rows.
  perform set_config('annals.contract_reports', '[]', true), set_config('annals.reading', (
    coalesce(member.reading, '{}') - case when member.kind = 'rows' then 'liveKeys' else '' end
    || jsonb_build_object('moment', member.moment::text, 'at', member.read_at, 'staged', member.kind)
  )::text, true);
end
$$;

-- Drops what this run has staged, and what dead runs have left. A table that is in use, as by a dump, waits for the next time.
create or replace function annals.drop_staged(run uuid) returns void
language plpgsql as $$
declare
  unused regclass;
begin
  delete from annals.staged
  where (run_id, node) in (
    select run_id, node from annals.staged as member
    join annals.runs on runs.id = member.run_id
    where run_id = run or runs.status <> 'running' or read_at < now() - interval '1 day'
      or exists (select from annals.last_entry(runs.scope_id, member.node) as later where later.clock > runs.clock)
    for update of member skip locked
  );
  for unused in
    select oid from pg_class
    where relnamespace = 'annals'::regnamespace and relname ~ '^staged_[0-9a-f]{32}$'
      and relname not in (select table_name from annals.staged)
  loop
    begin
      execute format('lock %s nowait', unused);
      execute format('drop table %s', unused);
    exception when lock_not_available or insufficient_privilege or undefined_table or syntax_error then
      null;
    end;
  end loop;
end
$$;
