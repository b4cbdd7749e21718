-- The `contract_broken` event of each report that blocks, for gates and transfers alike. It holds names and counts only.
create function annals.broken_events(node_name text, reports jsonb) returns jsonb
language sql immutable as $$
  select coalesce(jsonb_agg(jsonb_build_object(
    'type', 'contract_broken', 'contract', report->'contract', 'version', report->'version', 'node', node_name,
    'code', report->'code', 'failed', jsonb_array_length(failed), 'errors', jsonb_array_length(errors),
    'rules', jsonb_path_query_array(failed || errors, '$[0 to 19]')
  )), '[]')
  from jsonb_array_elements(reports) as report,
    jsonb_path_query_array(report, '$.rules[*] ? (@.outcome == "fail").rule') as failed,
    jsonb_path_query_array(report, '$.rules[*] ? (@.outcome == "error").rule') as errors
  where report ? 'code'
$$;

create or replace function annals.refuse_broken(node_name text, reports jsonb, status text) returns void
language plpgsql stable as $$
declare
  broken constant jsonb := jsonb_path_query_array(reports, 'strict $[*] ? (exists(@.code))');
begin
  if broken <> '[]' then
    raise sqlstate 'AN001' using
      message = (select string_agg(value->>'message', E'\n') from jsonb_array_elements(broken)),
      detail = broken->0->>'code',
      hint = jsonb_build_object('status', status, 'details', jsonb_build_object(
        'contracts', reports, 'events', annals.broken_events(node_name, broken)
      ));
  end if;
end
$$;
