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

-- The distinct texts of `cell` that hold an erased value, among the `rows` in which it matches `pattern`. Hashing is what
-- takes the time, so a word is hashed once, and only if a value starts with one of that length. A whole cell is hashed
-- only if it is of a kind that is not sought by its words.
create or replace function annals.cells_with_erased(tokens jsonb, rows text, cell text, pattern text) returns text[]
language plpgsql stable as $$
declare
  cells text[];
begin
  execute format($cells$
    with cells as materialized (select %1$s as cell from %2$s where %1$s ~ $2),
    -- Splitting at a pattern is several times slower than at a character.
    split as (
      select unnest(case when cell !~ '[^0-9A-Za-z @.,]'
        then string_to_array(replace(replace(replace(lower(cell), '@', ' '), '.', ' '), ',', ' '), ' ')
        else regexp_split_to_array(lower(cell), '(\\[nrt]|[^0-9a-z\u00C0-\u052F])+')
      end) as word
      from cells
    ),
    words as materialized (
      select '%%' || word || '%%' as pattern
      from (select distinct word from split where length(word) = any($4) offset 0) as sized
      where $1 ? left(annals.salted($3, word), 4)
    ),
    likely as materialized (
      select distinct cell from cells
      where lower(cell) like any(array(table words))
        or ((length(cell) in (32, 40, 64) or cell !~ '^[0-9A-Za-z]') and $1 ? annals.salted($3, lower(cell)))
    )
    select array_agg(cell) from likely where annals.tokens_within($1, cell) is not null
  $cells$, cell, rows)
  into cells using tokens, pattern, tokens->>'salt',
    array(select distinct length::integer from jsonb_path_query(tokens, 'strict $.* ? (@.type() == "array")[*][2]') as length);
  return cells;
end
$$;

-- What the rows from `first_batch` on should have been written under: `rules` for tokens, and the ties of the rows that
-- are `leftOut`. Null if they hold no erased person. `known` are the rules that the plan has just been given.
create or replace function annals.later_erasures(history_id uuid, first_batch integer, lineage jsonb, known jsonb) returns jsonb
language plpgsql stable as $$
declare
  text_types constant text := '^(text|character|jsonb?$)|(^|\.)citext';
  history annals.tables;
  relation text;
  written text;
  distinctive jsonb;
  tokens jsonb;
  tie record;
  tie_ids jsonb;
  told_by jsonb;
  listed jsonb;
  cell text;
  rule jsonb;
  hashes jsonb;
  cells text[];
  holds boolean;
  is_within boolean;
  is_copy boolean;
  rules jsonb := '[]';
  -- By a column's id, SQL for the rows that those rules are for.
  covered jsonb := '{}';
  left_out jsonb := '[]';
  table_salt text;
begin
  if annals.next_batch(history_id) <= first_batch then
    return null;
  end if;
  select * into strict history from annals.tables where id = history_id;
  relation := format('%I.%I', history.schema_name, history.table_name);
  written := format('(select * from %s where annals_opened_by >= %s) as written', relation, first_batch);
  table_salt := coalesce((select salt from annals.erasure_records(history_id) limit 1), md5(gen_random_uuid()::text));
  distinctive := annals.scope_tokens(history.scope_id, false);

  for tie in select * from annals.later_ties(history, first_batch, lineage) loop
    if tie.leaves_out then
      execute format(
        'select jsonb_agg(distinct annals.salted($2, array_to_json(array[%s])::text)) from %s where annals_opened_by >= $1 and %s',
        (select string_agg(format('%I::text collate "default"', part->>'name'), ', ') from jsonb_array_elements(tie.columns) as part),
        relation, tie.is_tied)
      into hashes using first_batch, table_salt;
      left_out := left_out || jsonb_build_object('columns', tie.columns, 'hashes', hashes);
      continue;
    end if;
    tokens := coalesce(tokens, annals.scope_tokens(history.scope_id, true));
    tie_ids := jsonb_path_query_array(tie.columns, '$[*].id');
    -- A rule must not change a row that is stored: the next run would take that for a new version.
    for listed in select jsonb_array_elements(annals.data_columns(history_id)) loop
      cell := annals.spelling_of(listed);
      for rule in
        select jsonb_array_elements(copy->'rules') from jsonb_array_elements(tie.own) as copy where copy->'column' = listed
      loop
        execute format(
          $own$select bool_and(annals_opened_by >= $1) from %1$s where case when %2$s then $2 ? annals.salted($3->>'salt', %4$s)
            and %3$s <> coalesce(annals.token_of($3, %3$s), $4, '') and %3$s !~* '^(erased-[a-z]{16}(@erased\.invalid)?|\s*)$' end$own$,
          relation, tie.is_tied, cell, annals.key_spelling_of(tie.columns))
        into holds using first_batch, rule->'keys', tokens, rule->>'fallback';
        if holds then
          rules := rules || (rule || jsonb_build_object('column', listed->'id', 'tie', tie_ids));
          covered := covered || jsonb_build_object(listed->>'id', tie.is_tied);
        end if;
      end loop;
      continue when listed->>'type' !~ text_types or covered ? (listed->>'id');
      -- An amount may equal the person's age, so only words count without more evidence.
      execute format($tied$
        select count(*) > 0, bool_or(annals.token_of($2, cell) is null)
        from (select distinct %3$s as cell from %1$s where annals_opened_by >= $1 and %2$s offset 0) as cells
        where (cell !~ '^[^A-Za-z\u00C0-\uFFFF]*$' and cell <> annals.token_of($2, cell)) or annals.tokens_within($3, cell) is not null
      $tied$, relation, tie.is_tied, cell)
      into holds, is_within using first_batch, tokens, distinctive;
      continue when not holds;
      execute format(
        'select exists (select from %1$s where annals_opened_by < $1 and case when %2$s then %3$s <> annals.%4$s($2, %3$s) end)',
        relation, tie.is_tied, cell, case when is_within then 'tokens_within' else 'token_of' end)
      into holds using first_batch, tokens;
      continue when holds;
      rules := rules || jsonb_build_object(
        'column', listed->'id', 'reach', 'tied', 'tie', tie_ids, 'within', is_within,
        'derives', false, 'keys', array(select jsonb_object_keys(tie.keys)), 'fallback', null
      );
      covered := covered || jsonb_build_object(listed->>'id', tie.is_tied);
    end loop;
  end loop;

  for listed in select jsonb_array_elements(annals.data_columns(history_id)) loop
    continue when distinctive - 'salt' = '{}' or (listed->>'type' !~ text_types and listed->>'type' <> 'uuid');
    rule := jsonb_build_array(jsonb_build_object('column', listed->'id', 'reach', 'own'));
    -- In the erased column itself, another key with the value is someone else. In a copy of it, so is one with the name.
    continue when exists (select from annals.whole_erasures(history.scope_id) as own where own.table_id = history_id and own.rules @> rule);
    is_copy := (rules || annals.token_rules(history_id, '')) @> rule;
    cell := annals.spelling_of(listed);
    cells := annals.cells_with_erased(distinctive, written, cell, case when is_copy then '@' else '[@[:space:]0-9]' end);
    continue when cells is null;
    told_by := annals.distinguishing_columns(history, listed);
    execute format($theirs$
      select jsonb_agg(distinct annals.salted($2->>'salt', %5$s)), bool_or(annals.token_of($2, %1$s) is null) from %2$s
      where case
        when (%1$s = any($1)) is not true or %3$s or not annals.is_still_erased($2, $4, %1$s) then false
        when $3 or annals.is_erased_name($2, %1$s) then (%4$s) is not true
        else true
      end
    $theirs$, cell, written, coalesce(covered->>(listed->>'id'), 'false'),
      annals.is_of_other_person(history.scope_id, annals.data_columns(history_id), listed, is_copy),
      case when told_by is null then quote_literal('') else annals.key_spelling_of(told_by) end)
    into hashes, is_within using cells, distinctive, is_copy, annals.reused_values(history.scope_id, distinctive, cells);
    continue when hashes is null;
    rule := jsonb_build_object(
      'column', listed->'id', 'reach', 'any', 'tie', jsonb_path_query_array(told_by, '$[*].id'), 'within', is_within,
      'derives', false, 'keys', hashes, 'fallback', null
    );
    -- A rule that has just been tried did not recognise its rows.
    if told_by is null or rule in (select jsonb_array_elements(known)) then
      rule := rule || '{"tie": [], "keys": []}';
    end if;
    rules := rules || rule;
  end loop;

  -- A token that its column cuts short would be found again and again.
  rules := to_jsonb(array(select one from jsonb_array_elements(rules) as one where one not in (select jsonb_array_elements(known))));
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
