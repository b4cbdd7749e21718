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
