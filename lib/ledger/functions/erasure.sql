-- The hash by which an erased key is recognised without being stored.

create or replace function annals.salted(salt text, value text) returns text
language sql stable parallel safe as $$
  select encode(sha256(convert_to(salt || value, 'UTF8')), 'hex')
$$;

-- What was erased from a node's retired histories before its present one began, with the key that was hashed.
-- A later erasure is left out: the present history may hold that key, and must not take it for deleted.
create or replace function annals.inherited_erasures(scope uuid, node_id text)
returns table (salt text, key jsonb, key_hashes text[])
language sql stable as $$
  select erasure.salt, erased.key, erasure.key_hashes
  from annals.erasures as erasure
  join annals.batches as erased on (erased.table_id, erased.number) = (erasure.table_id, erasure.batch)
  join annals.batches as retired on retired.table_id = erasure.table_id and retired.kind = 'retire'
  join annals.entries as entry on (entry.run_id, entry.node) = (retired.run_id, node_id)
  where entry.scope_id = scope
    and retired.operations @> jsonb_build_array(jsonb_build_object('op', 'retire', 'name', entry.name))
    and erased.committed_at < all (
      select first.committed_at from annals.tables as present
      join annals.batches as first on (first.table_id, first.number) = (present.id, 1)
      where (present.scope_id, present.node) = (scope, node_id)
    )
$$;
