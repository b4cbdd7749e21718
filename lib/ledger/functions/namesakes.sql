-- Tells an erased person from someone who gets the same name or address later.

-- The values, in lower case, that an erased column now has for another key, that hold an erased value, and that stand in
-- one of the `texts`.
create or replace function annals.reused_values(scope uuid, tokens jsonb, texts text[]) returns text[]
language plpgsql stable as $$
declare
  erased record;
  of_column text[];
  reused text[] := '{}';
begin
  for erased in
    select distinct annals.relation_oid(schema_name, table_name)::regclass as relation, annals.spelling_of(listed) as cell
    from annals.whole_erasures(scope) as erasure
    join annals.tables on id = erasure.table_id, jsonb_array_elements(annals.data_columns(id)) as listed
    where erasure.rules @> jsonb_build_array(jsonb_build_object('column', listed->'id', 'reach', 'own'))
      and annals.relation_oid(schema_name, table_name) is not null
  loop
    execute format($reused$
      select array_agg(distinct lower(%1$s)) from %2$s
      where case when strpos($2, lower(%1$s)) > 0 then annals.tokens_within($1, %1$s) is not null end
    $reused$, erased.cell, erased.relation)
    into of_column using tokens, lower(array_to_string(texts, ' ') collate "C");
    reused := reused || of_column;
  end loop;
  return reused;
end
$$;

-- Whether a text holds an erased value apart from the `reused` ones.
create or replace function annals.is_still_erased(tokens jsonb, reused text[], content text) returns boolean
language plpgsql stable as $$
declare
  rest text collate "C" := lower(content collate "C");
  value text collate "C";
begin
  for value in select one from unnest(reused) as one order by length(one) desc loop
    rest := replace(rest, value, ' ');
  end loop;
  return annals.tokens_within(tokens, rest) is not null;
end
$$;

-- Whether a cell is an erased value of words alone, which others may have too.
create or replace function annals.is_erased_name(tokens jsonb, cell text) returns boolean
language sql stable as $$
  select cell !~ '[0-9@]' and annals.token_of(tokens, cell) is not null
$$;

-- SQL that is true of a row which is about someone else, who may have the person's name in the column `listed`: the row
-- refers to a key that the snapshot does not have yet, or has another address where the snapshot has its own.
create or replace function annals.is_of_other_person(scope uuid, own_columns jsonb, listed jsonb, is_copy boolean) returns text
language sql stable as $$
  select coalesce(string_agg(
    case when kind = 'value'
      then format($address$(%1$s like '_%%@_%%' and not %2$L::jsonb ? annals.salted(%3$L, %1$s))$address$, annals.key_spelling_of(columns), keys, salt)
      else format($key$(%1$s <> '' and %1$s not in (select %2$s from %3$s))$key$, annals.key_spelling_of(columns), original_key, original)
    end, ' or '), 'false')
  from annals.possible_ties(scope, own_columns)
  where original is not null and not columns @> jsonb_build_array(listed) and case kind
    when 'value' then not is_copy and annals.data_columns(table_id) @> jsonb_build_array(jsonb_build_object('name', listed->'name'))
    else kind = 'reference' or is_copy
  end
$$;

-- The columns that best tell the rows which have an erased value in `listed` from a namesake's, or null. A rule for that
-- column keeps to the rows that it was made for, so that each later row is judged by itself.
create or replace function annals.distinguishing_columns(history annals.tables, listed jsonb) returns jsonb
language sql stable as $$
  select columns
  from (
    select array_position('{reference,key,value}', kind), columns
    from annals.possible_ties(history.scope_id, annals.data_columns(history.id))
    union all
    select 4, annals.columns_with(annals.data_columns(history.id), 'name', to_jsonb(array(
      select btrim(part, '"') from jsonb_array_elements_text(key) as part where part <> '"annals_row_key"'
    )))
    from (select key from annals.batches where table_id = history.id order by number desc limit 1) as last
  ) as candidates (rank, columns)
  where not columns @> jsonb_build_array(listed)
  order by rank, columns
  limit 1
$$;

-- A node's SQL with tokens for erased values. One that the snapshot has again means its new holder, unless the SQL also has
-- another value of the erased person, or had the token when it last ran.
create or replace function annals.sql_without_erased(scope uuid, node_id text, content text) returns text
language plpgsql stable strict as $$
declare
  replaced constant text := annals.without_erased(scope, content);
  tokens jsonb;
begin
  if replaced = content then
    return content;
  end if;
  tokens := annals.scope_tokens(scope, false);
  return case
    when exists (
      select from annals.last_entry(scope, node_id) join annals.texts on hash = sql_hash, jsonb_each_text(tokens) as token
      where strpos(lower(body), token.value) > 0 and strpos(lower(replaced), token.value) > 0
    ) then replaced
    when annals.is_still_erased(tokens, annals.reused_values(scope, tokens, array[content]), content) then replaced
    else content
  end;
end
$$;

-- Gives the distinctive values in a seed's uploaded rows their tokens, in the columns whose ids are `searched`. A column's id
-- is its place in a row. A row that refers to the erased key is the person's. Any other keeps a value that is someone else's.
create or replace function annals.give_seed_tokens(scope uuid, upload text, columns jsonb, searched jsonb) returns void
language plpgsql as $$
declare
  tokens constant jsonb := annals.scope_tokens(scope, false);
  typed text;
  is_tied text;
  held text[];
  changed text := 'cells';
  listed jsonb;
begin
  select array_agg(cells::text) into held
  from annals.uploads, jsonb_array_elements(rows) as cells
  where hash = upload and exists (
    select from jsonb_array_elements(searched) as id where annals.tokens_within(tokens, cells->>id::integer) is not null
  );
  if held is null then
    return;
  end if;
  select string_agg(format('(annals_row.cells->>%s)::%s as %I', id, type, name), ', ') into typed
  from jsonb_to_recordset(columns) as own (id integer, name text, type text);
  select coalesce(string_agg(format('%L::jsonb ? annals.salted(%L, %s)', keys, salt, annals.key_spelling_of(tie.columns)), ' or '), 'false')
  into is_tied
  from annals.possible_ties(scope, give_seed_tokens.columns) as tie where kind = 'reference';
  for listed in select one from jsonb_array_elements(columns) as one where searched @> (one->'id') loop
    changed := format($cell$jsonb_set(%1$s, '{%2$s}', case
      when annals.tokens_within($1, cells->>%2$s) is null then cells->%2$s
      when (select %4$s or (annals.is_still_erased($1, $2, annals_row.cells::text)
        and (annals.is_erased_name($1, annals_row.cells->>%2$s) and (%5$s)) is not true) from (select %3$s) as typed)
        then to_jsonb(annals.tokens_within($1, cells->>%2$s))
      else cells->%2$s
    end)$cell$, changed, listed->>'id', typed, is_tied, annals.is_of_other_person(scope, columns, listed, false));
  end loop;
  execute format($update$
    update annals.uploads set rows = to_jsonb(array(
      select %s from jsonb_array_elements(rows) with ordinality as annals_row (cells, position) order by position
    ))
    where hash = $3
  $update$, changed)
  using tokens, annals.reused_values(scope, tokens, held), upload;
end
$$;
