-- Users' views call this through the macro `as_of`: replace it, never drop it.

-- When clocks go back, a local time stands for two moments, and PostgreSQL takes the later. The clock of the run that
-- wrote a version's start or end may show that it was earlier. This gives those moments, by the version's id and the
-- local time. `bound` is `valid_from` or `valid_to`. No zone sets its clocks back by more than three hours.
-- It has its owner's rights, since the reader of a view needs none on the ledger or the snapshot.
create or replace function annals.earlier_moments(schema_name text, table_name text, bound text) returns jsonb
language plpgsql stable parallel safe security definer set search_path = pg_catalog, pg_temp set row_security = off as $$
declare
  snapshot record;
  batches integer[];
  moments jsonb;
begin
  -- Only tables and built-in types are read, so that no user's code runs with these rights.
  select history.id, class.oid::regclass as relation, last.config->'updatedAt' = 'null' as is_dated_by_clock,
    jsonb_object_agg(field->>'role', field) as fields
  into snapshot
  from annals.tables as history
  join pg_class as class on class.oid = annals.relation_oid(history.schema_name, history.table_name) and relkind in ('r', 'p')
  join annals.batches as last on (last.table_id, last.number) = (history.id, annals.next_batch(history.id) - 1)
  cross join jsonb_array_elements(last.columns) as field
  join pg_attribute on (attrelid, attname) = (class.oid, field->>'name')
  join pg_type on pg_type.oid = atttypid and typnamespace = 'pg_catalog'::regnamespace
  where (history.schema_name, history.table_name) = (earlier_moments.schema_name, earlier_moments.table_name)
    and field->>'role' in ('scd_id', bound)
    and (not starts_with(history.node, 'tracked.') or has_table_privilege(session_user, class.oid, 'select'))
  group by 1, 2, 3
  having count(*) = 2;

  select array_agg(number) into batches
  from annals.batches
  where table_id = snapshot.id and kind = 'run'
    and (clock + '3 hours')::timestamp < (clock - interval '3 hours')::timestamp + '6 hours';
  if batches is null then
    return '{}';
  end if;

  -- An amendment gives a row a later number, and the superseded row keeps the first.
  -- A captured version is dated before its run, like one with an `updated_at`.
  execute format($query$
    select jsonb_object_agg(id || ' ' || local, case when $5 and local >= clock::timestamp then clock else earlier end)
    from (
      select id, local, min(clock) as clock, (local - interval '3 hours')::timestamptz + '3 hours' as earlier
      from (
        select %2$I::text as id, %3$I::timestamp as local, annals_%4$s as number from %1$s where annals_%4$s = any($2)
        union all
        select cells->>$3, (cells->>$4)::timestamp, %4$s from annals.superseded where table_id = $1 and %4$s = any($2)
      ) as written
      join annals.batches on table_id = $1 and batches.number = written.number
      group by id, local
    ) as bounds
    where earlier < local::timestamptz and earlier::timestamp = local and clock < local::timestamptz$query$,
    snapshot.relation, snapshot.fields#>>'{scd_id,name}', snapshot.fields#>>array[bound, 'name'],
    case bound when 'valid_from' then 'opened_by' else 'closed_by' end)
  into moments
  using snapshot.id, batches, snapshot.fields#>>'{scd_id,id}', snapshot.fields#>>array[bound, 'id'], snapshot.is_dated_by_clock;
  return coalesce(moments, '{}');
end
$$;
