-- Executes the steps that lib/ledger/steps.ts describes.

create or replace function annals.use_settings(settings jsonb) returns void
language plpgsql as $$
begin
  perform set_config(key, value, true) from jsonb_each_text(settings);
end
$$;

-- The error of a node that one of the ledger's functions stopped. Null for any other SQLSTATE.
create or replace function annals.refusal_of(sql_state text, message text) returns jsonb
language sql stable as $$
  select jsonb_build_object('code', code, 'message', message)
  from (values ('AN003', 'dependent_view'), ('AN004', 'not_a_view'), ('AN010', 'history_protected')) as refusals (state, code)
  where state = sql_state
$$;

create or replace function annals.execute_all(statements text[]) returns void
language plpgsql as $$
declare
  statement text;
begin
  foreach statement in array statements loop
    execute statement;
  end loop;
end
$$;

create or replace function annals.add_count(counts jsonb, counter text, amount bigint) returns jsonb
language sql immutable as $$
  select counts || jsonb_build_object(counter, coalesce((counts->>counter)::bigint, 0) + amount)
$$;

-- An error may quote a value of any size, and an answer of `apply` must stay under the Data API's 1 MiB.
create or replace function annals.kept_message(message text) returns text
language sql stable as $$
  select case
    when length(message) > 50000
      then format('%s [%s characters left out] %s', left(message, 40000), length(message) - 45000, right(message, 5000))
    else message
  end
$$;

-- The message of a step that refuses or warns, or null. With `list`, its query gives items, of which ten are shown.
create or replace function annals.message_of(step jsonb) returns text
language plpgsql as $$
declare
  message text;
  total bigint;
begin
  if not step ? 'list' then
    execute step->>'sql' into message;
    return message;
  end if;
  execute format($listing$
    select string_agg(item, ', ' order by item), max(total)
    from (select item, count(*) over () as total from (%s) as items order by item limit 10) as shown
  $listing$, step->>'sql') into message, total;
  return (step#>>'{list,before}') || message
    || case when total > 10 then format(' and %s more', total - 10) else '' end || (step#>>'{list,after}');
end
$$;

-- Does one step. `progress` holds what the steps so far have counted, noted and warned of. If it comes back with
-- `refusal` (an error) or `replan` (what a failed expectation found), the caller must roll all the steps back.
create or replace function annals.do_step(step jsonb, progress jsonb, run annals.runs) returns jsonb
language plpgsql as $$
declare
  holds boolean;
  affected bigint;
  message text;
  verdict text;
  note jsonb;
  counter text;
  part jsonb;
  tried jsonb := progress;
begin
  if step ? 'when' then
    execute 'select ' || (step->>'when') into holds;
    if holds is not true then
      return progress;
    end if;
  end if;

  case step->>'do'
  when 'run' then
    execute step->>'sql';
    get diagnostics affected = row_count;
    for counter in select jsonb_array_elements_text(step->'batchCounts') loop
      progress := jsonb_set(progress, '{batch}', annals.add_count(progress->'batch', counter, affected));
    end loop;
    for counter in select jsonb_array_elements_text(step->'entryCounts') loop
      progress := jsonb_set(progress, '{entry}', annals.add_count(progress->'entry', counter, affected));
    end loop;
  when 'count' then
    progress := jsonb_set(progress, '{entry}', step->'counts');
  when 'try' then
    begin
      execute step->>'sql';
    exception when others then
      if not (step->'tolerate') ?| array[sqlstate, left(sqlstate, 2)] then
        raise;
      end if;
    end;
  when 'optional' then
    begin
      for part in select jsonb_array_elements(step->'steps') loop
        tried := annals.do_step(part, tried, run);
        if tried ?| array['refusal', 'replan'] then
          raise sqlstate 'AN000';
        end if;
      end loop;
      progress := tried;
    exception
      when lock_not_available or deadlock_detected then
        if not (step->'skipsLocked')::boolean then
          raise;
        end if;
      when others then
        null;
    end;
  when 'repeat' then
    loop
      execute step->>'sql';
      get diagnostics affected = row_count;
      exit when affected = 0;
    end loop;
  when 'expect' then
    execute 'select ' || (step->>'sql') into holds;
    if holds is not true then
      execute 'select ' || coalesce(step->>'found', 'null::jsonb') into note;
      progress := progress || jsonb_build_object('replan', note);
    end if;
  when 'assert' then
    message := annals.message_of(step);
    if message is not null then
      progress := progress || jsonb_build_object('refusal', jsonb_build_object('code', step->>'code', 'message', message));
    end if;
  when 'warn' then
    message := annals.message_of(step);
    if message is not null then
      progress := jsonb_insert(progress, '{warnings,-1}',
        jsonb_build_object('code', step->>'code', 'message', annals.kept_message(message)), true);
    end if;
  when 'note' then
    execute step->>'sql' into note;
    progress := jsonb_set(progress, array['details', step->>'key'], coalesce(note, 'null'));
  when 'verdict' then
    execute step->>'sql' into verdict, message;
    progress := progress || jsonb_build_object('status', verdict);
    if message is not null then
      progress := progress || jsonb_build_object('error', jsonb_build_object('code', step->>'code', 'message', message));
    end if;
  when 'batch' then
    if step->'evenIfEmpty' = 'true' or step->'operations' <> '[]'
      or exists (select from jsonb_each(progress->'batch') where value <> '0')
    then
      perform annals.record_batch(run, step, progress->'batch');
    end if;
    progress := jsonb_set(progress, '{batch}', '{}');
  end case;
  return progress;
end
$$;
