-- Fills the ledger and the history tables from the archive.

-- Puts archived rows back into the ledger's tables. Rows that are there stay, but a run may learn how it ended.
create or replace function annals.restore_records(records jsonb) returns void
language plpgsql as $$
declare
  source text;
  content jsonb;
  not_archived constant text := 'The text of this message is not kept in the archive.';
begin
  for source, content in select value->>'source', value->'content' from jsonb_array_elements(records) loop
    if source = 'entries' then
      content := content || jsonb_build_object(
        'error_message', case when content->>'error_code' is not null then not_archived end,
        'warnings', array(
          select jsonb_build_object('code', code, 'message', format('%s: %s', code, not_archived))
          from jsonb_array_elements_text(content->'warnings') as code
        )
      );
      -- A node's last entry is found by position, so new ones must come after this one.
      perform setval(sequence, greatest((content->>'position')::bigint, pg_sequence_last_value(sequence::regclass)))
      from pg_get_serial_sequence('annals.entries', 'position') as sequence;
    end if;
    execute format(
      'insert into annals.%1$I as stored (%2$s) select %2$s from jsonb_populate_record(null::annals.%1$I, $1) on conflict %3$s',
      source,
      (select string_agg(quote_ident(key), ', ') from jsonb_object_keys(content) as key),
      case source
        when 'runs' then '(id) do update set status = excluded.status, finished_at = excluded.finished_at '
          'where stored.finished_at is null'
        when 'tables' then '(id) do update set node = excluded.node, name = excluded.name, '
          'schema_name = excluded.schema_name, table_name = excluded.table_name'
        else 'do nothing'
      end
    ) using content;
  end loop;
end
$$;

-- Does the steps of a restore. Gives {warnings}, or {refusal} when it rolled them back. `turn` numbers the transactions
-- of one work: with it, the steps are done once however often they are sent.
create or replace function annals.restore_steps(scope uuid, work_name text, turn integer, steps jsonb, settings jsonb) returns jsonb
language plpgsql set jit = off as $$
declare
  progress jsonb := '{"entry": {}, "batch": {}, "details": {}, "warnings": []}';
  step jsonb;
  refusal jsonb;
begin
  perform annals.require_read_committed();
  if turn is not null then
    update annals.restores set turns = turn where scope_id = scope and work = work_name and turns = turn - 1;
    if not found then
      return '{"warnings": []}';
    end if;
  end if;
  perform annals.use_settings(settings || '{"annals.restoring": "on", "annals.writing": "on"}');
  for step in select jsonb_array_elements(steps) loop
    progress := annals.do_step(step, progress, null);
    if progress ?| array['refusal', 'replan'] then
      raise sqlstate 'AN000';
    end if;
  end loop;
  return jsonb_build_object('warnings', jsonb_path_query_array(progress, '$.warnings[*].message'));
exception when others then
  refusal := coalesce(progress->'refusal', annals.refusal_of(sqlstate, sqlerrm));
  if refusal is null then
    raise;
  end if;
  return jsonb_build_object('refusal', refusal);
end
$$;

-- A history table that was moved aside keeps the names of our indexes, which the restored one will need.
create or replace function annals.free_index_names(target_schema text) returns void
language plpgsql as $$
declare
  taken oid;
begin
  for taken in
    select indexrelid
    from pg_index
    join pg_class on pg_class.oid = indexrelid
    join pg_namespace on pg_namespace.oid = relnamespace
    where nspname = target_schema and relname ~ '^annals_([0-9a-f]{12}|[0-9a-f]{32})_' and pg_has_role(relowner, 'usage')
      and not exists (select from annals.tables where annals.relation_oid(schema_name, table_name) = indrelid)
  loop
    execute format('alter index %s rename to %I', taken::regclass, 'annals_aside_' || taken);
  end loop;
end
$$;
