-- The ledger's rows as the JSON that lib/ledger parses.

create or replace function annals.iso(moment timestamptz) returns text
language sql stable parallel safe as $$
  select to_char(moment at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')
$$;

create or replace function annals.entry_json(entry annals.entries) returns jsonb
language sql stable as $$
  select jsonb_build_object(
    'node', entry.node, 'name', entry.name, 'kind', entry.kind, 'status', entry.status,
    'opened', entry.opened, 'closed', entry.closed, 'ms', entry.ms,
    'details', entry.details, 'warnings', entry.warnings,
    'error', case when entry.error_code is not null then
      jsonb_build_object('code', entry.error_code, 'message', entry.error_message, 'sqlState', entry.sql_state)
    end
  )
$$;

create or replace function annals.run_json(run annals.runs) returns jsonb
language sql stable as $$
  select jsonb_build_object(
    'id', run.id, 'scopeId', run.scope_id, 'key', run.key, 'command', run.command, 'job', run.job,
    'request', run.request, 'clock', annals.iso(run.clock), 'pinned', run.pinned, 'caller', run.caller,
    'gitCommit', run.git_commit, 'status', run.status,
    'startedAt', annals.iso(run.started_at), 'finishedAt', annals.iso(run.finished_at)
  )
$$;

create or replace function annals.batch_json(batch annals.batches) returns jsonb
language sql stable as $$
  select jsonb_build_object(
    'number', batch.number, 'kind', batch.kind, 'runId', batch.run_id,
    'clock', annals.iso(batch.clock), 'committedAt', annals.iso(batch.committed_at),
    'opened', batch.opened, 'closed', batch.closed, 'superseded', batch.superseded,
    'columns', batch.columns, 'key', batch.key, 'marker', batch.marker,
    'config', batch.config, 'operations', batch.operations
  )
$$;

create or replace function annals.table_json(history annals.tables) returns jsonb
language plpgsql stable as $$
begin
  return (
    select jsonb_build_object(
      'id', history.id, 'scopeId', history.scope_id, 'node', history.node, 'name', history.name, 'kind', history.kind,
      'relation', jsonb_build_object('schema', history.schema_name, 'name', history.table_name),
      'last', (
        select annals.batch_json(batch) from annals.batches as batch
        where table_id = history.id order by number desc limit 1
      )
    )
  );
end
$$;
