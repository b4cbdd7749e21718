-- Finds out whether a query makes each row of its result from one row of one table, and from nothing else. Such a
-- query can be asked about some of the table's rows alone. The evidence is PostgreSQL's own parse tree of each view.
-- It is done in the database, under the node's locks, so the views' SQL, which may hold a secret, is in no plan.

-- These types, and all that they are a domain, an array or a range of.
create or replace function annals.types_within(type_ids oid[]) returns setof pg_type
language sql stable as $$
  with recursive reached (id) as (
    select unnest(type_ids)
    union
    select part
    from reached
    join pg_type on pg_type.oid = id,
    unnest(array[
      typbasetype, typelem,
      (select rngsubtype from pg_range where rngtypid = id or rngmultitypid = id)
    ]) as part
    where part <> 0
  )
  select pg_type.* from pg_type where oid = any(array(select id from reached))
$$;

-- The numbers that the first group of a pattern finds in a parse tree.
create or replace function annals.ids_in(tree text, pattern text) returns oid[]
language sql immutable as $$
  select coalesce(array_agg(distinct hit[1]::oid), '{}') from regexp_matches(tree collate "C", pattern, 'g') as hit
$$;

create or replace function annals.types_in(tree text) returns setof pg_type
language sql stable as $$
  select * from annals.types_within(annals.ids_in(tree, ':(?:var|const|result|funcresult)type (\d+)'))
$$;

-- Why a row of a view's result may depend on more than one row of its input, or null. What is not known to be safe is
-- an objection. Some nodes have two names, since PostgreSQL 16 renamed them.
create or replace function annals.objection_to_tree(tree text) returns text
language plpgsql stable set plan_cache_mode = force_generic_plan as $$
declare
  plain_nodes constant text[] := '{
    QUERY, RANGETBLENTRY, RTEPERMISSIONINFO, ALIAS, FROMEXPR, RANGETBLREF, TARGETENTRY, COMMONTABLEEXPR, SORTGROUPCLAUSE,
    VAR, CONST, FUNCEXPR, NAMEDARGEXPR, OPEXPR, DISTINCTEXPR, NULLIFEXPR, SCALARARRAYOPEXPR, BOOLEXPR, RELABELTYPE,
    COERCEVIAIO, ARRAYCOERCEEXPR, COLLATEEXPR, COLLATE, CASEEXPR, CASE, CASEWHEN, WHEN, CASETESTEXPR, ARRAYEXPR, ARRAY,
    COALESCEEXPR, COALESCE, MINMAXEXPR, MINMAX, NULLTEST, BOOLEANTEST, SUBSCRIPTINGREF, ROWEXPR, ROW
  }';
  -- Not immutable only because they follow settings, which `source_stamp` covers.
  follows_settings constant text :=
    '^(date|timestamp|timestamptz|date_trunc|date_part|extract|to_char|concat|concat_ws|textanycat|anytextcat'
    '|(date|timestamp|timestamptz)_(eq|ne|lt|le|gt|ge)_(date|timestamp|timestamptz)|timestamptz_(pl|mi)_interval)$';
  culprit text;
begin
  if tree ~ ':rtekind 2|:hasSubLinks true|:setOperations \{|:fromlist \(\{RANGETBLREF :rtindex \d+\} ' then
    return 'the query has a join, a union or a subquery';
  end if;
  if tree ~ ':has(Aggs|WindowFuncs) true|:(groupClause|groupingSets|havingQual|distinctClause|limitOffset|limitCount) [({]' then
    return 'the query groups, ranks or limits its rows';
  end if;
  select proname into culprit from pg_proc
  where oid = any(annals.ids_in(tree, ':(?:op)?funcid (\d+)'))
    and (oid >= 16384 or proretset or (provolatile <> 'i' and proname !~ follows_settings));
  if found then
    return format('the query calls %s(), whose result may change by itself', culprit);
  end if;
  -- The text `today` is another date tomorrow.
  select pg_type.oid::regtype into culprit from pg_type join pg_proc on pg_proc.oid = typinput
  where pg_type.oid = any(annals.ids_in(tree, ':resulttype (\d+) :resultcollid \d+ :coerceformat'))
    and provolatile <> 'i' and typtype <> 'e';
  if found then
    return format('the query casts text to %s, whose result may change by itself', culprit);
  end if;
  select oid::regtype into culprit from annals.types_in(tree) where typtype = 'c' or (oid < 16384 and typname ~ '^(reg|acl)');
  if found then
    return format('a value of the type %s can change without a write', culprit);
  end if;
  -- The query is written out again, with the names of its constants' types and of its collations.
  select namespace::regnamespace into culprit
  from (
    select typnamespace from pg_type where oid = any(annals.ids_in(tree, ':(?:const|result|funcresult|array_)type(?:id)? (\d+)'))
    union all
    select collnamespace from pg_collation where oid = any(annals.ids_in(tree, ':(?:collOid|collation) (\d+)'))
  ) as used (namespace)
  where not has_schema_privilege(namespace, 'usage');
  if found then
    return format('the query needs a type or a collation of the schema %s, which this login may not use', culprit);
  end if;
  if tree ~ ':rtekind [^016]|:fromlist <>|:has(Recursive|ForUpdate) true|:varattno -' or exists (
    select from regexp_matches(tree collate "C", '\{([A-Z_]+)', 'g') as node where node[1] <> all(plain_nodes)
  ) then
    return 'the query uses something besides the columns of a table, such as current_date';
  end if;
  return null;
end
$$;

create or replace function annals.tree_of(view_id oid) returns text
language sql stable as $$
  select ev_action::text from pg_rewrite where ev_class = view_id and rulename = '_RETURN'
$$;

-- A table with its partitions and children.
create or replace function annals.family_of(table_id oid) returns setof pg_class
language sql stable as $$
  with recursive family (id) as (
    select table_id
    union
    select inhrelid from family join pg_inherits on inhparent = id where not inhdetachpending
  )
  select * from pg_class where oid = any(array(select id from family))
$$;

-- Gives {why} if a view is no such query. Else it gives {table, from, before, after, enums}: the table's oid, the table as
-- the query reads it (`ONLY app.items`), the view's SQL on both sides of a select of the table's rows, with the views in
-- between written out, and the enums that it uses. The pinned search path makes PostgreSQL print every schema.
create or replace function annals.single_table(view_id oid) returns jsonb
language plpgsql stable set search_path = pg_catalog set plan_cache_mode = force_generic_plan as $$
declare
  relation pg_class;
  tree text;
  why text;
  inputs oid[];
  definition text;
  read_as text;
  sides text[];
  text_before text := '';
  text_after text := '';
  enums oid[] := '{}';
begin
  select * into relation from pg_class where oid = view_id;
  while relation.relkind = 'v' loop
    tree := annals.tree_of(relation.oid);
    -- Up to PostgreSQL 15 a view's tree also names the view. Later ones give a subquery the number 0.
    inputs := array(
      select hit[1]::oid from regexp_matches(tree collate "C", ':relid (\d+) (?::inh \w+ )?:relkind', 'g') as hit
      where hit[1]::oid not in (0, relation.oid)
    );
    why := coalesce(annals.objection_to_tree(tree), case when cardinality(inputs) <> 1 then 'the query reads several tables' end);
    if why is not null then
      return jsonb_build_object('why', why);
    end if;
    enums := enums || array(select oid from annals.types_in(tree) where typtype = 'e');
    definition := rtrim(pg_get_viewdef(relation.oid), ';');

    select * into relation from pg_class where oid = inputs[1];
    if relation.oid < 16384 or relation.relpersistence = 't' then
      return jsonb_build_object('why', 'the query reads a system table or a temporary one');
    end if;
    read_as := case when strpos(definition, 'FROM ONLY ' || relation.oid::regclass) > 0 then 'ONLY ' else '' end
      || relation.oid::regclass;
    sides := string_to_array(replace(definition, 'FROM ' || read_as, 'FROM ' || relation.oid::regclass), 'FROM ' || relation.oid::regclass);
    if cardinality(sides) <> 2 then
      return jsonb_build_object('why', format('the query names %s more than once', relation.oid::regclass));
    end if;
    text_before := text_before || sides[1] || 'FROM (';
    -- An alias follows after a space, and any other clause on a new line.
    text_after := ')' || case when sides[2] like ' %' then '' else ' ' || quote_ident(relation.relname) end || sides[2] || text_after;
  end loop;

  why := case
    when exists (select from annals.family_of(relation.oid) where relkind not in ('r', 'p', 'm')) then '%s is, or has, a foreign table'
    when relation.relrowsecurity then '%s has row security'
    when not (has_table_privilege(relation.oid, 'select') and has_schema_privilege(relation.relnamespace, 'usage'))
      then 'this login may read %s only through a view, or only some of its columns'
  end;
  if why is not null then
    return jsonb_build_object('why', format(why, relation.oid::regclass));
  end if;
  return jsonb_build_object(
    'table', relation.oid::bigint, 'from', read_as, 'before', text_before, 'after', text_after, 'enums', enums::bigint[]
  );
end
$$;

-- The SQL of a single-table query on `rows_query`, which has all the table's columns in their order, in the table's place.
create or replace function annals.query_over(single_table jsonb, rows_query text) returns text
language sql immutable as $$
  select (single_table->>'before') || rows_query || (single_table->>'after')
$$;
