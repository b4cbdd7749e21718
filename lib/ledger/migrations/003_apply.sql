-- Advisory locks come in three classes: 1634626100 the ledger and schemas, ...101 a relation, ...102 a node of a run.

create function annals.make_schemas(names jsonb) returns void
language plpgsql as $$
declare
  wanted text;
begin
  -- Two concurrent `create schema if not exists` can fail, and it needs a right that an existing schema does not.
  perform pg_advisory_xact_lock(1634626100, 1);
  for wanted in select jsonb_array_elements_text(names) except select nspname from pg_namespace loop
    execute format('create schema if not exists %I', wanted);
  end loop;
end
$$;

create function annals.relation_lock(schema_name text, table_name text) returns integer
language sql immutable
return hashtext(quote_ident(schema_name) || '.' || quote_ident(table_name));

create function annals.work_lock(run uuid, node_id text) returns integer
language sql immutable
return hashtext(run::text || node_id) & 2147483647;

-- The backends that are doing, or waiting to do, this node of this run.
create function annals.workers(run uuid, node_id text) returns setof integer
language sql as $$
  select pid from pg_locks
  where locktype = 'advisory' and objsubid = 2
    and database = (select oid from pg_database where datname = current_database())
    and classid = 1634626102 and objid = annals.work_lock(run, node_id)::oid
$$;

-- The lock is read before the ledger: a worker that ends in between has its entry seen.
create function annals.watch(run uuid, node_id text) returns jsonb
language plpgsql as $$
declare
  busy boolean := exists (select from annals.workers(run, node_id));
begin
  return jsonb_build_object('busy', busy, 'entry', (
    select annals.entry_json(entry) from annals.entries as entry where run_id = run and node = node_id
  ));
end
$$;

create function annals.keep_text(content text) returns text
language plpgsql strict as $$
declare
  content_hash text := encode(sha256(convert_to(content, 'UTF8')), 'hex');
begin
  insert into annals.texts (hash, body) values (content_hash, content) on conflict do nothing;
  return content_hash;
end
$$;

create function annals.refuse(code text, message text) returns void
language plpgsql as $$
begin
  raise sqlstate 'AN001' using message = message, detail = code;
end
$$;

create function annals.record_batch(run annals.runs, step jsonb, counts jsonb) returns integer
language plpgsql as $$
declare
  history jsonb := step->'table';
  shape jsonb := step->'shape';
  batch integer := annals.next_batch((history->>'id')::uuid);
begin
  insert into annals.tables (id, scope_id, node, name, kind, schema_name, table_name)
  values (
    (history->>'id')::uuid, run.scope_id, history->>'node', history->>'name', history->>'kind',
    history#>>'{relation,schema}', history#>>'{relation,name}'
  )
  on conflict (id) do update
  set node = excluded.node, name = excluded.name, schema_name = excluded.schema_name, table_name = excluded.table_name;

  insert into annals.batches (
    table_id, number, kind, run_id, clock, opened, closed, superseded, columns, key, marker, config, operations
  )
  values (
    (history->>'id')::uuid, batch, step->>'kind', run.id, run.clock,
    coalesce((counts->>'opened')::bigint, 0),
    coalesce((counts->>'closed')::bigint, 0),
    coalesce((counts->>'superseded')::bigint, 0),
    shape->'columns', shape->'key', shape->>'marker', shape->'config', step->'operations'
  );
  return batch;
end
$$;

create function annals.add_count(counts jsonb, counter text, amount bigint) returns jsonb
language sql immutable
return counts || jsonb_build_object(counter, coalesce((counts->>counter)::bigint, 0) + amount);

-- Does one step. `progress` holds what the steps so far have counted, noted and warned of.
create function annals.do_step(run annals.runs, step jsonb, progress jsonb) returns jsonb
language plpgsql as $$
declare
  holds boolean;
  affected bigint;
  message text;
  verdict text;
  note jsonb;
  counter text;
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
      if not (step->'tolerate') ? sqlstate then
        raise;
      end if;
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
      raise sqlstate 'AN002';
    end if;
  when 'assert' then
    execute step->>'sql' into message;
    if message is not null then
      perform annals.refuse(step->>'code', message);
    end if;
  when 'warn' then
    execute step->>'sql' into message;
    if message is not null then
      progress := jsonb_insert(progress, '{warnings,-1}',
        jsonb_build_object('code', step->>'code', 'message', left(message, 2000)), true);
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
    if step->'operations' <> '[]' or exists (select from jsonb_each(progress->'batch') where value <> '0') then
      perform annals.record_batch(run, step, progress->'batch');
    end if;
    progress := jsonb_set(progress, '{batch}', '{}');
  end case;
  return progress;
end
$$;

-- Why this run may not write the node, or null. History must never be written with a clock that runs backwards.
create function annals.clock_objection(run annals.runs, plan jsonb) returns jsonb
language sql stable as $$
  select case
    when not run.pinned then jsonb_build_object('status', 'skipped', 'warnings', jsonb_build_array(jsonb_build_object(
      'code', 'overtaken',
      'message', format('A run with a later clock (%s) has already built %s.', annals.iso(clock), name)
    )))
    when (plan->>'writesHistory')::boolean then jsonb_build_object('status', 'error', 'error', jsonb_build_object(
      'code', 'clock_backwards',
      'message', format('%s was last run at %s, after this run''s clock, %s. History only moves forward: use a later time.',
        name, annals.iso(clock), annals.iso(run.clock))
    ))
  end
  from annals.last_entry(run.scope_id, plan->>'node')
  where clock > run.clock
$$;

-- Does a node's work and writes its entry, in the caller's one transaction. Gives {entry}, with `failure` when a step
-- raised an error, or {again} when nothing was written and the caller should plan anew.
-- Compiling statements that run once costs more than it saves, often by a second.
create function annals.apply(plan jsonb) returns jsonb
language plpgsql set jit = off as $$
declare
  started timestamptz := clock_timestamp();
  blank constant jsonb := '{"status": "success", "entry": {}, "batch": {}, "details": {}, "warnings": []}';
  run annals.runs;
  entry annals.entries;
  outcome jsonb := plan->'outcome';
  progress jsonb := blank;
  reads jsonb;
  step jsonb;
  step_index integer := 0;
  failure jsonb;
  detail text;
  hint text;
begin
  select * into strict run from annals.runs where id = (plan->>'run')::uuid;
  -- Locks are taken outside the exception block, which would release them on a failure.
  perform pg_advisory_xact_lock(1634626102, annals.work_lock(run.id, plan->>'node'));
  select * into entry from annals.entries where run_id = run.id and node = plan->>'node';
  if found then
    return jsonb_build_object('entry', annals.entry_json(entry));
  end if;

  if outcome is null then
    perform pg_advisory_xact_lock(1634626101, annals.relation_lock(plan->>'schema', plan->>'table'));
    -- Inputs are held still, so that `reads` is what the steps see.
    perform pg_advisory_xact_lock_shared(1634626101, annals.relation_lock(value->>'schema', value->>'name'))
    from jsonb_each(annals.reads_of(run.scope_id, plan->'inputs'));
    reads := annals.reads_of(run.scope_id, plan->'inputs');
    outcome := annals.clock_objection(run, plan);
  end if;

  if outcome is null then
    begin
      perform annals.use_settings(plan->'settings');
      for step in select jsonb_array_elements(plan->'steps') loop
        progress := annals.do_step(run, step, progress);
        step_index := step_index + 1;
      end loop;
      set constraints all immediate;
      discard temp;
    exception
      when sqlstate 'AN002' or deadlock_detected or serialization_failure then
        return jsonb_build_object('again', sqlstate, 'reason', sqlerrm);
      when others or query_canceled or assert_failure then
        get stacked diagnostics detail = pg_exception_detail, hint = pg_exception_hint;
        if sqlstate = 'AN001' then
          outcome := jsonb_build_object('code', detail, 'message', sqlerrm);
        else
          failure := jsonb_build_object('statement', step_index, 'sqlState', sqlstate, 'message', left(sqlerrm, 2000),
            'detail', nullif(left(detail, 2000), ''), 'hint', nullif(hint, ''));
          outcome := jsonb_build_object(
            'code', case sqlstate when '57014' then 'cancelled' else 'sql_error' end,
            'message', concat_ws(E'\n', sqlerrm, failure->>'detail', failure->>'hint'),
            'sqlState', sqlstate
          );
        end if;
        outcome := jsonb_build_object('status', 'error', 'error', outcome);
        -- A refusal's hint may give the entry another status, and details.
        if sqlstate = 'AN001' and hint <> '' then
          outcome := outcome || hint::jsonb;
        end if;
    end;
  end if;

  if outcome is not null then
    progress := blank || outcome;
  end if;
  insert into annals.entries (
    run_id, node, scope_id, name, kind, status, clock, ms, opened, closed, schema_name, table_name, materialized,
    sql_hash, template_hash, upload, inputs, reads, details, warnings, error_code, error_message, sql_state
  )
  values (
    run.id, plan->>'node', run.scope_id, plan->>'name', plan->>'kind', progress->>'status', run.clock,
    (plan->>'elapsedMs')::bigint + extract(epoch from clock_timestamp() - started) * 1000,
    coalesce((progress#>>'{entry,opened}')::bigint, 0), coalesce((progress#>>'{entry,closed}')::bigint, 0),
    plan->>'schema', plan->>'table', plan->>'materialized',
    annals.keep_text(plan->>'sql'), plan->>'templateHash', plan->>'upload', plan->'inputs',
    case when outcome is null and plan->>'materialized' <> 'view' then reads end,
    progress->'details', progress->'warnings',
    progress#>>'{error,code}', left(progress#>>'{error,message}', 4000), progress#>>'{error,sqlState}'
  )
  returning * into entry;
  return jsonb_build_object('entry', annals.entry_json(entry), 'failure', failure);
end
$$;
