-- Puts the trigger of a captured snapshot on its source, and takes it away. `source` is what `single_table` gives.

-- `kind` is `log`, `failures` for the sequence that holds the last transaction that could not write to it,
-- or `capture` for the trigger's function.
create or replace function annals.capture_object(kind text, capture uuid) returns text
language sql immutable as $$
  select kind || '_' || replace(capture::text, '-', '')
$$;

create or replace function annals.capture_log(capture uuid) returns regclass
language sql stable as $$
  select annals.relation_oid('annals', annals.capture_object('log', capture))
$$;

create or replace function annals.capture_function(capture uuid) returns setof pg_proc
language sql stable as $$
  select * from pg_proc where proname = annals.capture_object('capture', capture)::name and pronamespace = 'annals'::regnamespace
$$;

-- A node that was renamed is found by its table.
create or replace function annals.find_capture(scope uuid, node_id text, history uuid) returns annals.captures
language sql stable as $$
  select * from annals.captures
  where scope_id = scope and (node = node_id or table_id = history)
  order by table_id = history desc nulls last
  limit 1
$$;

-- The tables whose rows the query reads.
create or replace function annals.captured_parts(source jsonb) returns setof pg_class
language sql stable as $$
  select * from annals.family_of((source->>'table')::oid)
  where oid = (source->>'table')::oid or not starts_with(source->>'from', 'ONLY ')
$$;

create or replace function annals.capture_triggers(capture uuid) returns setof pg_trigger
language sql stable as $$
  select * from pg_trigger where tgfoid = (select oid from annals.capture_function(capture))
$$;

-- Logs a row for a writer whose settings would spell it inexactly, or who has found the log locked. An ISO time carries
-- its offset, so the zone does not matter. Triggers on users' tables call this: never change its signature.
create or replace function annals.write_capture_log(log regclass, monetary text, relation oid, old_row record, new_row record)
returns void
language plpgsql
set search_path = pg_catalog, pg_temp set datestyle = 'ISO' set intervalstyle = 'postgres' set extra_float_digits = 1
set lc_monetary = 'C' set lock_timeout = '500ms' as $$
begin
  perform set_config('lc_monetary', monetary, true);
  execute format('insert into %s (relation, old_row, new_row) values ($1, $2, $3)', log)
  using relation, textin(record_out(old_row)), textin(record_out(new_row));
end
$$;

-- The trigger's function. No error reaches the writer: a sequence notes it, since nobody can hold that locked.
-- Nothing here or in the log's defaults may call `nextval`: the writer's `lastval()` would then be ours, or be denied.
-- A `set` clause would double what it costs a write, so it runs with our rights under the writer's search path. Every
-- function and operator in it must therefore name its schema, and it casts no row, since the table's owner can define that cast.
create or replace function annals.capture_body(capture uuid) returns text
language sql stable strict as $$
  select format($body$
begin
  begin
    lock annals.%1$I in row exclusive mode nowait;
    if pg_catalog.starts_with(pg_catalog.current_setting('datestyle'), 'ISO')
      and pg_catalog.current_setting('intervalstyle') operator(pg_catalog.<>) 'sql_standard'
      and pg_catalog.current_setting('extra_float_digits') operator(pg_catalog.=) any('{1, 2, 3}')
      and pg_catalog.current_setting('lc_monetary') operator(pg_catalog.=) %3$L
    then
      insert into annals.%1$I (relation, old_row, new_row)
      values (tg_relid, pg_catalog.textin(pg_catalog.record_out(old)), pg_catalog.textin(pg_catalog.record_out(new)));
      return null;
    end if;
  exception when others then
    null;
  end;
  begin
    perform annals.write_capture_log('annals.%1$I', %3$L, tg_relid, old, new);
  exception when others then
    begin
      perform pg_catalog.setval('annals.%2$I', pg_catalog.pg_current_xact_id()::pg_catalog.text::pg_catalog.int8);
    exception when others then
      null;
    end;
  end;
  return null;
end
$body$, annals.capture_object('log', capture), annals.capture_object('failures', capture), current_setting('lc_monetary'))
$$;

-- Whether `install_capture` has nothing to do. Only a table's owner can make a trigger fire in replica mode too.
create or replace function annals.is_capture_installed(capture annals.captures, source jsonb) returns boolean
language plpgsql stable as $$
begin
  return (
    select (
      capture.database = annals.database_stamp()
      and has_table_privilege(definition.proowner, annals.capture_log(capture.id), 'insert')
      and annals.relation_oid('annals', annals.capture_object('failures', capture.id)) is not null
      and definition.prosrc = annals.capture_body(capture.id)
      and not exists (
        select from annals.captured_parts(source) as part
        full join annals.capture_triggers(capture.id) on tgrelid = part.oid
        where (part.oid is not null and (tgenabled = 'A' or (tgenabled = 'O' and not pg_has_role(relowner, 'usage')))) is not true
      )
    )
    from annals.capture_function(capture.id) as definition
  );
end
$$;

create or replace function annals.make_capture_log(capture uuid, owner regrole) returns void
language plpgsql as $$
declare
  log constant text := annals.capture_object('log', capture);
  failures constant text := annals.capture_object('failures', capture);
begin
  if annals.capture_log(capture) is null then
    execute format($table$
      create table annals.%I (
        transaction_id xid8 not null default pg_current_xact_id(),
        written_at timestamptz not null default clock_timestamp(),
        relation oid not null,
        is_restored boolean not null default false,
        first_xmin xid,
        old_row text,
        new_row text
      )$table$, log);
    -- A publication of all tables would refuse the deletes otherwise.
    execute format('alter table annals.%I replica identity full, owner to %s', log, owner);
    -- Default privileges would let others read every column of the source here.
    perform annals.set_grants(annals.capture_log(capture), '{}');
  end if;
  execute format('create sequence if not exists annals.%I', failures);
  execute format('alter sequence annals.%I owner to %s', failures, owner);
  execute format('grant all on annals.%I, annals.%I to %s', log, failures, owner);
end
$$;

-- A writer that holds one partition and waits for another must not be the one that a deadlock ends, so we give up first.
create or replace function annals.wait_briefly_for_parts(parts bigint) returns void
language plpgsql as $$
begin
  if parts > 1 then
    set local lock_timeout = '250ms';
  end if;
end
$$;

-- Makes what is missing, in a short transaction of its own: the source's writers wait while it lasts, and it waits for
-- those that are open. So the log has all that commits afterwards.
create or replace function annals.install_capture(scope uuid, node_id text, history uuid, source jsonb) returns uuid
language plpgsql as $$
declare
  owner constant regrole := (select relowner from pg_class where oid = 'annals.captures'::regclass);
  capture annals.captures;
  function_name text;
  trigger_name text;
  part pg_class;
begin
  perform pg_advisory_xact_lock(1634626100, hashtext(scope || node_id));
  capture := annals.find_capture(scope, node_id, history);
  if capture.id is null then
    insert into annals.captures (id, scope_id, node, database) values (gen_random_uuid(), scope, node_id, annals.database_stamp())
    returning * into capture;
  elsif annals.is_capture_installed(capture, source) then
    return capture.id;
  end if;
  function_name := annals.capture_object('capture', capture.id);
  trigger_name := 'annals_' || left(function_name, 20);
  perform annals.wait_briefly_for_parts(count(*)) from annals.captured_parts(source);

  if exists (select from annals.capture_triggers(capture.id) where tgrelid not in (select oid from annals.captured_parts(source))) then
    perform annals.remove_capture_trigger(capture.id);
  end if;
  perform annals.make_capture_log(capture.id, owner);
  if capture.database <> annals.database_stamp() then
    -- A dump keeps the transaction ids of another server, which mean nothing here.
    update annals.captures set database = annals.database_stamp() where id = capture.id;
    execute format('update %s set is_restored = true', annals.capture_log(capture.id));
  end if;

  execute format('create or replace function annals.%I() returns trigger language plpgsql security definer as %L',
    function_name, annals.capture_body(capture.id));
  execute format('alter function annals.%I() owner to %s', function_name, owner);
  -- Whoever adds a partition gives it the trigger, and needs this right for that.
  execute format('grant execute on function annals.%I() to public', function_name);

  for part in select * from annals.captured_parts(source) where oid = (source->>'table')::oid or not relispartition loop
    execute format('create or replace trigger %I after insert or update or delete on %s for each row execute function annals.%I()',
      trigger_name, part.oid::regclass, function_name);
  end loop;
  for part in select * from annals.captured_parts(source) where pg_has_role(relowner, 'usage') loop
    execute format('alter table only %s enable always trigger %I', part.oid::regclass, trigger_name);
  end loop;
  return capture.id;
end
$$;

-- Only a table's owner may drop a trigger by name. Nothing else depends on the function.
create or replace function annals.remove_capture_trigger(capture uuid) returns void
language plpgsql as $$
begin
  perform annals.wait_briefly_for_parts(count(*)) from annals.capture_triggers(capture);
  execute format('drop function if exists annals.%I() cascade', annals.capture_object('capture', capture));
end
$$;

create or replace function annals.remove_capture(capture uuid) returns void
language plpgsql as $$
begin
  -- A run that reads the log holds this row. It is waited for before the source is locked.
  delete from annals.captures where id = capture;
  perform annals.remove_capture_trigger(capture);
  execute format('drop table if exists annals.%I', annals.capture_object('log', capture));
  execute format('drop sequence if exists annals.%I', annals.capture_object('failures', capture));
end
$$;

-- The number of `changes` in a log, its `bytes` and the time of its `oldest` change.
create or replace function annals.capture_backlog(capture uuid) returns jsonb
language plpgsql stable as $$
declare
  log constant regclass := annals.capture_log(capture);
  backlog jsonb := '{"changes": 0, "bytes": 0, "oldest": null}';
begin
  if log is not null then
    execute format($count$
      select jsonb_build_object('changes', count(*), 'bytes', pg_total_relation_size($1), 'oldest', annals.iso(min(written_at))) from %s
    $count$, log) into backlog using log;
  end if;
  return backlog;
end
$$;
