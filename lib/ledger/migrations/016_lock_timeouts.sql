-- A node's pre-hooks outside its transaction have run, so a process that takes the run up leaves them out.
create table annals.hooks_run (
  run_id uuid not null references annals.runs on delete cascade,
  node text not null,
  primary key (run_id, node)
);
