-- A dependent view blocks even widening a varchar, and CASCADE would lose it. So views are set aside, as the
-- statements that make them again, and put back in the same transaction. `annals.refusal_of` names the SQLSTATEs.

-- The statements that give a relation its present grants and comments, on columns too.
create or replace function annals.grants_and_comments_of(relation oid) returns text[]
language sql stable set search_path = pg_catalog as $$
  with granted as (
    select '' as column_list, acl.*, relowner
    from pg_class, aclexplode(relacl) as acl
    where oid = relation
    union all
    select format(' (%I)', attname), acl.*, relowner
    from pg_attribute join pg_class on pg_class.oid = attrelid, aclexplode(attacl) as acl
    where attrelid = relation and not attisdropped
  )
  select array(
    select format('grant %s%s on %s to %s%s', privilege_type, column_list, relation::regclass,
      case grantee when 0 then 'public' else grantee::regrole::text end,
      case when is_grantable then ' with grant option' end)
    from granted
    where grantee <> relowner
    union all
    select case objsubid
      when 0 then format('comment on %s %s is %L',
        case relkind when 'v' then 'view' when 'm' then 'materialized view' else 'table' end,
        relation::regclass, description)
      else format('comment on column %s.%I is %L', relation::regclass, attname, description)
    end
    from pg_description
    join pg_class on pg_class.oid = objoid
    left join pg_attribute on (attrelid, attnum) = (objoid, objsubid)
    where classoid = 'pg_class'::regclass and objoid = relation
  )
$$;

-- The views on a relation, and on those, each deeper than all that it reads.
create or replace function annals.views_on(relation oid)
returns table (depth integer, view_id oid, name text, kind text, owner oid, statements text[])
language sql stable set search_path = pg_catalog as $$
  with recursive dependent(id, depth) as (
    select relation, 0
    union
    select rule.ev_class, depth + 1
    from dependent
    join pg_depend on refobjid = id and refclassid = 'pg_class'::regclass and classid = 'pg_rewrite'::regclass
    join pg_rewrite as rule on rule.oid = objid and rule.ev_type = '1' and rule.ev_class <> id
    where depth < 100
  )
  select depth, id, id::regclass::text, kind, relowner,
    array[
      format('create %s%s %s%s as %s%s', case relpersistence when 't' then 'temp ' end, kind, id::regclass,
        ' with (' || array_to_string(reloptions, ', ') || ')',
        rtrim(pg_get_viewdef(id), ';'),
        case when not relispopulated then ' with no data' end),
      format('alter %s %s owner to %s', kind, id::regclass, relowner::regrole)
    ]
    || array(select pg_get_indexdef(indexrelid) from pg_index where indrelid = id)
    || array(select pg_get_triggerdef(oid) from pg_trigger where tgrelid = id and not tgisinternal)
    || array(select pg_get_ruledef(oid) from pg_rewrite where ev_class = id and ev_type <> '1')
    || annals.grants_and_comments_of(id)
  from (select id, max(depth) as depth from dependent where id <> relation group by id) as deepest
  join pg_class on pg_class.oid = id,
  lateral (select case relkind when 'm' then 'materialized view' else 'view' end as kind) as named
  where not pg_is_other_temp_schema(relnamespace)
$$;

create or replace function annals.set_views_aside(relation regclass) returns void
language plpgsql as $$
declare
  dependent record;
begin
  create temp table annals_views_aside as
  select views.*, exists (
    select from annals.entries
    where materialized in ('view', 'materialized_view', 'approvals') and status = 'success'
      and (schema_name, table_name) = (nspname, relname)
  ) as is_node
  from annals.views_on(relation) as views
  join pg_class on pg_class.oid = view_id
  join pg_namespace on pg_namespace.oid = relnamespace;

  for dependent in select * from pg_temp.annals_views_aside order by depth desc loop
    if not pg_has_role(dependent.owner, 'usage') then
      raise sqlstate 'AN003' using message = format(
        'The columns of %1$s must change, but the %2$s %3$s depends on it and belongs to %4$s. '
        'Have %4$s drop it for this run, or run: grant %4$s to %5$I',
        relation, dependent.kind, dependent.name, dependent.owner::regrole, current_user);
    end if;
    execute format('drop %s %s', dependent.kind, dependent.name);
  end loop;
exception when internal_error or undefined_table then
  -- A node that changes another table under one of these views has just made it again. `apply` then asks for a new plan.
  raise serialization_failure using message = format('A view on %s was replaced meanwhile: %s', relation, sqlerrm);
end
$$;

-- A view that no longer fits is an error, unless a model makes it. Gives a warning about those, or null.
create or replace function annals.put_views_back() returns text
language plpgsql as $$
declare
  dependent record;
  statement text;
  dropped text[];
begin
  for dependent in select * from pg_temp.annals_views_aside order by depth loop
    begin
      foreach statement in array dependent.statements loop
        execute statement;
      end loop;
    exception when syntax_error_or_access_rule_violation or data_exception or feature_not_supported or unique_violation then
      if not dependent.is_node then
        raise sqlstate 'AN003' using message = format(
          'The %s %s, owned by %s, would not work with the new columns: %s. Change or drop it, then run again.',
          dependent.kind, dependent.name, dependent.owner::regrole, sqlerrm);
      end if;
      dropped := dropped || dependent.name;
    end;
  end loop;
  -- They were just filled from a relation that --empty left without rows. A reader must not take that for their data.
  if current_setting('annals.lacks_rows', true) = 'true' then
    for dependent in
      select name from pg_temp.annals_views_aside where kind = 'materialized view' and to_regclass(name) is not null
    loop
      execute format('refresh materialized view %s with no data', dependent.name);
    end loop;
  end if;
  drop table pg_temp.annals_views_aside;
  return 'These views did not fit the new columns, and are gone until their models run: '
    || array_to_string(dropped, ', ');
end
$$;

-- Makes a view or replaces it, keeping its grants and the views on it. Gives a warning, or null.
create or replace function annals.put_view(schema_name text, view_name text, query text) returns text
language plpgsql as $$
declare
  target text := format('%I.%I', schema_name, view_name);
  existing pg_class;
  definition text;
  grants_and_comments text[];
  statement text;
begin
  select * into existing from pg_class where oid = annals.relation_oid(schema_name, view_name);
  if existing.relkind <> 'v' then
    raise sqlstate 'AN004' using message = format(
      '%s is taken by something that is no view, and annals will not drop it. Rename it, or the report.', target);
  end if;
  definition := format('create or replace view %s%s as %s',
    target, ' with (' || array_to_string(existing.reloptions, ', ') || ')', query);
  begin
    execute definition;
    return null;
  exception when invalid_table_definition then
    grants_and_comments := annals.grants_and_comments_of(existing.oid);
  end;
  perform annals.set_views_aside(existing.oid);
  execute format('drop view %s', target);
  execute definition;
  foreach statement in array grants_and_comments loop
    execute statement;
  end loop;
  return annals.put_views_back();
end
$$;
