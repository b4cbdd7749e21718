-- Where versions are dated by updated_at, a row's batch numbers tell which observations first saw it and its end. A late
-- extract or an undo in the middle changes those, and its batch then says here what they are. A version that it removed
-- has no times. The archive keeps these rows, so they hold only hashes of the versions' ids, as an erasure's record does.
create table annals.sightings (
  table_id uuid not null,
  batch integer not null,
  part integer not null,
  seen_at timestamptz,
  ended_at timestamptz,
  id_hashes text[] not null,
  primary key (table_id, batch, part)
);

-- These find the runs that made a table's rows, and the batches that may have taken back what those runs read.
create index on annals.entries (scope_id, schema_name, table_name, position)
where status = 'success' and kind in ('model', 'microbatch', 'snapshot');
create index on annals.batches (table_id) where kind in ('undo', 'backfill');
