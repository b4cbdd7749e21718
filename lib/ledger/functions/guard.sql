-- Gives snapshots and history models the triggers of guard-triggers.sql, and lets annals' own batches past them.

-- The triggers that a history table should have. A row trigger of a partitioned table is passed on to its partitions.
create or replace function annals.wanted_guard(history uuid)
returns table (relation regclass, name text, events text, level text, function_name text, arguments text[])
language sql stable as $$
  with guarded as (
    select annals.relation_oid(schema_name, table_name) as root, (
      select array[field->>'name', concat(
        format('select ($1).%1$I is null or ($1).%1$I = %2$L', field->>'name', last.marker),
        -- dbt may have been given another marker than the one that is recorded.
        case when field->>'type' ~ '^(date|timestamp)' then format(' or ($1).%I > now() + %L', field->>'name', '1 year') end
      )]
      from jsonb_array_elements(last.columns) as field
      where field->>'role' = 'valid_to'
    ) as open_rows
    from annals.tables
    join annals.batches as last on (last.table_id, last.number) = (history, annals.next_batch(history) - 1)
    where id = history and tables.kind <> 'report'
  )
  select root::regclass, 'annals_guard_rows', 'after update or delete', 'row', 'guard_row', history::text || open_rows
  from guarded where root is not null
  union all
  select part::regclass, 'annals_guard', 'before insert or update or delete or truncate', 'statement', 'guard_statement',
    array[history::text]
  from guarded, lateral (select root union select relid from pg_partition_tree(root)) as parts (part)
  where root is not null
$$;

-- Makes the triggers that are missing, switched off or out of date. Replacing the others would wait for writers.
create or replace function annals.guard_table(history uuid) returns void
language plpgsql as $$
declare
  wanted record;
begin
  for wanted in
    select guard.* from annals.wanted_guard(history) as guard
    join pg_class on pg_class.oid = relation
    where pg_has_role(relowner, 'usage') and not exists (
      select from pg_trigger
      where (tgrelid, tgname, tgenabled) = (relation, name, 'A') and tgargs = (
        select string_agg(convert_to(argument, getdatabaseencoding()) || decode('00', 'hex'), '' order by place)
        from unnest(arguments) with ordinality as given (argument, place)
      )
    )
  loop
    execute format(
      $create$create or replace trigger %I %s on %s for each %s
        when (current_setting('annals.writing', true) is distinct from 'on') execute function annals.%I(%s)$create$,
      wanted.name, wanted.events, wanted.relation, wanted.level, wanted.function_name,
      (select string_agg(quote_literal(argument), ', ') from unnest(wanted.arguments) as argument));
    execute format('alter table %s enable always trigger %I', wanted.relation, wanted.name);
  end loop;
end
$$;

-- Why no batch may be written to the table, or null. It reads the table only after a sign that the guard was passed.
create or replace function annals.guard_objection(history annals.tables, relation regclass) returns text
language plpgsql as $$
declare
  missing bigint;
  objection constant text := annals.stray_objection(history, relation);
begin
  if objection is not null then
    return objection;
  end if;
  delete from annals.stray_rows where table_id = history.id;

  -- `enable trigger` does not bring `always` back, so this shows that the guard was off at some time.
  if exists (select from pg_trigger where (tgrelid, tgname) = (relation, 'annals_guard_rows') and tgenabled <> 'A') then
    execute format('select $1 - count(annals_opened_by) from %s', relation) into missing
    using (select sum(opened - superseded) from annals.batches where table_id = history.id);
    if missing > 0 then
      return format(
        '%s lost %s of its rows while its triggers were disabled, so nothing was written. Move it aside '
        '(alter table %s rename to …), then run: annals restore --select %1$s', history.name, missing, relation);
    end if;
  end if;
  return null;
end
$$;

-- Lets this transaction change history until `end_writing`, or gives the reason why not.
create or replace function annals.begin_writing(history uuid, relation regclass) returns text
language plpgsql as $$
declare
  known annals.tables;
begin
  perform set_config('annals.writing', 'on', true);
  select * into known from annals.tables where id = history;
  if relation is null or known.kind = 'report' then
    return null;
  end if;
  -- With the guard, other writers wait for annals' own lock, which unlike this one leaves autovacuum alone.
  if not exists (select from pg_trigger where (tgrelid, tgname, tgenabled) = (relation, 'annals_guard', 'A')) then
    execute format('lock %s in share row exclusive mode', relation);
  end if;
  perform annals.ensure_replica_identity(relation);
  return annals.guard_objection(known, relation);
end
$$;

-- Gives a warning, or null.
create or replace function annals.end_writing(history uuid) returns text
language plpgsql as $$
declare
  warning text;
begin
  select format('The triggers of %s were disabled for a time. To check its rows against the archive, run: annals verify', name)
  into warning
  from annals.tables
  join pg_trigger on (tgrelid, tgname) = (annals.relation_oid(schema_name, table_name), 'annals_guard_rows')
  where id = history and tgenabled <> 'A';
  perform annals.guard_table(history), set_config('annals.writing', 'off', true);
  return warning;
end
$$;
