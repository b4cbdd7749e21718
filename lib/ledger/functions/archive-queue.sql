-- Queues the ledger's rows for the archive's journal, as they are written.

-- A row of the ledger as the archive keeps it: without the messages and details that may hold row values. A column
-- that a later migration adds must come out NULL, or not at all, for the rows from before it.
create or replace function annals.archived_form(source text, ledger_row anyelement) returns jsonb
language plpgsql stable set timezone = 'UTC' as $$
declare
  content jsonb := to_jsonb(ledger_row);
begin
  -- A version stays in its batch's entry as it was recorded. An erasure's entry has its new digest.
  if source = 'report_versions' then
    return content - 'earlier_digests' - 'first_row_count' || jsonb_build_object(
      'digest', coalesce(content#>'{earlier_digests,0}', content->'digest'),
      'row_count', coalesce(nullif(content->'first_row_count', 'null'), content->'row_count')
    );
  end if;
  if source <> 'entries' then
    return content;
  end if;
  return content || jsonb_build_object(
    'error_message', null,
    'warnings', jsonb_path_query_array(content, '$.warnings[*].code'),
    'details', case when content->>'kind' = 'seed' and content->'details' ? 'columns'
      then jsonb_build_object('columns', content#>'{details,columns}')
      -- How a snapshot's source was read, which a later splice needs to know.
      when content->>'kind' = 'snapshot' then jsonb_strip_nulls(jsonb_build_object(
        'partial', content#>'{details,partial}',
        'capture', case when content @? '$.details.capture.transactions ? (@ > 0)'
          then jsonb_build_object('transactions', content#>'{details,capture,transactions}') end
      ))
      else '{}' end
  );
end
$$;

create or replace function annals.queue_for_archive(scope uuid, source_table text, ledger_row anyelement) returns void
language plpgsql as $$
begin
  if current_setting('annals.restoring', true) is distinct from 'on' then
    insert into annals.archive_queue (scope_id, source, content)
    values (scope, source_table, annals.archived_form(source_table, ledger_row));
  end if;
end
$$;

create or replace function annals.queue_row() returns trigger
language plpgsql as $$
begin
  perform annals.queue_for_archive(new.scope_id, tg_table_name, new);
  return null;
end
$$;

-- Texts and uploads belong to no scope, so they are queued along with the entry that starts to use them.
create or replace function annals.queue_entry() returns trigger
language plpgsql as $$
declare
  earlier annals.entries;
begin
  select * into earlier from annals.entries
  where scope_id = new.scope_id and node = new.node and status = 'success' and position < new.position
  order by position desc
  limit 1;
  perform annals.queue_for_archive(new.scope_id, 'texts', stored) from annals.texts as stored
  where hash = new.sql_hash and hash is distinct from earlier.sql_hash;
  perform annals.queue_for_archive(new.scope_id, 'kept_uploads', kept) from annals.kept_uploads as kept
  where hash = new.upload and hash is distinct from earlier.upload;
  perform annals.queue_for_archive(new.scope_id, 'entries', new);
  return null;
end
$$;

create or replace function annals.queue_upload() returns trigger
language plpgsql as $$
begin
  perform annals.queue_for_archive(scope_id, 'kept_uploads', new)
  from (select distinct scope_id from annals.entries where upload = new.hash) as users;
  return null;
end
$$;

-- Every row of a scope that belongs in the journal, each after those that it refers to.
create or replace function annals.journal_rows(scope uuid) returns table (source text, content jsonb)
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
  union all
  select 'contracts', to_jsonb(kept) from annals.contracts as kept where scope_id = scope
  union all
  select 'rewritten_entries', to_jsonb(rewritten) from annals.rewritten_entries as rewritten where scope_id = scope
  union all
  select 'salvaged_erasures', to_jsonb(salvaged) from annals.salvaged_erasures as salvaged where scope_id = scope
$$;

-- Those who only read may read the queue, so a record with the hashes of an erasure waits there by its name alone.
create or replace function annals.queue_journal(scope uuid) returns void
language sql as $$
  insert into annals.archive_queue (scope_id, source, content)
  select scope, source, case source when 'salvaged_erasures' then jsonb_build_object('hash', content->'hash') else content end
  from annals.journal_rows(scope)
$$;

create or replace function annals.queued_content(source text, content jsonb) returns jsonb
language plpgsql stable as $$
begin
  if source <> 'salvaged_erasures' then
    return content;
  end if;
  return (select to_jsonb(salvaged) from annals.salvaged_erasures as salvaged where hash = content->>'hash');
end
$$;
