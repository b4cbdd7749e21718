-- What others may do to a snapshot or a history model. Users' tables depend on these: replace them, never drop them.
-- `annals.refusal_of` names the SQLSTATE.

-- Refuses a truncate and the loss of a column, and keeps other writers apart from annals. Its argument is the table's id.
-- It has its owner's rights, since a writer needs none on the ledger.
create or replace function annals.guard_statement() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  history annals.tables;
  written_at timestamptz;
  dropped text;
begin
  if current_setting('session_replication_role') = 'replica' then
    return null;
  end if;
  if tg_op = 'TRUNCATE' then
    raise sqlstate 'AN010' using message = format(
      '%I.%I is history, and refuses truncate. Nothing was changed. Filter it in a model instead.',
      tg_table_schema, tg_table_name);
  end if;

  select * into history from annals.tables where id = tg_argv[0]::uuid;
  if annals.relation_oid(history.schema_name, history.table_name) is distinct from coalesce(pg_partition_root(tg_relid), tg_relid) then
    return null;
  end if;
  perform pg_advisory_xact_lock(1634626101, annals.relation_lock(history.schema_name, history.table_name));

  if tg_op <> 'INSERT' and exists (select from annals.stray_changes_noted(history.id)) then
    raise sqlstate 'AN010' using message = format(
      'A connection in replica mode changed or deleted rows of %s. Put them back first: annals repair %1$s', history.name);
  end if;

  -- dbt's `sync_all_columns` drops columns and then inserts, in one transaction. Refusing the insert brings them back.
  if tg_op = 'INSERT' and exists (select from pg_attribute where attrelid = tg_relid and attisdropped and age(xmin) <= 0) then
    select string_agg(name, ', ') into dropped
    from annals.batches as last, jsonb_to_recordset(last.columns || '{"name": "annals_opened_by"}') as recorded (name text)
    where (table_id, number) = (history.id, annals.next_batch(history.id) - 1)
      and not exists (select from pg_attribute where attrelid = tg_relid and attname = name);
    if dropped is not null then
      raise sqlstate 'AN010' using message = format(
        '%I.%I is history, and this transaction dropped its columns %s. Nothing was changed. For dbt, add the macros '
        'under "The way back" in annals'' manual, or set on_schema_change to append_new_columns.',
        tg_table_schema, tg_table_name, dropped);
    end if;
  end if;

  -- dbt finds its changes and writes them in one transaction. A batch in between makes them wrong. A node's own hooks
  -- come after its batch on purpose.
  if current_setting('annals.writing', true) is distinct from 'off' then
    select greatest(committed_at, (
      select max(finished_at) from annals.entries
      where run_id = last.run_id and (schema_name, table_name) = (history.schema_name, history.table_name)
    ))
    into written_at
    from annals.batches as last
    where (table_id, number) = (history.id, annals.next_batch(history.id) - 1);
    if written_at between transaction_timestamp() and clock_timestamp() then
      raise object_in_use using message = format(
        'annals wrote %s after this transaction began, so what it read may be out of date. Run it again.', history.name);
    end if;
  end if;
  return null;
end
$$;

-- Lets dbt's updates pass and refuses all others. In replica mode it notes them for the next run instead.
-- Its arguments are the table's id and, for a snapshot, the name of `dbt_valid_to` and a query of whether a row is open.
create or replace function annals.guard_row() returns trigger
language plpgsql as $$
declare
  is_snapshot constant boolean := tg_nargs > 1;
  is_replica constant boolean := current_setting('session_replication_role') = 'replica';
  is_allowed boolean := false;
  without jsonb;
begin
  if not is_snapshot then
    is_allowed := not is_replica
      and exists (select from pg_trigger where (tgrelid, tgname) = (tg_relid, 'annals_keep_replaced'));
  elsif old.annals_closed_by is null and tg_op = 'UPDATE' then
    without := jsonb_build_object(tg_argv[1], null);
    if record_image_eq(jsonb_populate_record(old, without), jsonb_populate_record(new, without)) then
      execute tg_argv[2] into is_allowed using old;
    end if;
  end if;

  if is_allowed is not true and tg_op = 'UPDATE' then
    -- dbt widens a column by copying it to a new last one. PostgreSQL cuts that one's name short, as `::name` does.
    select jsonb_object_agg(copy.attname, null) into without
    from (
      select attname from pg_attribute where attrelid = tg_relid and not attisdropped order by attnum desc limit 1
    ) as copy
    where copy.attname ~ '__dbt_alter$' or (octet_length(copy.attname) = 63 and exists (
      select from pg_attribute
      where attrelid = tg_relid and attname <> copy.attname and (attname || '__dbt_alter')::name = copy.attname
    ));
    without := coalesce(without, '{}');
    is_allowed := record_image_eq(jsonb_populate_record(old, without), jsonb_populate_record(new, without));
  end if;

  if is_replica then
    perform annals.note_stray_change(tg_argv[0]::uuid, tg_relid, is_allowed is true,
      annals.row_text(old), case when tg_op = 'UPDATE' then annals.row_text(new) end);
  elsif is_allowed is not true then
    raise sqlstate 'AN010' using message = format(
      '%I.%I is history, and refuses this %s. Nothing was changed. %s', tg_table_schema, tg_table_name, lower(tg_op),
      case when is_snapshot
        then 'Correct the source, or filter in a model. annals undo takes a run back, and annals erase forgets a key.'
        else format('To change it and keep the old rows, first run: select annals.keep_replaced_rows(%L)',
          format('%I.%I', tg_table_schema, tg_table_name))
      end);
  end if;
  return null;
end
$$;
