/** An undo and a late extract go by the ledger's batches, so they refuse a table that has changes which no batch holds. */
import type { Database } from '../../database/database.js';
import { sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import type { Claim } from '../../history/claim.js';
import { HistoryTable } from '../../history/history-table.js';
import { type History, loadHistory } from '../../ledger/batches.js';
import type { Target } from '../../ledger/describe.js';
import { named, refuseIf, type Step } from '../../ledger/steps.js';

export function loadAdoptedHistory(database: Database, claim: Claim, { history }: Target): Promise<History> {
  if (!history || claim.operations.length > 0) throw new AnnalsError('not_adopted', changedOutside(claim.table.name));
  return loadHistory(database, { ...history, ...claim.table });
}

export function refuseUnadoptedRows(history: History): Step[] {
  const table = HistoryTable.of(history);
  const message = sql`select ${changedOutside(history.name)} from ${table.name} where ${table.isUnadopted} limit 1`;
  return named('check that nothing was written outside annals', refuseIf('not_adopted', message));
}

function changedOutside(name: string): string {
  return `${name} was changed outside annals since its last run. Run annals snapshot first, to record that.`;
}
