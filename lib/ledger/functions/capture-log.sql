-- A run's read of a capture's log. It takes the transactions that one moment sees, and deletes them as it commits.

-- A pre-hook may have written the source in this very transaction.
create or replace function annals.is_logged_by(moment pg_snapshot) returns text
language sql immutable as $$
  select format('(is_restored or pg_visible_in_snapshot(transaction_id, %L) or transaction_id = (select pg_current_xact_id()))', moment)
$$;

-- An expression that orders the rows of all logs as they were written. The trigger writes each in a subtransaction of its
-- own, whose id is the row's `xmin`, here widened to 64 bits. After a restore only `written_at` tells the order.
create or replace function annals.write_order() returns text
language sql immutable as $$
  select 'case when is_restored then 0 else transaction_id::text::bigint + '
    '((coalesce(first_xmin, xmin)::text::bigint - transaction_id::text::bigint) & 4294967295) end'
$$;

-- Gives each transaction the time of its last write to any of the logs. No two have one time, and all are before the clock,
-- at which the run says that it saw them.
create or replace function annals.date_transactions(writes_query text, clock timestamptz)
returns table (transaction_id xid8, turn bigint, dated_at timestamptz)
language plpgsql as $$
begin
  return query execute format($dating$
    select transaction_id, turn,
      least(max(written_at - turn * tick) over (order by turn) + turn * tick, $1 - (count(*) over () - turn + 1) * tick)
    from (
      select transaction_id, row_number() over (order by max(place), max(written_at)) as turn, max(written_at) as written_at,
        interval '1 microsecond' as tick
      from (%s) as writes (transaction_id, place, written_at)
      group by transaction_id
    ) as transactions$dating$, writes_query) using clock;
end
$$;

-- Comes after a cut. Its members' nodes commit one by one, so only now are all of a transaction's writes in the logs.
create or replace function annals.date_cut_transactions(run uuid) returns void
language plpgsql as $$
declare
  writes text;
begin
  delete from annals.captured_times
  where ctid = any(array(
    select ctid from annals.captured_times
    where run_id = run or not exists (select from annals.staged where staged.run_id = captured_times.run_id)
    for update skip locked
  ));
  select string_agg(
    format('select transaction_id, %s, written_at from %s where %s', annals.write_order(), log, annals.is_logged_by(moment)),
    ' union all ')
  into writes
  from annals.staged, annals.capture_log((reading->>'capture')::uuid) as log
  where run_id = run and log is not null
  having count(*) > 1;
  if writes is not null then
    insert into annals.captured_times
    select run, * from annals.date_transactions(writes, (select clock from annals.runs where id = run));
  end if;
end
$$;

-- Comes just before the moment of the read. `query` is a view of the snapshot's query without its contracts' checks.
create or replace function annals.begin_capture_read(capture_id uuid, query regclass, expressions text) returns void
language plpgsql as $$
begin
  execute format('explain select * from %s', query);
  perform set_config('annals.reading', jsonb_build_object(
    'capture', id, 'captureState', annals.capture_state(captures, annals.single_table(query), expressions)
  )::text, true)
  from annals.captures
  where id = capture_id;
end
$$;

-- Puts a copy of the rows of `annals_query` in its place, and gives the moment of that copy.
create or replace function annals.copy_query() returns pg_snapshot
language plpgsql as $$
declare
  moment pg_snapshot;
begin
  execute 'create temp table annals_source as select * from pg_temp.annals_query with no data';
  execute 'with copied as (insert into pg_temp.annals_source select * from pg_temp.annals_query) select pg_current_snapshot()'
  into moment;
  analyze pg_temp.annals_source;
  execute 'create or replace temp view annals_query as select * from pg_temp.annals_source';
  return moment;
end
$$;

-- Fills `annals_log` with the rows of a log that `moment` sees, and deletes them there. Without one it copies all.
create or replace function annals.unpack_log(log regclass, moment pg_snapshot) returns void
language plpgsql as $$
declare
  columns constant text := format('*, ctid as log_row, %s as write_order', annals.write_order());
begin
  execute format($insert$
    with taken as (%s)
    insert into pg_temp.annals_log (place, log_row, transaction_id, sign, written_at, relation, content)
    select 2 * number + (sign > 0)::integer, log_row, transaction_id, sign, written_at, relation, content
    from (select *, row_number() over (order by write_order, written_at, log_row) as number from taken) as numbered,
      lateral (values (-1, old_row), (1, new_row)) as side (sign, content)
    where content is not null and old_row is distinct from new_row$insert$,
    case
      when moment is null then format('select %s from %s', columns, log)
      else format('delete from %s where %s returning %s', log, annals.is_logged_by(moment), columns)
    end);
end
$$;

-- Takes the log's rows into `annals_logged`, and their transactions into `annals_turns`. If the log is not enough, it also
-- makes `annals_query` the source as it was at the same moment. `annals.log_read()` then tells which it was.
create or replace function annals.take_log(run_id uuid, capture_id uuid, query regclass, is_whole boolean) returns void
language plpgsql as $$
declare
  run constant annals.runs := (select runs from annals.runs where id = run_id);
  log constant regclass := annals.capture_log(capture_id);
  state constant jsonb := annals.reading()->'captureState';
  cut_moment constant pg_snapshot := annals.reading()->>'moment';
  -- The cut stages the source's rows only where they are known to be needed.
  has_rows constant boolean := (annals.reading()->>'staged' = 'rows') is true;
  moment pg_snapshot := cut_moment;
  capture annals.captures;
  gap text;
  seen_until timestamptz;
  incomplete bigint := 0;
  has_null_keys boolean;
begin
  select * into strict capture from annals.captures where id = capture_id for update;
  gap := annals.capture_gap(capture.state, state);
  is_whole := is_whole or annals.objection_to_log(capture, state) is not null;
  -- dbt or an extract may have recorded later states, which the log's must not follow.
  select max(case kind when 'adopted' then committed_at else clock end) into seen_until from annals.batches
  where table_id = capture.table_id and number >= capture.next_batch and kind in ('adopted', 'run') and opened + closed > 0;

  loop
    if is_whole and not has_rows then
      moment := annals.copy_query();
    end if;
    moment := coalesce(moment, pg_current_snapshot());
    exit when log is null;
    if capture.state is null then
      execute format('delete from %s where %s', log, annals.is_logged_by(moment));
      exit;
    end if;
    perform annals.unpack_log(log, moment);
    if seen_until is not null then
      delete from pg_temp.annals_log
      where transaction_id in (select transaction_id from pg_temp.annals_log group by 1 having max(written_at) <= seen_until);
      gap := coalesce(gap, case when found then 'dbt or a backfill wrote the snapshot in between' end);
    end if;
    incomplete := annals.read_log_rows(capture.state);
    -- A unique index lets a key with a NULL part repeat.
    execute 'select exists (select from pg_temp.annals_logged where annals_has_null)' into has_null_keys;
    exit when is_whole or (incomplete = 0 and not has_null_keys);
    is_whole := true;
    truncate pg_temp.annals_parsed, pg_temp.annals_logged;
  end loop;

  create temp table annals_turns as
  select transaction_id, turn, dated_at from annals.captured_times
  where captured_times.run_id = run.id and transaction_id in (select transaction_id from pg_temp.annals_log);
  if exists (select transaction_id from pg_temp.annals_log except select transaction_id from pg_temp.annals_turns) then
    delete from pg_temp.annals_turns;
    insert into pg_temp.annals_turns
    select * from annals.date_transactions('select transaction_id, place, written_at from pg_temp.annals_log', run.clock);
  end if;
  -- A transaction that was open during the last run is dated after it.
  update pg_temp.annals_turns set dated_at = last.clock + turn * interval '1 microsecond'
  from annals.last_entry(capture.scope_id, capture.node) as last
  where dated_at < last.clock + turn * interval '1 microsecond';

  perform set_config('annals.log_read', jsonb_build_object(
    'isWhole', is_whole,
    'gap', gap,
    'transactions', (select count(*) from pg_temp.annals_turns),
    'incomplete', incomplete,
    'hasLeftCut', is_whole and not has_rows and cut_moment is not null,
    'keptIndexes', case
      when capture.state->'table' = state->'table' then capture.state->'uniqueIndexes' = state->'uniqueIndexes'
      else capture.state->'uniqueIndexes' <> '[]'
    end
  )::text, true);
  execute format('drop view %s', query);
end
$$;

create or replace function annals.log_read() returns jsonb
language sql stable parallel safe as $$
  select current_setting('annals.log_read')::jsonb
$$;

-- Lets the next run go on from this read. Without `is_settled` that one compares the whole source once more.
create or replace function annals.keep_capture_read(capture_id uuid, node_id text, history uuid, is_settled boolean) returns void
language sql as $$
  update annals.captures
  set node = node_id, table_id = history, read_count = read_count + 1, state = annals.reading()->'captureState',
    history_stamp = case when is_settled then annals.history_stamp(history) else '' end, next_batch = annals.next_batch(history)
  where id = capture_id
$$;

-- For an erasure: leaves in the log only the rows that `annals_logged_keyed` gives. Without `query` it leaves none.
create or replace function annals.erase_from_log(capture_id uuid, query regclass) returns void
language plpgsql as $$
declare
  log constant regclass := annals.capture_log(capture_id);
  kept constant jsonb := (select state from annals.captures where id = capture_id for update);
  lost bigint;
begin
  if log is null then
    return;
  end if;
  if query is null then
    execute format('delete from %s', log);
    get diagnostics lost = row_count;
  else
    execute format('delete from %s where old_row = new_row', log);
    perform annals.unpack_log(log, null);
    lost := annals.read_log_rows(kept);
    execute format($update$
      with erased as (
        select log_row, bool_or(sign < 0) as is_old, bool_or(sign > 0) as is_new
        from pg_temp.annals_log
        where not exists (select from pg_temp.annals_logged where annals_place = place)
        group by 1
      )
      update %s as log
      set old_row = case when not is_old then old_row end, new_row = case when not is_new then new_row end,
        first_xmin = coalesce(first_xmin, log.xmin)
      from erased
      where log.ctid = log_row$update$, log);
    execute format('delete from %s where old_row is null and new_row is null', log);
  end if;
  if lost > 0 then
    update annals.captures set state = state || '{"log": []}' where id = capture_id;
  end if;
end
$$;

-- The step of the aggregate below, whose state is the start of the key's last version.
create or replace function annals.next_start(last anyelement, own_time anyelement, other_time anyelement, boundary anyelement)
returns anyelement
language sql immutable as $$
  select case
    when own_time > coalesce(last, boundary) or (own_time is not null and coalesce(last, boundary) is null) then own_time
    else greatest(other_time, coalesce(last, boundary))
  end
$$;

-- Over a key's new versions in order: each starts at its own time if that is after the start before it, or else at the other.
create or replace aggregate annals.version_start(own_time anyelement, other_time anyelement, boundary anyelement) (
  sfunc = annals.next_start, stype = anyelement
);
