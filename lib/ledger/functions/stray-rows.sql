-- Notes what a connection in replica mode does to history, and takes it back.

-- A row as text that any session spells alike.
create or replace function annals.row_text(content anyelement) returns text
language plpgsql stable
set timezone = 'UTC' set datestyle = 'ISO, MDY' set intervalstyle = 'postgres' set extra_float_digits = 1
set bytea_output = 'hex' set lc_monetary = 'C' set search_path = pg_catalog as $$
begin
  return content::text;
end
$$;

create or replace function annals.note_stray_change(history uuid, relation oid, is_allowed boolean, old_row text, new_row text)
returns void
language plpgsql as $$
begin
  -- An allowed change matters after a stray one, since it may be of the same row.
  if is_allowed and not exists (select from annals.stray_rows where table_id = history) then
    return;
  end if;
  -- Logical replication repeats annals' own writes, and a table that was moved aside has a successor.
  if exists (select from pg_stat_subscription where pid = pg_backend_pid()) or not exists (
    select from annals.tables, coalesce(pg_partition_root(relation), relation) as root
    where id = history and coalesce(annals.relation_oid(schema_name, table_name), root) = root
  ) then
    return;
  end if;
  insert into annals.stray_rows (table_id, sign, content)
  select history, sign, content from (values (-1, old_row), (1, new_row)) as sides (sign, content)
  where content is not null;
end
$$;

-- The notes that do not cancel each other. `sign` counts the copies.
create or replace function annals.stray_changes_noted(history uuid) returns table (sign bigint, content text)
language sql stable as $$
  select sum(sign), content from annals.stray_rows where table_id = history group by content having sum(sign) <> 0
$$;

-- The same, less those that someone has taken back in another way. It reads the whole table.
create or replace function annals.stray_changes(history uuid, relation regclass) returns table (sign bigint, content text)
language plpgsql stable
set timezone = 'UTC' set datestyle = 'ISO, MDY' set intervalstyle = 'postgres' set extra_float_digits = 1
set bytea_output = 'hex' set lc_monetary = 'C' set search_path = pg_catalog as $$
begin
  return query execute format(
    'select noted.* from annals.stray_changes_noted($1) as noted
     left join (select distinct row(stored.*)::text as content from %s as stored) as present using (content)
     where (sign > 0) = (present.content is not null)', relation)
  using history;
end
$$;

-- Why nothing may be built on the table, or null. Without notes it does not read the table.
create or replace function annals.stray_objection(history annals.tables, relation regclass) returns text
language plpgsql stable as $$
declare
  changed bigint;
begin
  if relation is not null and exists (select from annals.stray_rows where table_id = history.id) then
    select greatest(count(*) filter (where sign < 0), count(*) filter (where sign > 0)) into changed
    from annals.stray_changes(history.id, relation);
  end if;
  return case when changed > 0 then format(
    'A connection in replica mode changed or deleted %s of the rows of %s, so nothing was written. '
    'Put them back as they were: annals repair %2$s', changed, history.name) end;
end
$$;

-- The same for the history that a node reads, as the node's outcome.
create or replace function annals.stray_input_outcome(reads jsonb) returns jsonb
language plpgsql stable as $$
begin
  return (
    select jsonb_build_object('status', 'error', 'error', jsonb_build_object('code', 'history_edited', 'message', message))
    from jsonb_each(reads) as input
    join annals.tables as history on history.id = (input.value->>'table')::uuid,
    annals.stray_objection(history, annals.relation_oid(schema_name, table_name)) as message
    where message is not null
    limit 1
  );
end
$$;

-- Makes the rows what they were before the stray changes. Gives a message, or null if there were none.
create or replace function annals.take_back_stray_changes(history uuid, relation regclass) returns text
language plpgsql
set timezone = 'UTC' set datestyle = 'ISO, MDY' set intervalstyle = 'postgres' set extra_float_digits = 1
set bytea_output = 'hex' set lc_monetary = 'C' set search_path = pg_catalog as $$
declare
  restored bigint;
  columns text;
begin
  if not exists (select from annals.stray_rows where table_id = history) then
    return null;
  end if;
  perform set_config('annals.writing', 'on', true), annals.ensure_replica_identity(relation);
  execute format(
    'delete from %1$s where (tableoid, ctid) in (
       select part, place from (
         select stored.tableoid as part, stored.ctid as place, noted.sign, row_number() over (partition by noted.content) as copy
         from %1$s as stored join annals.stray_changes_noted($1) as noted on row(stored.*)::text = noted.content
       ) as found
       where copy <= sign
     )', relation)
  using history;

  select string_agg(quote_ident(attname), ', ') into columns
  from pg_attribute where attrelid = relation and attnum > 0 and not attisdropped and attgenerated = '';
  execute format(
    'insert into %1$s (%2$s) overriding system value
     select %2$s from unnest(array(
       select content::%1$s from annals.stray_changes($1, $2), generate_series(1, -sign)
     ))', relation, columns)
  using history, relation;
  get diagnostics restored = row_count;

  delete from annals.stray_rows where table_id = history;
  perform set_config('annals.writing', 'off', true);
  return format('%s of the rows were put back as they were before a connection in replica mode changed them.', restored);
exception when data_exception then
  raise sqlstate 'AN010' using message = format(
    'The columns of %1$s have changed since its rows were, so they cannot be put back. Move it aside '
    '(alter table %1$s rename to …), then run: annals restore', relation);
end
$$;
