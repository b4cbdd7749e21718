-- Keeps the versions of contracts, and stops a node whose data breaks one.

-- Gives the events to send. The first version of a contract changes nothing, and has none.
create or replace function annals.keep_contract(run uuid, contract_id text, new_version text, new_digest text, path text, content text)
returns jsonb
language plpgsql as $$
declare
  scope constant uuid := (select scope_id from annals.runs where id = run);
  last annals.contracts;
begin
  select * into last from annals.contracts where scope_id = scope and contract = contract_id order by number desc limit 1;
  if last.digest = new_digest then
    return '[]';
  end if;
  insert into annals.contracts (scope_id, contract, number, run_id, version, digest, file, body)
  values (scope, contract_id, coalesce(last.number, 0) + 1, run, new_version, new_digest, path, annals.without_erased(scope, content));
  return case when last.number is null then '[]' else jsonb_build_array(jsonb_build_object(
    'type', 'contract_changed', 'contract', contract_id, 'version', new_version, 'previous', last.version
  )) end;
end
$$;

-- The names and types of the columns that a contract sees in a relation. JSON's null if there is no such relation.
create or replace function annals.contract_columns(schema_name text, table_name text) returns jsonb
language sql as $$
  select case when relation is null then 'null' else (
    select coalesce(jsonb_agg(jsonb_build_object('name', value->'name', 'type', value->'type') order by place), '[]')
    from jsonb_array_elements(annals.columns_of(relation)) with ordinality as listed (value, place)
    where value->>'name' not in ('annals_opened_by', 'annals_closed_by')
  ) end
  from annals.relation_oid(schema_name, table_name) as relation
$$;

-- The `contract_broken` event of each report that blocks, for gates and transfers alike. It holds names and counts only.
create or replace function annals.broken_events(node_name text, reports jsonb) returns jsonb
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

-- Whether the checks' results let the node go on. If not, `annals.apply` rolls the node back at the end of the step, and gives it this
-- status. It can be called in the middle of a query, so the outcome waits in a setting of the transaction.
create or replace function annals.contracts_hold(node_name text, reports jsonb, status text) returns boolean
language plpgsql stable as $$
declare
  broken constant jsonb := jsonb_path_query_array(reports, 'strict $[*] ? (exists(@.code))');
begin
  if broken <> '[]' then
    perform set_config('annals.broken_contracts', jsonb_build_object(
      'status', status,
      'error', jsonb_build_object(
        'code', broken->0->>'code',
        'message', (select string_agg(value->>'message', E'\n') from jsonb_array_elements(broken))
      ),
      'details', jsonb_build_object('contracts', reports, 'events', annals.broken_events(node_name, broken))
    )::text, true);
  end if;
  return broken = '[]';
end
$$;

-- What `contracts_hold` left in this transaction, or null.
create or replace function annals.broken_contracts_outcome() returns jsonb
language sql as $$
  select nullif(current_setting('annals.broken_contracts', true), '')::jsonb
$$;
