-- The last read of a snapshot's source, from which the next one goes on by row age. Without a row, all is read.
create table annals.source_reads (
  table_id uuid primary key,
  history_stamp text not null,
  source_stamp text not null,
  -- Every transaction before this one had ended.
  oldest_open xid8 not null,
  -- How many keys the source had, if deletions are tracked.
  live_keys bigint
);

-- What a run's cut has staged for each snapshot, until the run ends.
create table annals.staged (
  run_id uuid not null,
  node text not null,
  table_name text not null,
  kind text not null,
  plan_hash text not null,
  history_stamp text not null,
  reading jsonb,
  settings jsonb not null,
  moment pg_snapshot,
  read_at timestamptz,
  row_count bigint,
  primary key (run_id, node)
);
