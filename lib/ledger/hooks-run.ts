/** The hooks outside a transaction that have run, in unfinished runs: a node's pre-hooks together, and each post-hook. */
import type { Database } from '../database/database.js';
import { type Sql, sql } from '../database/sql.js';

export async function haveHooksRun(database: Database, runId: string, node: string): Promise<boolean> {
  const rows = await database.query(
    sql`select node from annals.hooks_run where run_id = ${runId}::uuid and node = ${node}`,
  );
  return rows.length > 0;
}

export async function noteHooksRun(database: Database, runId: string, node: string): Promise<void> {
  await database.query(
    sql`insert into annals.hooks_run (run_id, node) values (${runId}::uuid, ${node}) on conflict do nothing`,
  );
}

export function forgetHooksRun(runId: string): Sql {
  return sql`delete from annals.hooks_run where run_id = ${runId}::uuid`;
}
