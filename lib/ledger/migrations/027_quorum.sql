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
