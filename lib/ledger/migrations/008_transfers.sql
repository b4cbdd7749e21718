-- Who is running a transfer. Its work spans many statements and another database, so no lock can say that.
create table annals.leases (
  scope_id uuid not null references annals.scopes,
  node text not null,
  holder text not null,
  expires_at timestamptz not null,
  primary key (scope_id, node)
);
