-- breaking
-- An earlier release would store erased keys again, where only these tables recognise them.

-- More of a row of `annals.erasures`. Those of earlier releases have none.
create table annals.erasure_details (
  table_id uuid not null,
  batch integer not null,
  -- In which the keys were spelt.
  timezone text not null,
  -- By a JSON array of quoted column names, the salted hashes of the values by which the rows were found.
  value_hashes jsonb not null,
  -- The rows left the reports too.
  everywhere boolean not null,
  primary key (table_id, batch)
);

-- The rows that a version had when it was recorded, if an erasure has deleted some.
alter table annals.report_versions add first_row_count bigint;

-- Erasures whose batches were lost with a damaged archive, each as `annals.erasure_records` gives it. The journal keeps them.
create table annals.salvaged_erasures (
  hash text primary key,
  scope_id uuid not null references annals.scopes,
  table_id uuid not null,
  node text not null,
  record jsonb not null
);

drop function if exists annals.inherited_erasures(uuid, text);
drop function if exists annals.middle_key(text, text, jsonb), annals.reads_in_order(text);
