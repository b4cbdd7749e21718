-- Finds erased people in what is written after their erasure: in a new history, a new column, or one that did not have
-- them then. Each erasure of all history has a record at the place `ledger`, which belongs to no single table.

create or replace function annals.whole_erasures(scope uuid) returns setof annals.token_erasures
language sql stable as $$
  select * from annals.token_erasures
  where place = 'ledger' and table_id in (select id from annals.tables where scope_id = scope)
$$;

-- The nodes of the snapshots that people were erased from. Roles that may not read the hashes may ask this.
create or replace function annals.erased_snapshots(scope uuid) returns jsonb
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
  return (
    select coalesce(jsonb_agg(distinct node), '[]')
    from annals.token_erasures join annals.tables on id = table_id
    where place = 'ledger' and scope_id = scope
  );
end
$$;

create or replace function annals.scope_tokens(scope uuid, with_common boolean) returns jsonb
language sql stable as $$
  select annals.tokens_of(array(select erasure from annals.whole_erasures(scope) as erasure), with_common)
$$;

-- A text with tokens for the distinctive values that were erased.
create or replace function annals.without_erased(scope uuid, content text) returns text
language plpgsql stable strict as $$
begin
  if annals.erased_snapshots(scope) = '[]' then
    return content;
  end if;
  return coalesce(annals.tokens_within(annals.scope_tokens(scope, false), content), content);
end
$$;

-- SQL for the text of a batch's column, as `spelt` in lib/history/tokens.ts makes it.
create or replace function annals.spelling_of(listed jsonb) returns text
language sql immutable as $$
  select format(case
    when listed->>'type' ~ '^timestamp.* with time zone$' then $spelt$((%I at time zone 'UTC')::text || '+00')$spelt$
    when listed->>'type' ~ '^timestamp.* without time zone$' then $spelt$replace(%I::text, ' 00:00:00', '')$spelt$
    when listed->>'type' ~ '^numeric[^[]*$' then 'trim_scale(%I)::text'
    else '%I::text'
  end, listed->>'name') || ' collate "C"'
$$;

-- SQL for the text of a key, from an array of such columns.
create or replace function annals.key_spelling_of(columns jsonb) returns text
language sql immutable as $$
  select format($key$array_to_string(array[%s], chr(31), '')$key$, string_agg(annals.spelling_of(listed), ', ' order by position))
  from jsonb_array_elements(columns) with ordinality as parts (listed, position)
$$;

-- Those of the columns whose `field` has one of the `wanted` values, in that order. Null if one is missing.
create or replace function annals.columns_with(columns jsonb, field text, wanted jsonb) returns jsonb
language sql immutable as $$
  select jsonb_agg(listed order by position)
  from jsonb_array_elements(wanted) with ordinality as one (value, position)
  join jsonb_array_elements(columns) as listed on listed->field = one.value
  having count(*) = jsonb_array_length(wanted)
$$;

create or replace function annals.data_columns(history uuid) returns jsonb
language sql stable as $$
  select jsonb_path_query_array(columns, '$[*] ? (!exists(@.role))')
  from annals.batches where table_id = history order by number desc limit 1
$$;

-- Compares two queries of `key` and `value`. Gives how many different values agree, or 0 if fewer than 80% of the keys
-- do. `keys` are the hashes of the erased keys, whose rows say nothing.
create or replace function annals.agreement(copied text, original text, salt text, keys jsonb) returns bigint
language plpgsql stable as $$
declare
  agreeing bigint;
begin
  execute format($agree$
    with original as (select distinct key, lower(value) as value from (%s) as pairs where value is not null)
    select case when count(distinct same.key) >= 0.8 * count(distinct copied.key) then count(distinct same.value) else 0 end
    from (select distinct key, lower(value) as value from (%s) as pairs where value is not null) as copied
    left join original as same on (same.key, same.value) = (copied.key, copied.value)
    where copied.key in (select key from original) and not $2 ? annals.salted($1, copied.key)
  $agree$, original, copied)
  into agreeing using salt, keys;
  return agreeing;
end
$$;

-- The ties by which rows from `first_batch` on belong to an erased key. `own` has the columns that the data shows to be
-- copies of erased ones, each with the rule of its original. `related` are the nodes that share an input with this one.
create or replace function annals.later_ties(history annals.tables, first_batch integer, related jsonb)
returns table (columns jsonb, keys jsonb, salt text, leaves_out boolean, is_tied text, own jsonb)
language plpgsql stable as $$
declare
  relation constant text := format('%I.%I', history.schema_name, history.table_name);
  -- Enough rows to judge a column by.
  sample constant text := format('(select * from %s limit 10000) as sample', relation);
  own_columns constant jsonb := annals.data_columns(history.id);
  tie record;
  pair record;
  tied_keys text[];
  tokens jsonb;
  holds boolean;
begin
  for tie in
    with ties as (
      select table_id, erasure.salt, (one->'leavesOut')::boolean as leaves_out, one->>'kind' as kind,
        annals.columns_with(own_columns, 'name', coalesce(
          one->'names', jsonb_path_query_array(annals.columns_with(annals.data_columns(table_id), 'id', one->'key'), '$[*].name')
        )) as columns,
        one->'key' as key,
        jsonb_object_agg(hash, true) as keys
      from annals.whole_erasures(history.scope_id) as erasure, jsonb_array_elements(changed->'ties') as one,
        jsonb_array_elements_text(one->'keys') as hash
      group by 1, 2, 3, 4, 5, 6
    )
    select ties.*, erased.node, format('%I.%I', erased.schema_name, erased.table_name) as original,
      annals.relation_oid(erased.schema_name, erased.table_name) is not null as has_original,
      annals.key_spelling_of(annals.columns_with(annals.data_columns(table_id), 'id', ties.key)) as original_key
    from ties join annals.tables as erased on erased.id = table_id
    where ties.columns is not null and case
      when table_id = history.id then ties.kind = 'key' and not ties.leaves_out
      -- Beside `customer_id`, neither an `id` nor an address says whose the row is.
      else ties.kind = 'reference' or not exists (
        select from ties as other where other.table_id = ties.table_id and other.kind = 'reference' and other.columns is not null
      )
    end
  loop
    select tie.columns, tie.keys, tie.salt, tie.leaves_out, '[]' into columns, keys, salt, leaves_out, own;
    execute format(
      'select array_agg(key) from (select distinct %s as key from %s where annals_opened_by >= $3 offset 0) as written
       where $2 ? annals.salted($1, key)', annals.key_spelling_of(columns), relation)
    into tied_keys using salt, keys, first_batch;
    continue when tied_keys is null;
    -- Only those few keys are hashed again.
    is_tied := format('case when %1$s = any(%2$L::text[]) then $2 ? annals.salted($1, %1$s) end', annals.key_spelling_of(columns), tied_keys);
    if leaves_out then
      -- The erasure saw such rows here, and found that they are not the person's.
      execute format('select exists (select from %s where annals_opened_by < $3 and %s)', relation, is_tied)
      into holds using salt, keys, first_batch;
      continue when holds;
    end if;

    if tie.kind <> 'value' and tie.table_id <> history.id then
      continue when not tie.has_original;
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
            'select exists (select from %1$s where annals_opened_by >= $3 and %2$s and %3$s <> annals.token_of($4, %3$s))',
            relation, is_tied, annals.spelling_of(pair.copied))
          into holds using salt, keys, first_batch, tokens;
          continue when not holds;
        end if;
        continue when annals.agreement(
          format('select %s as key, %s as value from %s', annals.key_spelling_of(columns), annals.spelling_of(pair.copied), sample),
          format('select %s as key, %s as value from %s', tie.original_key, annals.spelling_of(pair.original), tie.original),
          salt, keys
        ) < case when pair.copied->'name' = pair.original->'name' and related ? tie.node then 1 else 3 end;
        own := own || jsonb_build_object('column', pair.copied, 'rules', pair.rules);
      end loop;
      if own = '[]' then
        continue when tie.kind = 'key';
        -- A `customer_id` of another system has values that are no keys of the snapshot.
        execute format(
          'select count(original.key) >= 0.8 * count(*)
           from (select distinct %s as key from %s) as copied
           left join (select distinct %s as key from %s) as original using (key)
           where key <> %L and not $2 ? annals.salted($1, key)', annals.key_spelling_of(columns), sample, tie.original_key, tie.original, '')
        into holds using salt, keys;
        continue when not holds;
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

-- What the rows from `first_batch` on should have been written under: `rules` for tokens, and the ties of the rows that
-- are `leftOut`. Null if they hold no erased person. `known` are the rules that the plan has just been given.
create or replace function annals.later_erasures(history_id uuid, first_batch integer, related jsonb, known jsonb) returns jsonb
language plpgsql stable as $$
declare
  text_types constant text := '^(text|character|jsonb?$)|(^|\.)citext';
  history annals.tables;
  written text;
  tokens jsonb;
  tie record;
  listed jsonb;
  rule jsonb;
  hashes jsonb;
  holds boolean;
  is_within boolean;
  rules jsonb := '[]';
  left_out jsonb := '[]';
  table_salt text;
begin
  if annals.next_batch(history_id) <= first_batch then
    return null;
  end if;
  select * into strict history from annals.tables where id = history_id;
  written := format('%I.%I where annals_opened_by >= %s', history.schema_name, history.table_name, first_batch);
  table_salt := coalesce((select salt from annals.erasure_records(history_id) limit 1), md5(gen_random_uuid()::text));

  for tie in select * from annals.later_ties(history, first_batch, related) loop
    if tie.leaves_out then
      execute format(
        'select jsonb_agg(distinct annals.salted($3, array_to_json(array[%s])::text)) from %s and %s',
        (select string_agg(format('%I::text collate "default"', part->>'name'), ', ') from jsonb_array_elements(tie.columns) as part),
        written, tie.is_tied)
      into hashes using tie.salt, tie.keys, table_salt;
      left_out := left_out || jsonb_build_object('columns', tie.columns, 'hashes', hashes);
      continue;
    end if;
    tokens := coalesce(tokens, annals.scope_tokens(history.scope_id, true));
    for listed in select jsonb_array_elements(annals.data_columns(history_id)) loop
      for rule in
        select jsonb_array_elements(copy->'rules') from jsonb_array_elements(tie.own) as copy where copy->'column' = listed
      loop
        execute format(
          $own$select exists (select from %1$s and %2$s and %3$s <> coalesce(annals.token_of($3, %3$s), $4, '')
            and %3$s !~* '^(erased-[a-z]{16}(@erased\.invalid)?|\s*)$')$own$, written, tie.is_tied, annals.spelling_of(listed))
        into holds using tie.salt, rule->'keys', tokens, rule->>'fallback';
        if holds then
          rules := rules || (rule || jsonb_build_object('column', listed->'id', 'tie', jsonb_path_query_array(tie.columns, '$[*].id')));
        end if;
      end loop;
      -- An amount may equal the person's age, so only words count without more evidence.
      continue when listed->>'type' !~ text_types or rules @> jsonb_build_array(jsonb_build_object('column', listed->'id'));
      execute format(
        $tied$select exists (select from %1$s and %2$s and %3$s !~ '^[^A-Za-z\u00C0-\uFFFF]*$' and %3$s <> annals.token_of($3, %3$s))$tied$,
        written, tie.is_tied, annals.spelling_of(listed))
      into holds using tie.salt, tie.keys, tokens;
      if holds then
        rules := rules || jsonb_build_object(
          'column', listed->'id', 'reach', 'tied', 'tie', jsonb_path_query_array(tie.columns, '$[*].id'), 'within', false,
          'derives', false, 'keys', array(select jsonb_object_keys(tie.keys)), 'fallback', null
        );
      end if;
    end loop;
  end loop;

  tokens := annals.scope_tokens(history.scope_id, false);
  for listed in select jsonb_array_elements(annals.data_columns(history_id)) loop
    continue when tokens - 'salt' = '{}' or (listed->>'type' !~ text_types and listed->>'type' <> 'uuid');
    rule := jsonb_build_array(jsonb_build_object('column', listed->'id', 'reach', 'own'));
    -- In the erased column itself, another key with the value is someone else. In a copy of it, so is one with the name.
    continue when exists (select from annals.whole_erasures(history.scope_id) as own where own.table_id = history_id and own.rules @> rule);
    -- The hashes of a cell and of its words rule out most cells, faster than `tokens_within` does.
    execute format($any$
      select count(*) > 0, bool_or(annals.token_of($1, cell) is null)
      from (select distinct %s as cell from %s) as cells
      where case when cell ~ $2 and ($1 ? annals.salted($3, lower(cell)) or exists (
        select from unnest(regexp_split_to_array(lower(cell), '(\\[nrt]|[^0-9a-z\u00C0-\u052F])+')) as word
        where $1 ? left(annals.salted($3, word), 4)
      )) then annals.tokens_within($1, cell) is not null end
    $any$, annals.spelling_of(listed), written)
    into holds, is_within
    using tokens, case when (rules || annals.token_rules(history_id, '')) @> rule then '@' else '[@[:space:]0-9]' end, tokens->>'salt';
    if holds then
      rules := rules || jsonb_build_object(
        'column', listed->'id', 'reach', 'any', 'tie', '[]'::jsonb, 'within', is_within, 'derives', false, 'keys', '[]'::jsonb,
        'fallback', null
      );
    end if;
  end loop;

  -- A token that its column cuts short would be found again and again.
  rules := to_jsonb(array(select one from jsonb_array_elements(rules) as one where not known @> jsonb_build_array(one)));
  return case when rules <> '[]' or left_out <> '[]' then
    jsonb_build_object('laterErasures', jsonb_build_object('rules', rules, 'leftOut', left_out, 'salt', table_salt))
  end;
end
$$;

-- Gives a history these rules and all tokens, with the batch that is about to be written.
create or replace function annals.add_later_rules(scope uuid, history uuid, rules jsonb) returns void
language sql as $$
  select annals.add_tokens(
    row(history, annals.next_batch(history), '', min(salt), add_later_rules.rules, jsonb_agg(distinct token), '{}')::annals.token_erasures
  )
  from annals.whole_erasures(scope), jsonb_array_elements(tokens) as token
$$;
