-- breaking
-- An earlier release would record the erased values again, and could not read an erasure's event among the approvals.

-- What a batch replaced with tokens. `place` is empty for the batch's own table. The erased snapshot's batch also has a
-- row for each place that is no history table. Values and keys stand here only as salted hashes.
create table annals.token_erasures (
  table_id uuid not null,
  batch integer not null,
  place text not null,
  salt text not null,
  -- Which cells get tokens.
  rules jsonb not null,
  tokens jsonb not null,
  -- What the archive, the approvals and a restore have to follow.
  changed jsonb not null,
  primary key (table_id, batch, place)
);

-- The digests that a version had before erasures changed its rows, oldest first.
alter table annals.report_versions add earlier_digests text[];

-- The entries of the archive that an erasure wrote again, each by the hash of its new content.
create table annals.rewritten_entries (
  scope_id uuid not null,
  hash text not null,
  primary key (scope_id, hash)
);

-- The last decision for a period wins. An erasure's event is no decision.
create or replace view annals.approved_versions as
select history.id as table_id, versions.period, versions.version, versions.recorded_at, versions.label, versions.digest,
  event->>'by' as approved_by,
  (event->>'at')::timestamptz as approved_at,
  event->>'comment' as comment,
  (event->>'verified')::boolean as verified
from (
  select distinct on (scope_id, report, body::jsonb->'period') scope_id, report, body::jsonb as event
  from annals.approvals
  where body::jsonb->>'action' <> 'erase'
  order by scope_id, report, body::jsonb->'period', sequence desc
) as last
join annals.tables as history on (history.scope_id, history.name, history.kind) = (last.scope_id, last.report, 'report')
join annals.report_versions as versions
  on (versions.table_id, versions.period, versions.version) = (history.id, (event->'period')::text, (event->>'version')::integer)
where event->>'action' = 'approve' and event->>'digest' = any(versions.digest || versions.earlier_digests);
