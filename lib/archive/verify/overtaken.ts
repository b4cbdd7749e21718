import { SqlError } from '../../database/database.js';
import { tableWithId } from '../../ledger/archive-records.js';
import { type History, loadHistory } from '../../ledger/batches.js';
import { hasNewerBatch } from '../slice-rows.js';
import type { DatabaseVerifyContext } from './context.js';
import { Findings } from './findings.js';

const MOST_ATTEMPTS = 3;

/** A table that runs may write while it is verified. */
export interface LiveTable {
  /** As it was last read. */
  history: History;
}

export async function liveTable({ database }: DatabaseVerifyContext, id: string): Promise<LiveTable> {
  return { history: await loadHistory(database, await tableWithId(database, id)) };
}

/** A run that commits during a check can look like damage, so then the check is made again. It gives the last one's findings. */
export async function checkUnlessOvertaken<T>(
  context: DatabaseVerifyContext,
  table: LiveTable,
  check: (context: DatabaseVerifyContext, history: History) => Promise<T>,
): Promise<{ result: T; findings: Findings }> {
  const { database } = context;
  for (let attempt = 1; ; attempt++) {
    const isOvertaken = async (): Promise<boolean> => attempt < MOST_ATTEMPTS && hasNewerBatch(database, table.history);
    const findings = new Findings();
    try {
      const result = await check({ ...context, findings }, table.history);
      if (findings.problems.length === 0 || !(await isOvertaken())) return { result, findings };
    } catch (error) {
      if (!(error instanceof SqlError && (await isOvertaken()))) throw error;
    }
    table.history = (await liveTable(context, table.history.id)).history;
  }
}
