-- Each version of a contract that ran, numbered in order. Going back to an earlier text is a new version too.
create table annals.contracts (
  scope_id uuid not null references annals.scopes,
  contract text not null,
  number integer not null,
  run_id uuid not null references annals.runs,
  version text not null,
  digest text not null,
  file text not null,
  body text not null,
  primary key (scope_id, contract, number)
);

create trigger annals_archive after insert on annals.contracts
for each row execute function annals.owe_row();

-- Gives the events to send. The first version of a contract changes nothing, and has none.
create function annals.keep_contract(run uuid, contract_id text, new_version text, new_digest text, path text, content text)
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
  values (scope, contract_id, coalesce(last.number, 0) + 1, run, new_version, new_digest, path, content);
  return case when last.number is null then '[]' else jsonb_build_array(jsonb_build_object(
    'type', 'contract_changed', 'contract', contract_id, 'version', new_version, 'previous', last.version
  )) end;
end
$$;

alter function annals.journal_rows rename to journal_rows_before_contracts;

create function annals.journal_rows(scope uuid) returns table (source text, content jsonb)
language sql stable as $$
  select * from annals.journal_rows_before_contracts(scope)
  union all
  select 'contracts', to_jsonb(kept) from annals.contracts as kept where scope_id = scope
$$;

-- Asks for a new plan unless a relation has the columns that its checks were compiled for, and says which it has.
create function annals.expect_columns(schema_name text, table_name text, expected jsonb) returns void
language plpgsql as $$
declare
  relation constant oid := annals.relation_oid(schema_name, table_name);
  actual constant jsonb := case when relation is null then 'null' else (
    select coalesce(jsonb_agg(jsonb_build_object('name', value->'name', 'type', value->'type') order by place), '[]')
    from jsonb_array_elements(annals.columns_of(relation)) with ordinality as listed (value, place)
    where value->>'name' not in ('annals_opened_by', 'annals_closed_by')
  ) end;
begin
  if actual <> expected then
    raise sqlstate 'AN002' using message = jsonb_build_object('schema', schema_name, 'name', table_name, 'columns', actual);
  end if;
end
$$;

-- Fails the node if any report blocks. The hint reaches the entry, though all else is taken back.
create function annals.refuse_broken(node_name text, reports jsonb, status text) returns void
language plpgsql stable as $$
declare
  broken constant jsonb := jsonb_path_query_array(reports, 'strict $[*] ? (exists(@.code))');
  events jsonb;
begin
  if broken = '[]' then
    return;
  end if;
  select jsonb_agg(jsonb_build_object(
    'type', 'contract_broken', 'contract', report->'contract', 'version', report->'version', 'node', node_name,
    'code', report->'code', 'failed', jsonb_array_length(failed), 'errors', jsonb_array_length(errors),
    'rules', jsonb_path_query_array(failed || errors, '$[0 to 19]')
  )) into events
  from jsonb_array_elements(broken) as report,
    jsonb_path_query_array(report, '$.rules[*] ? (@.outcome == "fail").rule') as failed,
    jsonb_path_query_array(report, '$.rules[*] ? (@.outcome == "error").rule') as errors;
  raise sqlstate 'AN001' using
    message = (select string_agg(value->>'message', E'\n') from jsonb_array_elements(broken)),
    detail = broken->0->>'code',
    hint = jsonb_build_object('status', status, 'details', jsonb_build_object('contracts', reports, 'events', events));
end
$$;
