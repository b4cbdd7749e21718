import type { Workbench } from './workbench.js';

const RUNS = 25_000;
const NODES = 20;

/** Adds 500,000 entries to a project's ledger, in hourly runs before its own. One run in 50 fails, in a job that never succeeds. */
export async function addLongLedger({ sql }: Pick<Workbench, 'sql'>): Promise<void> {
  const triggers = (action: string): string =>
    `alter table annals.runs ${action} trigger annals_archive; alter table annals.entries ${action} trigger annals_archive`;
  await sql(`
    ${triggers('disable')};
    insert into annals.runs (id, scope_id, key, command, job, request, clock, pinned, caller, status, started_at, finished_at)
    select gen_random_uuid(), id, 'old ' || n, 'build', case when failed then 'failing' else 'hourly' end, '{}', at, false,
      'scheduler', case when failed then 'error' else 'success' end, at, at + n % 90 * interval '1 second'
    from annals.scopes, generate_series(1, ${RUNS}) as n,
      lateral (select now() - n * interval '1 hour' as at, n % 50 = 0 as failed) as run;
    insert into annals.entries (run_id, node, scope_id, name, kind, status, clock, ms, opened, closed, schema_name, table_name,
      inputs, details, warnings, error_code, error_message)
    select id, 'model.old.m' || n, scope_id, 'm' || n, 'model', status, clock, n, n, 0, 'old', 'm' || n, '[]', '{}', '[]',
      case status when 'error' then 'sql_error' end, case status when 'error' then repeat('A long message. ', 20) end
    from annals.runs, generate_series(1, ${NODES}) as n
    where starts_with(key, 'old ');
    ${triggers('enable')};
    analyze annals.runs, annals.entries`);
}
