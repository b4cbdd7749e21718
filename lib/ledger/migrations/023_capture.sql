-- A snapshot that has a trigger on its source. Its log, the trigger's function and the sequence that notes its failures
-- are objects of their own in this schema, named by `id`, so that no migration blocks the source's writers.
create table annals.captures (
  id uuid primary key,
  scope_id uuid not null references annals.scopes,
  node text not null,
  -- The database whose transaction ids are in the log.
  database text not null,
  -- The others tell of the last run that read the log.
  table_id uuid,
  read_count bigint not null default 0,
  state jsonb,
  history_stamp text,
  next_batch integer,
  unique (scope_id, node)
);

-- The order and the time that a run's cut has given the transactions in all its logs. A later cut clears them.
create unlogged table annals.captured_times (
  run_id uuid not null,
  transaction_id xid8 not null,
  turn bigint not null,
  dated_at timestamptz not null,
  primary key (run_id, transaction_id)
);
