-- Which columns of a history tie its new rows to an erased key. lib/erasure/search/ties.ts judges the stored rows alike.

-- Compares two queries of `key` and `value`. Gives how many different values agree, or 0 if fewer than 80% of the keys
-- do. The commonest value agrees by chance, so the others must agree as often. `keys` are the hashes of the erased keys,
-- whose rows say nothing. A thousand pairs are enough to judge by.
create or replace function annals.agreement(copied text, original text, salt text, keys jsonb) returns bigint
language plpgsql stable as $$
declare
  agreeing bigint;
begin
  execute format($agree$
    with copied as materialized (
      select distinct key, lower(value) as value from (%2$s) as pairs where value is not null limit 1000
    ),
    original as (
      select distinct key, lower(value) as value from (%1$s) as pairs where value is not null and key in (select key from copied)
    ),
    commonest as (select value from original group by value having count(*) > 1 order by count(*) desc, value limit 1)
    select case when count(distinct same.key) >= 0.8 * count(distinct copied.key)
      and count(distinct same.key) filter (where is_rarer) >= 0.8 * count(distinct copied.key) filter (where is_rarer)
      then count(distinct same.value) else 0 end
    from (select *, value not in (select * from commonest) as is_rarer from copied) as copied
    left join original as same on (same.key, same.value) = (copied.key, copied.value)
    where copied.key in (select key from original) and not $2 ? annals.salted($1, copied.key)
  $agree$, original, copied)
  into agreeing using salt, keys;
  return agreeing;
end
$$;

-- The erasures' ties that a table with `own_columns` has the columns for. `original` is the erased snapshot, if its table is there.
create or replace function annals.possible_ties(scope uuid, own_columns jsonb)
returns table (
  table_id uuid, salt text, leaves_out boolean, kind text, columns jsonb, key jsonb, keys jsonb,
  node text, original text, original_key text
)
language sql stable as $$
  with ties as (
    select table_id, erasure.salt, (one->'leavesOut')::boolean as leaves_out, one->>'kind' as kind, one->'names' as names,
      one->'key' as key, jsonb_object_agg(hash, true) as keys
    from annals.whole_erasures(scope) as erasure, jsonb_array_elements(changed->'ties') as one,
      jsonb_array_elements_text(one->'keys') as hash
    group by 1, 2, 3, 4, 5, 6
  )
  select table_id, salt, leaves_out, ties.kind, columns, key, keys, erased.node,
    annals.relation_oid(erased.schema_name, erased.table_name)::regclass::text, annals.key_spelling_of(key_columns)
  from ties
  join annals.tables as erased on erased.id = table_id,
    annals.columns_with(annals.data_columns(table_id), 'id', key) as key_columns,
    annals.columns_with(own_columns, 'name', coalesce(names, jsonb_path_query_array(key_columns, '$[*].name'))) as columns
  where columns is not null and key_columns is not null
$$;

-- What the foreign keys of a history's `sources` say of a column: true if it refers to the key of the erased snapshot,
-- false if only to other things, and null if they do not tell.
create or replace function annals.refers_to_erased(sources jsonb, column_name text, erased_sources jsonb) returns boolean
language sql stable as $$
  with erased as (
    select annals.relation_oid(schema, name) as oid from jsonb_to_recordset(erased_sources) as source (schema text, name text)
  ),
  foreign_keys as (select * from pg_constraint where contype = 'f' and conrelid <> confrelid)
  select case
    when bool_or(confrelid in (select oid from erased)) then true
    -- A snapshot of profiles has the key of `customers` without being made from it, and one of a view shows no table at all.
    when bool_and(confrelid not in (select confrelid from foreign_keys join erased on erased.oid = conrelid))
      and (select bool_and(relkind in ('r', 'p')) from pg_class join erased using (oid)) then false
  end
  from foreign_keys
  join jsonb_to_recordset(sources) as source (schema text, name text) on conrelid = annals.relation_oid(schema, name)
  join pg_attribute on (attrelid, attname) = (conrelid, column_name) and attnum = any(conkey)
$$;

-- Whether the data shows that a column with the right name has the keys of another system: many are no keys of the
-- snapshot, or both tables have a column of addresses that agrees for no key. `copied` and `original` are queries of `key`
-- and of `addresses`, an array of those columns.
create or replace function annals.is_of_other_system(copied text, original text, salt text, keys jsonb) returns boolean
language plpgsql stable as $$
declare
  is_other boolean;
begin
  execute format($other$
    select count(distinct original.key) < 0.8 * count(distinct key)
      or (least(count(distinct key) filter (where are_addresses), count(distinct own) filter (where are_addresses)) >= 2
        and not bool_or(are_addresses and own = theirs))
    from (%s) as copied
    left join (%s) as original using (key)
    left join lateral (
      select own, theirs, own like '_%%@_%%' and theirs like '_%%@_%%' as are_addresses
      from unnest(copied.addresses, original.addresses) as pair (own, theirs)
    ) as compared on true
    where key <> '' and not $2 ? annals.salted($1, key)
  $other$, copied, original)
  into is_other using salt, keys;
  return is_other is true;
end
$$;

-- The ties by which rows from `first_batch` on belong to an erased key. `is_tied` is SQL for a row. `own` has the columns
-- that the data shows to be copies of erased ones, each with the rule of its original. `lineage` is as in
-- lib/ledger/later-erasures.ts.
create or replace function annals.later_ties(history annals.tables, first_batch integer, lineage jsonb)
returns table (columns jsonb, keys jsonb, leaves_out boolean, is_tied text, own jsonb)
language plpgsql stable as $$
declare
  relation constant text := format('%I.%I', history.schema_name, history.table_name);
  -- Enough rows to judge a column by.
  sample constant text := format('(select * from %s limit 10000) as sample', relation);
  own_columns constant jsonb := annals.data_columns(history.id);
  tie record;
  pair record;
  own_key text;
  tied_keys text[];
  tokens jsonb;
  is_declared boolean;
  addresses text;
  holds boolean;
begin
  for tie in
    with ties as (select * from annals.possible_ties(history.scope_id, own_columns))
    select * from ties
    where case
      when table_id = history.id then kind = 'key' and not ties.leaves_out
      -- Beside `customer_id`, neither an `id` nor an address says whose the row is.
      else kind = 'reference' or not exists (select from ties as other where other.table_id = ties.table_id and other.kind = 'reference')
    end
    -- The rules of a key make those of an address needless.
    order by kind = 'value'
  loop
    select tie.columns, tie.keys, tie.leaves_out, '[]', annals.key_spelling_of(tie.columns) into columns, keys, leaves_out, own, own_key;
    execute format(
      'select array_agg(key) from (select distinct %s as key from %s where annals_opened_by >= $3 offset 0) as written
       where $2 ? annals.salted($1, key)', own_key, relation)
    into tied_keys using tie.salt, keys, first_batch;
    if tied_keys is not null and tie.kind = 'value' and tie.original is not null then
      -- An address that the snapshot has again is another key's by now.
      execute format(
        $given$select array_agg(key) from (
          select unnest($1) except select %1$s from %2$s where %1$s = any($1) and %1$s !~* '^erased-'
        ) as kept (key)$given$, tie.original_key, tie.original)
      into tied_keys using tied_keys;
    end if;
    continue when tied_keys is null;
    is_tied := format('%s = any(%L::text[])', own_key, tied_keys);
    if leaves_out then
      -- The erasure saw such rows here, and found that they are not the person's.
      execute format('select exists (select from %s where annals_opened_by < $1 and %s)', relation, is_tied) into holds using first_batch;
      continue when holds;
    end if;

    if tie.kind <> 'value' and tie.table_id <> history.id then
      if tie.kind = 'reference' then
        is_declared := annals.refers_to_erased(lineage->'sources', columns#>>'{0,name}', lineage#>array['erased', tie.node, 'sources']);
        continue when not is_declared;
      end if;
      continue when tie.original is null;
      for pair in
        select copied, original, jsonb_agg(rule) as rules
        from annals.whole_erasures(history.scope_id) as erasure, jsonb_array_elements(erasure.rules) as rule,
          jsonb_array_elements(annals.data_columns(tie.table_id)) as original, jsonb_array_elements(own_columns) as copied
        where erasure.table_id = tie.table_id and rule->'tie' = tie.key and original->'id' = rule->'column'
          and (rule->>'reach' <> 'own') = leaves_out and not columns @> jsonb_build_array(copied)
          and (copied->'type' = original->'type' or (copied->>'type' = 'text' and original->>'type' ~ '^char[^[]*$'))
        group by 1, 2
      loop
        if pair.copied->'name' <> pair.original->'name' then
          tokens := coalesce(tokens, annals.scope_tokens(history.scope_id, true));
          execute format(
            'select exists (select from %1$s where annals_opened_by >= $1 and case when %2$s then %3$s <> annals.token_of($2, %3$s) end)',
            relation, is_tied, annals.spelling_of(pair.copied))
          into holds using first_batch, tokens;
          continue when not holds;
        end if;
        -- A column that has a copy's rule was judged before.
        continue when not annals.token_rules(history.id, '') @> jsonb_build_array(jsonb_build_object(
          'column', pair.copied->'id', 'reach', 'own', 'tie', jsonb_path_query_array(columns, '$[*].id')
        )) and annals.agreement(
          format('select %s as key, %s as value from %s', own_key, annals.spelling_of(pair.copied), sample),
          format('select %s as key, %s as value from %s', tie.original_key, annals.spelling_of(pair.original), tie.original),
          tie.salt, keys
        ) < case when pair.copied->'name' = pair.original->'name' and lineage#>array['erased', tie.node, 'isRelated'] = 'true' then 1 else 3 end;
        own := own || jsonb_build_object('column', pair.copied, 'rules', pair.rules);
      end loop;
      continue when own = '[]' and tie.kind = 'key';
      if own = '[]' and is_declared is null then
        select format('array[%s]::text[]', string_agg(format('lower(%s)', annals.spelling_of(copied)), ', ')) into addresses
        from jsonb_array_elements(own_columns) as copied
        where copied->>'type' ~ '^(text|char)' and annals.data_columns(tie.table_id) @> jsonb_build_array(jsonb_build_object('name', copied->'name'));
        continue when annals.is_of_other_system(
          format('select distinct %s as key, %s as addresses from %s', own_key, addresses, sample),
          format('select %s as key, %s as addresses from %s', tie.original_key, addresses, tie.original),
          tie.salt, keys
        );
      end if;
      -- Where the key itself has a token, so does what refers to it.
      own := own || to_jsonb(array(
        select jsonb_build_object('column', columns->(position::integer - 1), 'rules', jsonb_agg(rule))
        from jsonb_array_elements(tie.key) with ordinality as parts (id, position),
          annals.whole_erasures(history.scope_id) as erasure, jsonb_array_elements(erasure.rules) as rule
        where erasure.table_id = tie.table_id and (rule->'column', rule->'tie', rule->>'reach') = (parts.id, tie.key, 'own')
        group by position
      ));
    end if;
    return next;
  end loop;
end
$$;
