/** The temporary objects of a node's templates, which the ledger holds between the node's transactions. */
import type { OpenTransaction } from '../database/database.js';
import { type Sql, sql } from '../database/sql.js';

/** False if the transaction has none. */
export async function saveTemporary(transaction: OpenTransaction, runId: string, session: string): Promise<boolean> {
  const [row] = await transaction.query(sql`select annals.save_temporary(${runId}::uuid, ${session}::uuid)::text`);
  return row?.[0] === 'true';
}

export function restoreTemporary(session: string): Sql {
  return sql`select annals.restore_temporary(${session}::uuid)`;
}

/** Those of a run that has ended, and those that a killed process left. */
export function forgetTemporary(runId: string): Sql {
  return sql`delete from annals.temporary_objects where run_id = ${runId}::uuid or kept_at < now() - interval '1 day'`;
}
