-- How a period's latest version differs from its approved one. Only a cache: without it, readers compare the rows.
create table annals.report_comparisons (
  table_id uuid not null,
  period text not null,
  -- A hash of the columns and the key by which the rows were compared, and the two digests.
  basis text not null,
  comparison jsonb not null,
  primary key (table_id, period)
);
