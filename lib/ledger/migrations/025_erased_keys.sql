-- functions: 82f461f6a051c063
-- breaking
-- An earlier release would store erased keys again, where only these columns and this table recognise them.
alter table annals.erasures
  -- In which the keys were spelt. Not known of earlier erasures.
  add timezone text,
  -- By a JSON array of quoted column names, the salted hashes of the values by which the rows were found.
  add value_hashes jsonb,
  -- The rows left the reports too.
  add everywhere boolean;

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
