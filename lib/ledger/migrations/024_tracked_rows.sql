-- The earlier rows of a tracked input are only for those who may read its table. `annals.hide_tracked_rows` turns this on.
create policy hide_tracked_rows on annals.superseded using (
  (select has_table_privilege('annals.superseded'::regclass, 'insert'))
  or table_id in (
    select id
    from annals.tables
    where not exists (select from annals.batches where (table_id, number) = (tables.id, 1) and config ? 'input')
      or exists (
        select from pg_class join pg_namespace on pg_namespace.oid = relnamespace
        where (nspname, relname) = (schema_name::name, table_name::name) and has_table_privilege(pg_class.oid, 'select')
      )
  )
);
