-- The console's first page finds each contract's last check, however long ago it was.
create index on annals.entries (scope_id, node, position) where details->'contracts'->0 is not null;
