-- Keeps what `--empty` leaves behind out of history.

-- A view without rows, which stands where a history table will be.
create or replace function annals.is_placeholder(relation oid) returns boolean
language sql stable as $$
  select obj_description(relation, 'pg_class') is not distinct from 'Made by annals --empty. The next run replaces it.'
$$;

-- Marks the entry of a node that read no rows where there are some. A table to which it added nothing is as it was.
create or replace function annals.with_emptied(progress jsonb, plan jsonb) returns jsonb
language sql stable as $$
  select case
    when plan->'extendsTable' = 'true' and coalesce((progress#>>'{entry,opened}')::bigint, 0) = 0 then progress
    else jsonb_set(progress, '{details,emptied}', coalesce(to_jsonb(annals.relation_oid(plan->>'schema', plan->>'table')), 'true'))
  end
$$;

-- The model that an entry is of. A batch's node is the model's id, `@` and the batch's start.
create or replace function annals.model_of(entry annals.entries) returns text
language sql immutable as $$
  select case entry.kind when 'microbatch' then regexp_replace(entry.node, '@[^@]*$', '') when 'model' then entry.node end
$$;

-- A marked entry holds until its model next succeeds. A batch's therefore outlasts a run that fails or is cut off.
create or replace function annals.is_still_emptied(marked annals.entries) returns boolean
language sql stable as $$
  select not exists (
    select from annals.entries
    where scope_id = marked.scope_id and node = annals.model_of(marked) and status = 'success' and position > marked.position
  )
$$;

-- The entry by which an input lacks rows, if any. A source may name a model's table, also that of another project.
create or replace function annals.emptying_entry(input jsonb) returns setof annals.entries
language sql stable as $$
  select (marked).* from (
    select entry as marked from annals.entries as entry
    where details->'emptied' is not null and kind in ('model', 'microbatch') and status = 'success'
      and (schema_name, table_name) = (input->>'schema', input->>'name')
    order by position desc
    limit 1
  ) as latest
  where annals.is_still_emptied(marked) and (
    annals.model_of(marked) = input->>'node'
    or (marked).details->'emptied' = to_jsonb(annals.relation_oid((marked).schema_name, (marked).table_name))
  )
$$;

-- The error of a node that would take the rows that these inputs lack for deleted ones, or null.
create or replace function annals.emptied_input_outcome(reads jsonb) returns jsonb
language plpgsql stable as $$
begin
  return (
    select jsonb_build_object('status', 'error', 'error', jsonb_build_object('code', 'emptied_input', 'message', format(
      '%s was last built under --empty, or from something that was, so it lacks rows. '
      'Build it and all that it reads again without --empty%s.',
      input->>'name', case when entry.materialized = 'incremental' then ', and with --full-refresh' end)))
    from jsonb_each(reads) as inputs (node_id, input)
    left join annals.emptying_entry(input) as entry on true
    where entry.node is not null or annals.is_placeholder(annals.relation_oid(input->>'schema', input->>'name'))
    order by node_id
    limit 1
  );
end
$$;
