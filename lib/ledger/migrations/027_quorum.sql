-- breaking
-- An earlier release would approve on one signature, and could not read signatures and rejections among the approvals.

-- A period's last approval holds, unless it was revoked. The signature that reaches the quorum is that approval.
create or replace view annals.approved_versions as
select history.id as table_id, versions.period, versions.version, versions.recorded_at, versions.label, versions.digest,
  array_to_string(signed.signers, ', ') as approved_by,
  (event->>'at')::timestamptz as approved_at,
  event->>'comment' as comment,
  (event->>'verified')::boolean and not event @? '$.signers[*] ? (@.verified == false)' as verified,
  signed.signers,
  coalesce((event->>'quorum')::integer, 1) as quorum
from (
  select distinct on (scope_id, report, body::jsonb->'period') scope_id, report, body::jsonb as event
  from annals.approvals
  where body::jsonb->>'action' in ('approve', 'revoke')
  order by scope_id, report, body::jsonb->'period', sequence desc
) as last
join annals.tables as history on (history.scope_id, history.name, history.kind) = (last.scope_id, last.report, 'report')
join annals.report_versions as versions
  on (versions.table_id, versions.period, versions.version) = (history.id, (event->'period')::text, (event->>'version')::integer)
cross join lateral (
  select case
    when event ? 'signers' then array(select jsonb_path_query(event, '$.signers[*].name') #>> '{}')
    else array[event->>'by']
  end as signers
) as signed
where event->>'action' = 'approve' and event->>'digest' = any(versions.digest || versions.earlier_digests);

-- The versions that are rejected, or signed by too few, as their last event says. The approval of a later version ends
-- their signatures.
create view annals.open_decisions as
select history.id as table_id, versions.period, versions.version,
  case event->>'action' when 'reject' then 'rejected' else 'signed' end as status,
  array(select jsonb_path_query(event, '$.signers[*].name') #>> '{}') as signers,
  (event->>'quorum')::integer as quorum,
  event->>'by' as decided_by,
  (event->>'at')::timestamptz as decided_at,
  event->>'comment' as comment
from (
  select scope_id, report, event,
    row_number() over (partition by scope_id, report, event->'period', event->'version' order by sequence desc) as place,
    max((event->>'version')::integer) filter (where event->>'action' = 'approve')
      over (partition by scope_id, report, event->'period' order by sequence desc) as approved_since
  from (select scope_id, report, sequence, body::jsonb as event from annals.approvals) as events
  where event->>'action' <> 'erase'
) as ranked
join annals.tables as history
  on (history.scope_id, history.name, history.id::text) = (ranked.scope_id, ranked.report, event->>'table')
join annals.report_versions as versions
  on (versions.table_id, versions.period, versions.version) = (history.id, (event->'period')::text, (event->>'version')::integer)
where place = 1 and event->>'digest' = any(versions.digest || versions.earlier_digests) and (
  event->>'action' = 'reject'
  or event->>'action' in ('sign', 'withdraw') and event->'signers' <> '[]' and coalesce(approved_since, 0) < versions.version
);
