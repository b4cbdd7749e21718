-- The hash by which an erased key is recognised without being stored.

create or replace function annals.salted(salt text, value text) returns text
language sql stable parallel safe as $$
  select encode(sha256(convert_to(salt || value, 'UTF8')), 'hex')
$$;
