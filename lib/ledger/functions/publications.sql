-- Lets a published table without a key take updates and deletes. Any other is left alone: the change waits for readers.
create or replace function annals.ensure_replica_identity(relation regclass) returns void
language plpgsql strict as $$
declare
  part regclass;
begin
  if not exists (select from pg_publication where pubupdate or pubdelete) then
    return;
  end if;
  for part in
    select oid from pg_class
    where oid in (select relation union select relid from pg_partition_tree(relation))
      and relkind = 'r' and relpersistence = 'p' and relreplident = 'd' and pg_has_role(relowner, 'usage')
      and not exists (select from pg_index where indrelid = pg_class.oid and indisprimary and indimmediate)
  loop
    if exists (
      select from pg_publication, pg_get_publication_tables(pubname::text) as published
      where (pubupdate or pubdelete) and published.relid in (part, relation)
    ) then
      execute format('alter table %s replica identity full', part);
    end if;
  end loop;
end
$$;
