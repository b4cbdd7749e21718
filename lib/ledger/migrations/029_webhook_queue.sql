-- The runs and approvals to be sent to each webhook. A row stays for a while after it is sent, so that nothing is
-- queued twice.
create table annals.webhook_queue (
  scope_id uuid not null,
  -- The name of the variable that holds its address.
  webhook text not null,
  -- A run's id, or an approval's hash.
  subject text not null,
  queued_at timestamptz not null default clock_timestamp(),
  -- The ids of the events that the webhook has taken, or that were given up.
  sent jsonb not null default '[]',
  pending boolean not null default true,
  -- Until then a process is sending it, and no other may.
  claimed_until timestamptz,
  -- How often its unsent events were posted and may have arrived.
  attempts integer not null default 0,
  primary key (scope_id, webhook, subject)
);
