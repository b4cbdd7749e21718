-- Runs whose events are still to be sent, for each channel. A row is written before the run does anything, and
-- deleted once the run has ended and all is sent.
create table annals.outbox (
  run_id uuid not null references annals.runs on delete cascade,
  channel text not null,
  -- The ids of the events that have gone out.
  sent jsonb not null default '[]',
  holder text,
  held_at timestamptz,
  primary key (run_id, channel)
);
