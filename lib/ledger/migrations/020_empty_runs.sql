-- The entries of what `--empty` left without its rows.
create index on annals.entries (schema_name, table_name, position) where details->'emptied' is not null;
