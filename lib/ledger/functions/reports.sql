-- Reports' versions and approvals. Users' report tables and views depend on these: replace them, never drop them.

create or replace function annals.refuse_change() returns trigger
language plpgsql as $$
begin
  raise restrict_violation using
    message = format('%I.%I is append-only history, and refuses %s', tg_table_schema, tg_table_name, lower(tg_op)),
    hint = 'Correct the source or the model: the next run records a new version.';
end
$$;

-- A period as people write it.
create or replace function annals.period_name(period text) returns text
language sql immutable as $$
  select coalesce(string_agg(coalesce(value, 'null'), ', ' order by position), 'all')
  from jsonb_array_elements_text(period::jsonb) with ordinality as part(value, position)
$$;

-- The digest of a version, from the hashes of its rows in any order.
create or replace function annals.digest(row_hashes bytea[]) returns text
language sql immutable parallel safe as $$
  select encode(sha256(coalesce(string_agg(hash, '' order by hash), '')), 'hex') from unnest(row_hashes) as hash
$$;
