-- Turns erased values into their tokens. It needs only their hashes, so stored rows and incoming rows go the same way.
-- Case is ignored for ASCII letters only, which is the same in every locale.

-- One object for the functions below: the salt, each token by the hash of its value, and each column's fallback.
-- To find a value within a text, it also lists under a short hash of the value's first word where the value may lie.
create or replace function annals.tokens_of(records annals.token_erasures[], with_common boolean) returns jsonb
language sql stable parallel safe as $$
  with erasures as (select * from unnest(records)),
  known as (
    select batch, token.*
    from erasures, jsonb_to_recordset(tokens)
      as token (hash text, token text, "isCommon" boolean, word text, lead integer, length integer, "wordLength" integer)
    where with_common or not "isCommon"
  )
  select jsonb_object_agg(key, value order by batch)
  from (
    select batch, 'salt', to_jsonb(salt) from erasures
    union all
    select batch, hash, to_jsonb(token) from known
    union all
    select 0, word, jsonb_agg(jsonb_build_array(lead, length, "wordLength") order by length desc)
    from (select distinct word, lead, length, "wordLength" from known where word is not null) as spans
    group by word
    union all
    select batch, 'fallback ' || (rule->>'column'), rule->'fallback'
    from erasures, jsonb_array_elements(rules) as rule
    where rule->>'reach' = 'own' and place <> 'ledger'
  ) as members (batch, key, value)
$$;

create or replace function annals.tokens_at(history uuid, place_name text, with_common boolean) returns jsonb
language sql stable parallel safe as $$
  select annals.tokens_of(
    array(select erasure from annals.token_erasures as erasure where (table_id, place) = (history, place_name)), with_common
  )
$$;

-- A place's rules without their keys, so that many erasures of the same columns make one rule. It gives no hash, and
-- serves the roles that may not read those.
create or replace function annals.token_rules(history uuid, place_name text) returns jsonb
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
  return (
    select coalesce(jsonb_agg(distinct (rule - 'keys' - 'fallback') || jsonb_build_object('tiedAs', array(
      select annals.hashed_column(history, batch, listed - 'fed', config)
      from jsonb_array_elements(rule->'tie') as id
      join annals.batches as erased on (erased.table_id, number, place) = (history, batch, '')
      join jsonb_array_elements(columns) as listed on listed->'id' = id
    ))), '[]')
    from annals.token_erasures, jsonb_array_elements(rules) as rule
    where (table_id, place) = (history, place_name)
  );
end
$$;

-- The salt and the hashes of the keys that one of those rules is for.
create or replace function annals.keys_of_rule(history uuid, place_name text, wanted jsonb) returns jsonb
language sql stable parallel safe as $$
  select jsonb_object_agg(hash, true) || jsonb_build_object('salt', min(salt))
  from annals.token_erasures, jsonb_array_elements(rules) as rule, jsonb_array_elements_text(rule->'keys') as hash
  where (table_id, place) = (history, place_name) and rule - 'keys' - 'fallback' = wanted
$$;

create or replace function annals.is_tied(keys jsonb, parts text[]) returns boolean
language plpgsql stable parallel safe as $$
begin
  return keys ? annals.salted(keys->>'salt', array_to_string(parts, chr(31), ''));
end
$$;

-- A token follows the case of its value, so that `upper` and `lower` give the same on both.
create or replace function annals.in_case_of(value text, token text) returns text
language sql immutable parallel safe as $$
  select case
    when value = lower(value collate "C") or left(token, 1) collate "C" in ('{', '[', '"') then token
    when value = upper(value collate "C") then upper(token collate "C")
    else upper(left(token, 1) collate "C") || substr(token, 2)
  end
$$;

-- The token of a whole value, or null.
create or replace function annals.token_of(tokens jsonb, content text) returns text
language plpgsql stable strict parallel safe as $$
declare
  value constant text collate "C" := content;
begin
  return annals.in_case_of(value, tokens->>annals.salted(tokens->>'salt', lower(value)));
end
$$;

-- For a cell that is the person's whatever it holds. Where `derives`, a value that is new since the erasure gets the token
-- that lib/erasure/tokens/token-forms.ts would give it.
create or replace function annals.own_token(tokens jsonb, content text, column_id integer, derives boolean) returns text
language plpgsql stable strict parallel safe as $$
declare
  value constant text collate "C" := content;
begin
  return coalesce(annals.token_of(tokens, value), case
    when btrim(value) = '' or lower(value) ~ '^erased-[a-z]{16}(@erased\.invalid)?$' then value
    when derives then annals.in_case_of(value, concat(
      'erased-',
      translate(left(annals.salted(tokens->>'salt', 'token 0 ' || lower(value)), 16), '0123456789', 'ghjkmnpqrs'),
      case when strpos(value, '@') > 0 then '@erased.invalid' end
    ))
    else tokens->>('fallback ' || column_id)
  end);
end
$$;

-- A text with a token for each value that stands in it as words of its own, or null if there is none.
-- lib/erasure/search/values.ts finds values by the same bounds.
create or replace function annals.tokens_within(tokens jsonb, content text) returns text
language plpgsql stable strict parallel safe as $$
declare
  letter constant text := 'A-Za-z\u00C0-\u052F';
  whole constant text collate "C" := content;
  salt constant text := tokens->>'salt';
  replaced text collate "C" := annals.token_of(tokens, whole);
  piece text[] collate "C";
  span jsonb;
  word_start integer;
  next_start integer := 1;
  copied_until integer := 1;
  first integer;
  candidate text collate "C";
  token text;
  is_address boolean;
begin
  if replaced is not null then
    return replaced;
  end if;
  for piece in select regexp_matches(whole, format('((?:\\[nrt]|[^0-9%1$s])*)([0-9%1$s]+)', letter), 'g') loop
    word_start := next_start + length(piece[1]);
    next_start := word_start + length(piece[2]);
    span := tokens->left(annals.salted(salt, lower(piece[2])), 4);
    continue when span is null;
    for span in select jsonb_array_elements(span) loop
      first := word_start - (span->>0)::integer;
      continue when first < copied_until;
      candidate := substr(whole, first, (span->>1)::integer);
      token := annals.token_of(tokens, candidate);
      continue when token is null;
      is_address := strpos(candidate, '@') > 0;
      continue when substr(whole, first + length(candidate), 2)
        ~ format('^([0-9%1$s]|[%2$s][%1$s])', letter, case when is_address then '.' else '@-' end);
      continue when right(left(whole, first - 1), 2)
        ~ format(case when is_address then '([0-9%1$s][._+]|[%1$s]-)$' else '[%1$s]-$' end, letter);
      replaced := concat(replaced, substr(whole, copied_until, first - copied_until), token);
      copied_until := first + length(candidate);
      exit;
    end loop;
  end loop;
  return replaced || substr(whole, copied_until);
end
$$;
