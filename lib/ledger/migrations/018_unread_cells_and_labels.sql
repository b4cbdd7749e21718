-- Current rows whose key was not in the source in the run that began to compare a column. Their NULL is "not read".
create table annals.unread_cells (
  table_id uuid not null,
  column_id integer not null,
  scd_id text not null,
  primary key (table_id, column_id, scd_id)
);

-- The labels that a history table's enum had at its last write, in order. A row holds only the label's oid.
create table annals.enum_labels (
  table_id uuid not null,
  column_name text not null,
  type_name text not null,
  label_oids oid[] not null,
  labels text[] not null,
  primary key (table_id, column_name)
);
