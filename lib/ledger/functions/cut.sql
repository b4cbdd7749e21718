-- The cut: one statement reads the sources of all of a run's snapshots, and stages what each of them will write from.
-- Staged rows are in unlogged tables of this schema, since the nodes take them in other transactions.

-- Makes the temporary view `annals_read` a member of the run's cut, and frees the names for the next member. `settings`
-- hold while it is read. `kind` is `changes` for the result of a comparison with `history`, or `rows` for the query's own.
create or replace function annals.add_to_cut(run uuid, node_id text, kind text, plan_hash text, history uuid, settings jsonb)
returns void
language plpgsql as $$
declare
  name constant text := 'staged_' || md5(run || node_id);
  taken text;
  grantee text;
begin
  execute format('create unlogged table annals.%I with (autovacuum_enabled = off) as select * from pg_temp.annals_read with no data', name);
  -- Default privileges would let others read the source's rows here.
  for grantee in
    select distinct case when granted.grantee = 0 then 'public' else granted.grantee::regrole::text end
    from pg_class, aclexplode(relacl) as granted
    where pg_class.oid = annals.relation_oid('annals', name) and granted.grantee <> relowner
  loop
    execute format('revoke all on annals.%I from %s', name, grantee);
  end loop;
  execute format('explain select * from pg_temp.annals_read');
  insert into annals.staged (run_id, node, table_name, kind, plan_hash, history_stamp, reading, settings)
  values (run, node_id, name, kind, plan_hash, annals.history_stamp(history), annals.reading(), settings);

  foreach taken in array '{annals_read, annals_fresh, annals_query}'::text[] loop
    execute format('alter view if exists pg_temp.%I rename to %I', taken, taken || '_' || name);
  end loop;
  if to_regproc('pg_temp.annals_check_inputs') is not null then
    execute format('alter function pg_temp.annals_check_inputs() rename to %I', 'annals_check_' || name);
  end if;
  perform set_config('annals.reading', '', true);
end
$$;

-- A member's rows. A stable function sees the snapshot of the statement that calls it, and unlike that statement, which
-- writes, its query can have parallel workers. A failure is noted in a setting, so that it stops no other member.
create or replace function annals.read_for_cut(member annals.staged, row_type anyelement) returns setof anyelement
language plpgsql stable as $$
declare
  earlier constant jsonb := (select jsonb_object_agg(key, current_setting(key)) from jsonb_object_keys(member.settings) as key);
begin
  -- This makes the store of the result, which lasts as long as the cut, before the settings give it more memory.
  return query select (row_type).* where false;
  begin
    perform annals.use_settings(member.settings);
    return query execute format('select * from pg_temp.%I', 'annals_read_' || member.table_name);
    perform annals.use_settings(earlier);
    if annals.broken_contracts_outcome() is not null then
      raise sqlstate 'AN000';
    end if;
  exception when others then
    perform set_config('annals.unread_members', concat(current_setting('annals.unread_members', true), member.table_name, ' '), true);
  end;
end
$$;

-- Reads all members, whose sources are locked by now. Gives what the cut's entry keeps.
create or replace function annals.take_cut(run uuid) returns jsonb
language plpgsql as $$
declare
  statement text;
begin
  select format(
    'with %s update annals.staged set moment = pg_current_snapshot(), read_at = %s, row_count = case table_name %s end where run_id = $1',
    string_agg(format($insert$
      %1$I as (
        insert into annals.%1$I
        select * from annals.read_for_cut((select staged from annals.staged where (run_id, table_name) = ($1, %1$L)), null::annals.%1$I)
        returning true
      )$insert$, table_name), ', '),
    '$2',
    string_agg(format('when %1$L then (select count(*) from %1$I)', table_name), ' '))
  into statement
  from annals.staged
  where run_id = run
  having count(*) > 0;
  if statement is not null then
    execute statement using run, clock_timestamp();
  end if;
  delete from annals.staged where run_id = run and strpos(current_setting('annals.unread_members', true), table_name) > 0;
  return (
    select jsonb_build_object('at', annals.iso(min(read_at)), 'nodes', coalesce(jsonb_agg(node order by node), '[]'))
    from annals.staged
    where run_id = run
  );
end
$$;

-- Gives a node what the cut staged for it: `rows` become its `annals_query`, and `changes` its `annals_changes`. It gives
-- nothing if they were read for another plan, if the snapshot has moved on since, or if a crash has emptied them.
create or replace function annals.take_staged(run uuid, node_id text, wanted_kind text, wanted_hash text, history uuid) returns void
language plpgsql as $$
declare
  member annals.staged;
  is_whole boolean;
begin
  select * into member from annals.staged
  where (run_id, node, kind, plan_hash) = (run, node_id, wanted_kind, wanted_hash)
    and (kind = 'rows' or history_stamp = annals.history_stamp(history))
  for update;
  if not found or annals.relation_oid('annals', member.table_name) is null then
    return;
  end if;
  execute format('select count(*) = $1 from annals.%I', member.table_name) into is_whole using member.row_count;
  if not is_whole then
    return;
  end if;
  if member.kind = 'rows' then
    execute format('analyze annals.%I', member.table_name);
    execute format('create or replace temp view annals_query as select * from annals.%I', member.table_name);
  else
    execute format('create temp table annals_changes as select * from annals.%I', member.table_name);
  end if;
  -- The cut has checked the contracts on these very rows.
  perform set_config('annals.contract_reports', '[]', true), set_config('annals.reading', (
    coalesce(member.reading, '{}') - case when member.kind = 'rows' then 'liveKeys' else '' end
    || jsonb_build_object('moment', member.moment::text, 'at', member.read_at)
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
