-- How far a verify job has come, between two invocations. It holds names, counts and sums, and no value of a row.
create table annals.verify_progress (
  run_id uuid not null,
  part integer not null,
  -- The release and the erasures that it holds for.
  basis text not null,
  content text not null,
  saved_at timestamptz not null default clock_timestamp(),
  primary key (run_id, part)
);
