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
