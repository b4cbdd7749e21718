-- What the archive has, and what is still to be written to it.

-- The rows of the ledger that belong to one batch, and go into its entry.
create or replace function annals.batch_records(history uuid, batch_number integer) returns jsonb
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
    union all
    select 'erasure_details', to_jsonb(details) from annals.erasure_details as details
    where table_id = history and batch = batch_number
    union all
    select 'token_erasures', to_jsonb(erasure) from annals.token_erasures as erasure
    where table_id = history and batch = batch_number
    union all
    select 'sightings', annals.archived_form('sightings', sighting) from annals.sightings as sighting
    where table_id = history and batch = batch_number
  ) as records (source, content)
$$;

create or replace function annals.archive_head(scope uuid, chain_name text) returns jsonb
language sql stable as $$
  select jsonb_build_object('number', number, 'hash', hash) from annals.archive_heads
  where scope_id = scope and chain = chain_name
$$;

-- A retired history whose table was dropped before this archive had any of it. The archive need not get it.
create or replace function annals.is_discarded(history annals.tables) returns boolean
language sql stable as $$
  select starts_with(history.node, 'retired.')
    and annals.relation_oid(history.schema_name, history.table_name) is null
    and annals.archive_head(history.scope_id, history.id::text) is null
$$;

-- What the archive still lacks, seen at one moment: a batch in `tables` has its run in `records` or in the journal.
create or replace function annals.archive_backlog(scope uuid, most_records integer) returns jsonb
language sql stable as $$
  select jsonb_build_object(
    'head', annals.archive_head(scope, 'journal'),
    'records', (
      select coalesce(jsonb_agg(
        jsonb_build_object('id', id, 'source', source, 'content', annals.queued_content(source, content)) order by position
      ), '[]')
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
        where scope_id = scope and not annals.is_discarded(tables)
      ) as history
      where last > coalesce((head->>'number')::integer, 0)
    )
  )
$$;

-- Notes that the archive has an entry. Safe to repeat.
create or replace function annals.note_archived(scope uuid, chain_name text, head jsonb, record_ids jsonb, pins jsonb) returns void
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
create or replace function annals.wrote_entry(scope uuid, head jsonb, record_ids jsonb, pins jsonb) returns boolean
language sql stable as $$
  select exists (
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
  )
$$;
