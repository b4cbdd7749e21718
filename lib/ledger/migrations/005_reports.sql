-- What made the rows of one batch of a report: each model's SQL by hash, each seed's upload, each snapshot's batch.
-- A batch that was imported has none.
create table annals.report_lineages (
  table_id uuid not null,
  batch integer not null,
  logic_number integer not null,
  logic_hash text not null,
  lineage jsonb not null,
  primary key (table_id, batch)
);

create table annals.report_versions (
  table_id uuid not null,
  batch integer not null,
  -- The period's values when it first appeared, as a JSON array of text. It never changes.
  period text not null,
  version integer not null,
  recorded_at timestamptz not null,
  label text not null,
  -- data, logic or both. NULL for a period's first version, an unchanged one and an imported one.
  cause text,
  digest text not null,
  row_count bigint not null,
  -- Of an imported version: the later times at which its source held the same rows.
  confirmed_at jsonb not null,
  primary key (table_id, period, version)
);
create index on annals.report_versions (table_id, batch);

-- Quick checksums of rows that were found equal to a version. Only a cache: without it the next run compares in full.
create table annals.report_fingerprints (
  table_id uuid not null,
  period text not null,
  version integer not null,
  fingerprint text not null,
  run_id uuid not null,
  primary key (table_id, period, version, fingerprint)
);

-- Each report's log of approvals, or its mirror. `body` is one event as JSON, and `hash` the SHA-256 of that text.
create table annals.approvals (
  scope_id uuid not null,
  report text not null,
  sequence integer not null,
  body text not null,
  hash text not null,
  primary key (scope_id, report, sequence)
);

-- The last event for a period wins.
create view annals.approved_versions as
select history.id as table_id, versions.period, versions.version, versions.recorded_at, versions.label, versions.digest,
  event->>'by' as approved_by,
  (event->>'at')::timestamptz as approved_at,
  event->>'comment' as comment,
  (event->>'verified')::boolean as verified
from (
  select distinct on (scope_id, report, body::jsonb->'period') scope_id, report, body::jsonb as event
  from annals.approvals
  order by scope_id, report, body::jsonb->'period', sequence desc
) as last
join annals.tables as history on (history.scope_id, history.name, history.kind) = (last.scope_id, last.report, 'report')
join annals.report_versions as versions
  on (versions.table_id, versions.period, versions.version, versions.digest)
    = (history.id, (event->'period')::text, (event->>'version')::integer, event->>'digest')
where event->>'action' = 'approve';

create function annals.refuse_change() returns trigger
language plpgsql as $$
begin
  raise restrict_violation using
    message = format('%I.%I is append-only history, and refuses %s', tg_table_schema, tg_table_name, lower(tg_op)),
    hint = 'Correct the source or the model: the next run records a new version.';
end
$$;

create trigger annals_append_only before update or delete or truncate on annals.report_lineages
for each statement execute function annals.refuse_change();
create trigger annals_append_only before update or delete or truncate on annals.report_versions
for each statement execute function annals.refuse_change();
create trigger annals_append_only before update or delete or truncate on annals.approvals
for each statement execute function annals.refuse_change();

-- A period as people write it.
create function annals.period_name(period text) returns text
language sql immutable
return (
  select coalesce(string_agg(coalesce(value, 'null'), ', ' order by position), 'all')
  from jsonb_array_elements_text(period::jsonb) with ordinality as part(value, position)
);

-- Makes a view or replaces it, keeping its grants and the views on it. Gives a warning, or null.
create function annals.put_view(schema_name text, view_name text, query text) returns text
language plpgsql as $$
declare
  target text := format('%I.%I', schema_name, view_name);
  existing pg_class;
  definition text;
  trimmings text[];
  statement text;
begin
  select * into existing from pg_class where oid = annals.relation_oid(schema_name, view_name);
  if existing.relkind <> 'v' then
    perform annals.refuse('not_a_view', format(
      '%s is taken by something that is no view, and annals will not drop it. Rename it, or the report.', target));
  end if;
  definition := format('create or replace view %s%s as %s',
    target, ' with (' || array_to_string(existing.reloptions, ', ') || ')', query);
  begin
    execute definition;
    return null;
  exception when invalid_table_definition then
    trimmings := annals.trimmings_of(existing.oid);
  end;
  perform annals.set_views_aside(existing.oid);
  execute format('drop view %s', target);
  execute definition;
  foreach statement in array trimmings loop
    execute statement;
  end loop;
  return annals.put_views_back();
end
$$;

-- The entries that made what `reads` names, back to snapshots, seeds and sources, and the snapshots among them.
create function annals.entries_behind(reads jsonb) returns jsonb
language sql stable as $$
  with recursive reached(node, run, history) as (
    select key, (value->>'run')::uuid, (value->>'table')::uuid from jsonb_each(reads)
    union
    select key, (value->>'run')::uuid, (value->>'table')::uuid
    from reached
    join annals.entries as entry on (entry.run_id, entry.node) = (reached.run, reached.node),
    jsonb_each(entry.reads)
    where entry.kind = 'model'
  )
  select jsonb_build_object(
    'reads', reads,
    'entries', (
      select coalesce(jsonb_agg(jsonb_build_object(
        'run', run_id, 'node', node, 'name', name, 'materialized', materialized,
        'sql', sql_hash, 'template', template_hash, 'upload', upload,
        'columns', case when kind = 'seed' then details->'columns' end,
        'inputs', jsonb_path_query_array(inputs, '$[*].node'),
        'reads', case when kind = 'model' then entry.reads end
      )), '[]')
      from annals.entries as entry
      where (run_id, node) in (select run, node from reached)
    ),
    'snapshots', (
      select coalesce(jsonb_agg(annals.table_json(history)), '[]')
      from annals.tables as history
      where kind = 'snapshot' and id in (select reached.history from reached)
    )
  )
$$;

-- The digest of a version, from the hashes of its rows in any order.
create function annals.digest(row_hashes bytea[]) returns text
language sql immutable parallel safe
return (select encode(sha256(coalesce(string_agg(hash, '' order by hash), '')), 'hex') from unnest(row_hashes) as hash);
