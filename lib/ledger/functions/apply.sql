-- Commits a node's plan together with its entry.

-- Why this run may not write the node, or null. History must never be written with a clock that runs backwards.
create or replace function annals.clock_objection(run annals.runs, plan jsonb) returns jsonb
language plpgsql stable as $$
begin
  return (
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
    from (
      -- Release 0.1.0 took an --at up to a day ahead, which must not hold up the runs until then.
      select entry.name, least(entry.clock, earlier.started_at) as clock
      from annals.last_entry(run.scope_id, plan->>'node') as entry
      join annals.runs as earlier on earlier.id = entry.run_id
    ) as last
    where clock > run.clock and plan->'takesAnyClock' is distinct from 'true'
  );
end
$$;

-- The outcome of failed work that must not fail its run. Versions of reports keep the reason why an input was not
-- tracked, so a message that may quote a row is left out.
create or replace function annals.skipped_outcome(failed jsonb, introduction text) returns jsonb
language sql stable as $$
  select jsonb_build_object('status', 'skipped', 'warnings', jsonb_build_array(jsonb_build_object(
    'code', failed#>>'{error,code}',
    'message', format('%s: %s', introduction, case
      when failed#>>'{error,code}' in ('duplicate_key', 'null_key') then 'its key was repeated or null. The next run takes another.'
      when failed->'details' ? 'contracts' then 'it breaks its contract.'
      when left(failed#>>'{error,sqlState}', 2) in ('22', '23', 'P0')
        then format('PostgreSQL refused one of its values (SQLSTATE %s).', failed#>>'{error,sqlState}')
      else annals.kept_message(failed#>>'{error,message}')
    end)
  )))
$$;

-- Does a node's work and writes its entry, in the caller's one transaction. Gives {entry}, with `failure` when a step
-- raised an error, or {again, found} when nothing was written and the caller should plan anew, or {locked} when
-- a step timed out on a lock and the caller should send the plan again.
-- A plan that `pauses` gives {paused} after its steps, and writes no entry. The next plan of that transaction has that
-- text as `resumes`. A setting would not do, since a hook may reset it.
-- The plan's lock_timeout holds for its steps only, unless it `waitsBriefly`: another run's node is waited for, since
-- no table is locked yet.
-- Compiling statements that run once costs more than it saves, often by a second.
create or replace function annals.apply(plan jsonb) returns jsonb
language plpgsql set jit = off set lock_timeout = 0 as $$
declare
  started timestamptz := clock_timestamp();
  blank constant jsonb := '{"status": "success", "entry": {}, "batch": {}, "details": {}, "warnings": []}';
  run annals.runs;
  entry annals.entries;
  outcome jsonb := plan->'outcome';
  progress jsonb := blank;
  reads jsonb;
  emptied jsonb;
  lacks_rows boolean;
  paused constant jsonb := plan->>'resumes';
  step jsonb;
  step_index integer := 0;
  refusal jsonb;
  failure jsonb;
  detail text;
  hint text;
begin
  perform annals.require_read_committed();
  select * into strict run from annals.runs where id = (plan->>'run')::uuid;
  perform set_config('lock_timeout', plan#>>'{settings,lock_timeout}', true) where plan->'waitsBriefly' = 'true';
  -- Locks are taken outside the exception block, which would release them on a failure.
  perform pg_advisory_xact_lock(1634626102, annals.work_lock(run.id, plan->>'node'));
  select * into entry from annals.entries where run_id = run.id and node = plan->>'node';
  if found then
    return jsonb_build_object('entry', annals.entry_json(entry));
  end if;

  if paused is not null then
    progress := paused->'progress';
    reads := paused->'reads';
    started := paused->>'started';
    lacks_rows := paused->>'lacksRows';
  elsif outcome is null then
    perform pg_advisory_xact_lock(1634626101, annals.relation_lock(plan->>'schema', plan->>'table'));
    -- Inputs are locked, so that `reads` is what the steps see.
    perform pg_advisory_xact_lock_shared(1634626101, annals.relation_lock(value->>'schema', value->>'name'))
    from jsonb_each(annals.reads_of(run.scope_id, plan->'inputs'));
    reads := annals.reads_of(run.scope_id, plan->'inputs');
    outcome := coalesce(annals.clock_objection(run, plan), annals.stray_input_outcome(reads));
    emptied := annals.emptied_input_outcome(reads);
    if plan->'writesHistory' = 'true' then
      outcome := coalesce(outcome, emptied);
    end if;
    lacks_rows := (plan->'empty' = 'true' and reads <> '{}') or (emptied is not null and plan->>'materialized' <> 'view');
    perform set_config('annals.lacks_rows', (lacks_rows is true)::text, true);
  end if;

  if outcome is null then
    begin
      perform annals.use_settings(plan->'settings');
      for step in select jsonb_array_elements(plan->'steps') loop
        progress := annals.do_step(step, progress, run);
        outcome := annals.broken_contracts_outcome();
        if outcome is not null or progress ?| array['refusal', 'replan'] then
          -- This only rolls the steps back. The variables keep the reason.
          raise sqlstate 'AN000';
        end if;
        step_index := step_index + 1;
      end loop;
      if plan->'pauses' = 'true' then
        return jsonb_build_object('paused',
          jsonb_build_object('progress', progress, 'reads', reads, 'started', started, 'lacksRows', lacks_rows)::text);
      end if;
      if lacks_rows then
        progress := annals.with_emptied(progress, plan);
      end if;
      set constraints all immediate;
      discard temp;
    exception
      when deadlock_detected or serialization_failure then
        return jsonb_build_object('again', true);
      when lock_not_available then
        return jsonb_build_object('locked', true);
      when others or query_canceled or assert_failure then
        -- The Data API may tell its caller of a time-out only if the statement fails.
        if sqlstate = '57014' and (plan->'pauses' = 'true' or paused is not null) then
          raise;
        end if;
        get stacked diagnostics detail = pg_exception_detail, hint = pg_exception_hint;
        refusal := coalesce(progress->'refusal', annals.refusal_of(sqlstate, sqlerrm));
        if outcome is not null then
          null; -- A broken contract comes first: the step read no rows, so whatever else it found is void.
        elsif progress ? 'replan' then
          return jsonb_build_object('again', true, 'found', progress->'replan');
        elsif refusal is not null then
          outcome := jsonb_build_object('status', 'error', 'error', refusal);
        else
          failure := jsonb_build_object('statement', step_index, 'sqlState', sqlstate,
            'message', annals.kept_message(annals.masked(sqlerrm, plan->'masks')),
            'detail', nullif(annals.kept_message(annals.masked(detail, plan->'masks')), ''),
            'hint', nullif(annals.masked(hint, plan->'masks'), ''));
          outcome := jsonb_build_object('status', 'error', 'error', jsonb_build_object(
            'code', case sqlstate when '57014' then 'cancelled' else 'sql_error' end,
            'message', concat_ws(E'\n', sqlerrm, failure->>'detail', failure->>'hint'),
            'sqlState', sqlstate
          ));
        end if;
    end;
  end if;

  if plan ? 'skipsOnFailure' and outcome->>'status' = 'error' then
    outcome := annals.skipped_outcome(outcome, plan->>'skipsOnFailure');
  end if;
  if outcome is not null then
    progress := blank || outcome;
  end if;
  progress := annals.masked_progress(progress, plan->'masks');
  -- The source and the project's files still have what was erased.
  if progress ? 'error' or progress->'warnings' <> '[]' then
    progress := annals.without_erased(run.scope_id, progress::text)::jsonb;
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
    annals.keep_sql(run.scope_id, plan->>'node', plan->>'sql'), plan->>'templateHash', plan->>'upload', plan->'inputs',
    case when outcome is null and plan->>'materialized' <> 'view' then reads end,
    progress->'details', progress->'warnings',
    progress#>>'{error,code}', annals.kept_message(progress#>>'{error,message}'), progress#>>'{error,sqlState}'
  )
  returning * into entry;
  perform annals.stamp_commit(run.id, plan);
  return jsonb_build_object('entry', annals.entry_json(entry), 'failure', failure);
end
$$;
