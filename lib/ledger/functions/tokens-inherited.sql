-- Tokens that outlive the batch which recorded them.

-- Adds rules and tokens to those that a batch has. It changed no row for them.
create or replace function annals.add_tokens(added annals.token_erasures) returns void
language sql as $$
  insert into annals.token_erasures as stored (table_id, batch, place, salt, rules, tokens, changed)
  values (added.table_id, added.batch, added.place, added.salt, added.rules, added.tokens, jsonb_strip_nulls(jsonb_build_object('ties', added.changed->'ties')))
  on conflict (table_id, batch, place) do update set
    rules = to_jsonb(array(select distinct jsonb_array_elements(stored.rules || excluded.rules))),
    tokens = to_jsonb(array(select distinct jsonb_array_elements(stored.tokens || excluded.tokens))),
    changed = stored.changed || case when excluded.changed ? 'ties' then jsonb_build_object('ties', array(
      select distinct jsonb_array_elements(coalesce(stored.changed->'ties', '[]') || (excluded.changed->'ties'))
    )) else '{}' end
$$;

-- The rules of the histories that a node without one had before.
create or replace function annals.earlier_tokens(scope uuid, node_id text) returns jsonb
language sql stable as $$
  select coalesce(jsonb_agg(jsonb_build_object('tableId', table_id, 'rules', rules, 'columns', columns) order by table_id), '[]')
  from (
    select table_id, annals.token_rules(table_id, '') as rules, coalesce(
      (select columns from annals.batches where batches.table_id = earlier.table_id order by number desc limit 1),
      (select record->'columns' from annals.salvaged_erasures as salvaged where salvaged.table_id = earlier.table_id limit 1)
    ) as columns
    from annals.earlier_histories(scope, node_id, null) as earlier
  ) as histories
  where rules <> '[]'
$$;

-- `ids` has the ids of the new history's columns, by those that they had in the earlier one.
create or replace function annals.inherit_tokens(earlier uuid, history uuid, ids jsonb) returns void
language plpgsql as $$
declare
  erasure annals.token_erasures;
begin
  for erasure in select * from annals.token_erasures where (table_id, place) = (earlier, '') order by batch loop
    erasure.table_id := history;
    erasure.batch := 1;
    erasure.rules := to_jsonb(array(
      select rule || jsonb_build_object(
        'column', ids->(rule->>'column'),
        'tie', array(select ids->id from jsonb_array_elements_text(rule->'tie') as id)
      )
      from jsonb_array_elements(erasure.rules) as rule
    ));
    perform annals.add_tokens(erasure);
  end loop;
end
$$;
