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
