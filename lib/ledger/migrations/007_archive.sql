-- The last entry of each chain that the archive is known to have. A chain is 'journal', or a history table's id.
create table annals.archive_heads (
  scope_id uuid not null,
  chain text not null,
  number integer not null,
  hash text not null,
  -- The last entry of a table's chain that the journal names.
  pinned integer not null default 0,
  primary key (scope_id, chain)
);

-- The files of the finished slices of a large batch, until its entry is written.
create table annals.archive_slices (
  table_id uuid not null,
  batch integer not null,
  change text not null,
  slice integer not null,
  files jsonb not null,
  primary key (table_id, batch, change, slice)
);

-- Rows of the ledger that the journal is still owed, as they were when they were written.
create table annals.archive_queue (
  id uuid primary key default gen_random_uuid(),
  position bigint generated always as identity,
  scope_id uuid not null,
  source text not null,
  content jsonb not null
);
create index on annals.archive_queue (scope_id, position);

-- Whom a batch erased. Both lists hold salted hashes: of keys, and of the ids of their versions.
create table annals.erasures (
  table_id uuid not null,
  batch integer not null,
  salt text not null,
  key_hashes text[] not null,
  id_hashes text[] not null,
  primary key (table_id, batch)
);

-- An unfinished restore, and how many of its turns are done. `work` is 'journal', or a history table's id.
create table annals.restores (
  scope_id uuid not null,
  work text not null,
  -- The table that is filled apart from the real one, or NULL when the real one catches up.
  stage uuid,
  first_batch integer not null default 1,
  turns integer not null default 0,
  primary key (scope_id, work)
);

create function annals.salted(salt text, value text) returns text
language sql stable parallel safe
return encode(sha256(convert_to(salt || value, 'UTF8')), 'hex');

-- A row of the ledger as the archive keeps it: without the messages and details that may hold row values. A column
-- that a later migration adds must come out NULL, or not at all, for the rows from before it.
create function annals.archived_form(source text, ledger_row anyelement) returns jsonb
language plpgsql stable set timezone = 'UTC' as $$
declare
  content jsonb := to_jsonb(ledger_row);
begin
  if source <> 'entries' then
    return content;
  end if;
  return content || jsonb_build_object(
    'error_message', null,
    'warnings', jsonb_path_query_array(content, '$.warnings[*].code'),
    'details', case when content->>'kind' = 'seed' and content->'details' ? 'columns'
      then jsonb_build_object('columns', content#>'{details,columns}') else '{}' end
  );
end
$$;

create function annals.owe(scope uuid, source_table text, ledger_row anyelement) returns void
language plpgsql as $$
begin
  if current_setting('annals.restoring', true) is distinct from 'on' then
    insert into annals.archive_queue (scope_id, source, content)
    values (scope, source_table, annals.archived_form(source_table, ledger_row));
  end if;
end
$$;

create function annals.owe_row() returns trigger
language plpgsql as $$
begin
  perform annals.owe(new.scope_id, tg_table_name, new);
  return null;
end
$$;

-- Texts and uploads belong to no scope, so they are owed along with the entry that starts to use them.
create function annals.owe_entry() returns trigger
language plpgsql as $$
declare
  earlier annals.entries;
begin
  select * into earlier from annals.entries
  where scope_id = new.scope_id and node = new.node and status = 'success' and position < new.position
  order by position desc
  limit 1;
  perform annals.owe(new.scope_id, 'texts', stored) from annals.texts as stored
  where hash = new.sql_hash and hash is distinct from earlier.sql_hash;
  perform annals.owe(new.scope_id, 'kept_uploads', kept) from annals.kept_uploads as kept
  where hash = new.upload and hash is distinct from earlier.upload;
  perform annals.owe(new.scope_id, 'entries', new);
  return null;
end
$$;

create function annals.owe_upload() returns trigger
language plpgsql as $$
begin
  perform annals.owe(scope_id, 'kept_uploads', new)
  from (select distinct scope_id from annals.entries where upload = new.hash) as users;
  return null;
end
$$;

create trigger annals_archive after insert or update of status on annals.runs
for each row execute function annals.owe_row();
create trigger annals_archive after insert on annals.approvals
for each row execute function annals.owe_row();
create trigger annals_archive after insert on annals.entries
for each row execute function annals.owe_entry();
create trigger annals_archive after insert on annals.kept_uploads
for each row execute function annals.owe_upload();

-- Every row of a scope that belongs in the journal, each after those that it refers to.
create function annals.journal_rows(scope uuid) returns table (source text, content jsonb)
language sql stable as $$
  select 'runs', annals.archived_form('runs', run) from annals.runs as run where scope_id = scope
  union all
  select 'texts', to_jsonb(stored) from annals.texts as stored
  where hash in (select sql_hash from annals.entries where scope_id = scope)
  union all
  select 'kept_uploads', to_jsonb(kept) from annals.kept_uploads as kept
  where hash in (select upload from annals.entries where scope_id = scope)
  union all
  select 'entries', annals.archived_form('entries', entry) from annals.entries as entry where scope_id = scope
  union all
  select 'approvals', to_jsonb(approval) from annals.approvals as approval where scope_id = scope
$$;

-- The rows of the ledger that belong to one batch, and go into its entry.
create function annals.batch_records(history uuid, batch_number integer) returns jsonb
language sql stable as $$
  select coalesce(jsonb_agg(jsonb_build_object('source', source, 'content', content) order by source, content::text collate "C"), '[]')
  from (
    select 'report_lineages', annals.archived_form('report_lineages', origin) from annals.report_lineages as origin
    where table_id = history and batch = batch_number
    union all
    select 'report_versions', annals.archived_form('report_versions', recorded) from annals.report_versions as recorded
    where table_id = history and batch = batch_number
    union all
    select 'erasures', to_jsonb(erasure) from annals.erasures as erasure
    where table_id = history and batch = batch_number
  ) as records (source, content)
$$;

-- Unlike to_regtype, this also takes a name whose schema we may not use.
create function annals.type_oid(type_name text) returns oid
language plpgsql stable as $$
begin
  return to_regtype(type_name);
exception when others then
  return null;
end
$$;

-- The types behind a batch's columns that are not PostgreSQL's own, each after those that it is made of.
create function annals.user_types(columns jsonb) returns jsonb
language sql stable set search_path = pg_catalog as $$
  with recursive used(id, depth) as (
    select annals.type_oid(value->>'type'), 0 from jsonb_array_elements(columns)
    union
    select part.id, depth + 1
    from used
    join pg_type on pg_type.oid = used.id and typnamespace <> 'pg_catalog'::regnamespace,
    lateral (
      select typelem union select typbasetype
      union select atttypid from pg_attribute where attrelid = typrelid and attnum > 0
      union select rngsubtype from pg_range where rngtypid = used.id
      union select rngtypid from pg_range where rngmultitypid = used.id
    ) as part (id)
  )
  select coalesce(jsonb_agg(jsonb_build_object('schema', nspname, 'name', typname) || definition order by depth desc, id), '[]')
  from (select id, max(depth) as depth from used group by id) as deepest
  join pg_type on pg_type.oid = id
  join pg_namespace on pg_namespace.oid = typnamespace and nspname <> 'pg_catalog',
  lateral (
    select coalesce(
      (
        select jsonb_build_object('kind', 'extension', 'extension', extname)
        from pg_depend join pg_extension on pg_extension.oid = refobjid
        where classid = 'pg_type'::regclass and objid = id and deptype = 'e' and typcategory <> 'A'
      ),
      case typtype
        when 'e' then jsonb_build_object('kind', 'enum', 'labels',
          array(select enumlabel from pg_enum where enumtypid = id order by enumsortorder))
        when 'd' then jsonb_build_object('kind', 'domain', 'base', format_type(typbasetype, typtypmod))
        when 'r' then jsonb_build_object('kind', 'range', 'base',
          (select format_type(rngsubtype, null) from pg_range where rngtypid = id))
        when 'c' then jsonb_build_object('kind', 'composite', 'attributes', array(
          select jsonb_build_object('name', attname, 'type', format_type(atttypid, atttypmod))
          from pg_attribute where attrelid = typrelid and attnum > 0 and not attisdropped order by attnum
        ))
      end
    ) as definition
  ) as defined
  where definition is not null
$$;

create function annals.archive_head(scope uuid, chain_name text) returns jsonb
language sql stable
return (
  select jsonb_build_object('number', number, 'hash', hash) from annals.archive_heads
  where scope_id = scope and chain = chain_name
);

-- What the archive is owed, seen at one moment: a batch in `tables` has its run in `records` or in the journal.
create function annals.archive_debts(scope uuid, most_records integer) returns jsonb
language sql stable as $$
  select jsonb_build_object(
    'head', annals.archive_head(scope, 'journal'),
    'records', (
      select coalesce(jsonb_agg(jsonb_build_object('id', id, 'source', source, 'content', content) order by position), '[]')
      from (select * from annals.archive_queue where scope_id = scope order by position limit most_records) as queued
    ),
    'pins', (
      select coalesce(jsonb_agg(jsonb_build_object('table', chain, 'name', name, 'number', number, 'hash', hash) order by chain), '[]')
      from annals.archive_heads as head
      join annals.tables as history on history.id::text = chain
      where head.scope_id = scope and number > pinned
    ),
    'tables', (
      -- Reports come last, so that no version is archived before the data that it read.
      select coalesce(jsonb_agg(jsonb_build_object('id', id, 'name', name, 'head', head, 'last', last) order by kind = 'report', name), '[]')
      from (
        select *, annals.archive_head(scope, id::text) as head, annals.next_batch(id) - 1 as last
        from annals.tables
        where scope_id = scope
      ) as history
      where last > coalesce((head->>'number')::integer, 0)
    )
  )
$$;

-- Notes that the archive has an entry. Safe to repeat.
create function annals.note_archived(scope uuid, chain_name text, head jsonb, record_ids jsonb, pins jsonb) returns void
language plpgsql as $$
begin
  insert into annals.archive_heads as stored (scope_id, chain, number, hash)
  values (scope, chain_name, (head->>'number')::integer, head->>'hash')
  on conflict (scope_id, chain) do update set number = excluded.number, hash = excluded.hash
  where stored.number < excluded.number;

  delete from annals.archive_queue where id in (select value::uuid from jsonb_array_elements_text(record_ids));
  delete from annals.archive_slices where table_id::text = chain_name and batch <= (head->>'number')::integer;
  update annals.archive_heads set pinned = (pin->>'number')::integer
  from jsonb_array_elements(pins) as pin
  where scope_id = scope and chain = pin->>'table' and pinned < (pin->>'number')::integer;
end
$$;

-- Whether this ledger wrote an entry of the journal, though it may have been stopped before it could note that.
create function annals.wrote_entry(scope uuid, head jsonb, record_ids jsonb, pins jsonb) returns boolean
language sql stable
return exists (
  select from annals.archive_heads
  where scope_id = scope and chain = 'journal' and number >= (head->>'number')::integer
) or (
  not exists (
    select from jsonb_array_elements_text(record_ids)
    where not exists (select from annals.archive_queue where id = value::uuid)
  )
  and not exists (
    select from jsonb_array_elements(pins) where annals.next_batch((value->>'table')::uuid) <= (value->>'number')::integer
  )
);

-- Puts archived rows back into the ledger's tables. Rows that are there stay, but a run may learn how it ended.
create function annals.restore_records(records jsonb) returns void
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

-- Does the steps of a restore, and gives their warnings. With a turn, it does them once however often they are sent.
create function annals.restore_steps(scope uuid, work_name text, turn integer, steps jsonb, settings jsonb) returns jsonb
language plpgsql set jit = off as $$
declare
  progress jsonb := '{"entry": {}, "batch": {}, "details": {}, "warnings": []}';
  step jsonb;
begin
  if turn is not null then
    update annals.restores set turns = turn where scope_id = scope and work = work_name and turns = turn - 1;
    if not found then
      return '[]';
    end if;
  end if;
  perform annals.use_settings(settings || '{"annals.restoring": "on"}');
  for step in select jsonb_array_elements(steps) loop
    progress := annals.do_step(null, step, progress);
  end loop;
  return jsonb_path_query_array(progress, '$.warnings[*].message');
end
$$;

-- A history table that was moved aside keeps the names of our indexes, which the restored one will need.
create function annals.free_index_names(target_schema text) returns void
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
