-- Tells whether a capture's log has all that happened to its source. Each run keeps the state of everything that could
-- make it miss a change, from just before its read, and the next run holds the state of its own time against that.

create or replace function annals.database_stamp() returns text
language sql stable as $$
  select concat_ws(' ', facts->>'systemId', facts->>'databaseOid', facts->>'ledgerOid') from annals.database_facts() as facts
$$;

-- The last transaction in which the trigger could not write, or 0. Null while such a one is open, and may commit after the read.
create or replace function annals.capture_failures(capture annals.captures) returns bigint
language plpgsql as $$
declare
  counter constant regclass := annals.relation_oid('annals', annals.capture_object('failures', capture.id));
  failures bigint;
begin
  if counter is null then
    return null;
  end if;
  execute format('select last_value - (not is_called)::integer from %s', counter) into failures;
  if failures is distinct from (capture.state->>'failures')::bigint and exists (
    select from pg_locks
    where relation = counter and mode = 'RowExclusiveLock' and pid is distinct from pg_backend_pid()
      and database = (select oid from pg_database where datname = current_database())
  ) then
    return null;
  end if;
  return failures;
end
$$;

-- A catalog row has a new xmin after any change, also one that was taken back since.
create or replace function annals.capture_state(capture annals.captures, source jsonb, expressions text) returns jsonb
language plpgsql as $$
begin
  return (
    select jsonb_build_object(
      'database', annals.database_stamp(),
      'table', source->>'table',
      'parts', jsonb_object_agg(part.oid, jsonb_build_object('file', relfilenode, 'columnsEverAdded', relnatts, 'columns', (
        select jsonb_agg(jsonb_build_object('number', attnum, 'name', attname, 'type', atttypid::regtype, 'modifier', atttypmod) order by attnum)
        from pg_attribute
        where attrelid = part.oid and attnum > 0 and not attisdropped
      ))),
      'triggers', md5(array(
        select row(oid, xmin)::text from pg_trigger where tgfoid = (select oid from annals.capture_function(capture.id)) order by oid
      )::text),
      'isOn', bool_and(coalesce(tgenabled in ('O', 'A'), false)),
      'isAlwaysOn', bool_and(coalesce(tgenabled = 'A', false)),
      'isUnlogged', bool_or(relpersistence = 'u'),
      'failures', annals.capture_failures(capture),
      'log', array(
        select xmin::text from pg_namespace where nspname = 'annals'
        union all
        select xmin::text from pg_proc where oid = (select oid from annals.capture_function(capture.id))
        union all
        select xmin::text from pg_class where oid = annals.capture_log(capture.id)
        union all
        select xmin::text from pg_class where oid = annals.relation_oid('annals', annals.capture_object('failures', capture.id))
      ),
      'uniqueIndexes', array(
        select indexrelid from pg_index where indrelid = (source->>'table')::oid and indisunique and indisvalid order by 1
      ),
      'query', annals.source_stamp(source) || expressions
    )
    from annals.captured_parts(source) as part
    left join annals.capture_triggers(capture.id) on tgrelid = part.oid
  );
end
$$;

-- Why the source may have changed without a row in the log, or null.
create or replace function annals.capture_gap(kept jsonb, state jsonb) returns text
language sql immutable strict as $$
  select case
    when kept->'database' <> state->'database' then 'the database was restored, copied or upgraded'
    when kept->'table' <> state->'table' then 'another table has taken the place of its source'
    when bool_or(earlier.value is null or later.value is null) then 'a partition of its source was added or removed'
    when kept->'triggers' <> state->'triggers' or state->'isOn' = 'false' then 'its trigger was missing or disabled'
    when bool_or(earlier.value - 'file' <> later.value - 'file') then 'the columns of its source changed'
    when bool_or(earlier.value <> later.value) then 'its source was truncated or rewritten'
    when (kept->>'failures' = state->>'failures') is not true then 'its trigger could not write to the log'
    when kept->'log' <> state->'log' then 'its log, or the rights on it, were altered'
  end
  from jsonb_each(kept->'parts') as earlier
  full join jsonb_each(state->'parts') as later using (key)
$$;

-- Why the log alone does not tell how the source differs from the snapshot, or null.
create or replace function annals.objection_to_log(capture annals.captures, state jsonb) returns text
language sql stable as $$
  select coalesce(annals.capture_gap(capture.state, state), case
    when capture.state is null then 'capture begins with this run'
    when state->'isAlwaysOn' = 'false' then 'this login does not own the source, so the trigger misses writes in replica mode'
    when state->'isUnlogged' = 'true' then 'the source is unlogged, so a crash empties it without a write'
    when capture.history_stamp <> annals.history_stamp(capture.table_id) then 'the snapshot was changed since the last read'
    when capture.state->'query' <> state->'query' then 'the query was redefined'
    when capture.state->'uniqueIndexes' <> state->'uniqueIndexes' then 'the unique indexes of the source changed'
  end)
$$;

-- PostgreSQL 15 proves nothing from the unique index of a partitioned table, so this asks about a plain one like it.
-- It redefines `annals_query`, which `describe` takes back.
create or replace function annals.proves_unique_over_parts(source jsonb, key jsonb) returns boolean
language plpgsql strict as $$
declare
  root constant oid := source->>'table';
begin
  if (select relkind from pg_class where oid = root) <> 'p' or exists (select from pg_index where indrelid = root and not indisvalid) then
    return false;
  end if;
  execute format('create temp table annals_unpartitioned (like %s including indexes)', root::regclass);
  execute 'create or replace temp view annals_query as ' || annals.query_over(source, 'select * from pg_temp.annals_unpartitioned');
  return annals.proves_unique(key);
exception when insufficient_privilege then
  -- The indexes are in a tablespace that this login may not use.
  return false;
end
$$;

-- What `describe` tells of capturing `annals_query`. Null for a snapshot that neither wants a trigger nor has one.
create or replace function annals.capture_facts(scope uuid, node_id text, history uuid, key jsonb, is_wanted boolean) returns jsonb
language plpgsql as $$
declare
  probe constant oid := to_regclass('pg_temp.annals_probe');
  expressions text;
  capture annals.captures := annals.find_capture(scope, node_id, history);
  source jsonb;
  never text;
begin
  if capture.id is null and not is_wanted then
    return null;
  end if;
  source := annals.single_table('pg_temp.annals_query'::regclass);
  expressions := md5(coalesce(pg_get_viewdef(probe), ''));
  never := coalesce(
    source->>'why',
    case when probe is not null then annals.objection_to_tree(annals.tree_of(probe)) end,
    (select format('%s is a materialized view', oid::regclass) from annals.captured_parts(source) where relkind = 'm')
  );
  if never is not null then
    return jsonb_build_object('id', capture.id, 'never', never);
  end if;
  return jsonb_build_object(
    'id', capture.id,
    'source', source - '{before, after, enums}'::text[],
    'expressions', expressions,
    'readCount', coalesce(capture.read_count, 0),
    'isInstalled', coalesce(annals.is_capture_installed(capture, source), false),
    'withoutRight', array(
      select oid::regclass::text from annals.captured_parts(source) where not has_table_privilege(oid, 'trigger') order by 1
    ),
    'otherOwners', array(
      select distinct relowner::regrole::text from annals.captured_parts(source) where not pg_has_role(relowner, 'usage')
    ),
    'whyWhole', annals.objection_to_log(capture, annals.capture_state(capture, source, expressions)),
    'isUniqueOverParts', coalesce(annals.proves_unique_over_parts(source, key), false)
  );
end
$$;
