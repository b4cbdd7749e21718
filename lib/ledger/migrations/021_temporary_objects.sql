-- The temporary objects that a node's templates made, between two of the node's transactions.
create unlogged table annals.temporary_objects (
  run_id uuid not null,
  session_id uuid not null,
  kept_at timestamptz not null default now(),
  -- Either the statements that make them again, or one row of one table.
  statements text[],
  table_name text,
  row_text text
);

create index on annals.temporary_objects (session_id, table_name);
alter table annals.temporary_objects replica identity full;
