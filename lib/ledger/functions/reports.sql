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

-- The same with its times on the clocks of a zone, as `withLocalTimes` in lib/reports/read/written-times.ts gives them.
create or replace function annals.local_period_name(period text, zone text) returns text
language plpgsql stable as $$
begin
  return annals.period_name(to_jsonb(array(
    select case
      when value ~ '^[12][0-9-]{9} (?!00:00:00[+])[0-9:.]+[+]00$' then annals.text_in_zone(zone, value::timestamptz)
      else value
    end
    from jsonb_array_elements_text(period::jsonb) with ordinality as part(value, position)
    order by position
  ))::text);
exception when data_exception then
  -- A text only looked like a time.
  return annals.period_name(period);
end
$$;

-- The digest of a version, from the hashes of its rows in any order.
create or replace function annals.digest(row_hashes bytea[]) returns text
language sql immutable parallel safe as $$
  select encode(sha256(coalesce(string_agg(hash, '' order by hash), '')), 'hex') from unnest(row_hashes) as hash
$$;

-- Whether two floats are equal, or differ only as a sum does when its rows come in another order. That is by less than
-- half a cent, and by at most `share` of their size. A sum whose terms cancel is left with its error alone, which shows
-- by being tiny and having at most 12 binary digits.
create or replace function annals.is_float_noise(one float8, other float8, share float8) returns boolean
language sql immutable parallel safe as $$
  select case
    when one is not distinct from other then true
    -- NaN is above every number.
    when (abs(one) < 1e300 and abs(other) < 1e300) is not true then false
    when abs(one - other) >= 0.005 then false
    when abs(one - other) / share <= greatest(abs(one), abs(other)) then true
    when greatest(abs(one), abs(other)) >= 1e-6 or abs(one - other) < 1e-30 then false
    else abs(one - other) * 2 ^ (11 - floor(ln(abs(one - other)) / ln(2::float8)))
      = floor(abs(one - other) * 2 ^ (11 - floor(ln(abs(one - other)) / ln(2::float8))))
  end
$$;
