import type { LedgerRecord } from '../../ledger/archive-records.js';
import type { Batch } from '../../ledger/batches.js';
import { missingRuns, referableRows } from '../../ledger/restores.js';
import { ArchiveDamageError } from '../errors.js';
import type { Hashed } from '../format/encoding.js';
import type { JournalEntry } from '../format/entries.js';
import type { RestoreContext } from './context.js';
import type { TablePlan } from './plan-table.js';
import { commitSteps, recordSteps, TransactionBuilder } from './transactions.js';

const BATCHES_AT_ONCE = 1000;

/**
 * Puts back those records of the entries after a damaged one that do not depend on it. The ledger's head stays
 * before the damage, so that it never claims to have what it lacks.
 */
export async function salvageJournal(
  context: RestoreContext,
  entries: AsyncIterable<Hashed<JournalEntry>>,
): Promise<void> {
  const { database, scopeId, warn } = context;
  const known = await referableRows(database, scopeId);
  const brokenLogs = new Set<unknown>();

  function salvage({ source, content }: LedgerRecord): LedgerRecord[] {
    if (source === 'approvals') {
      const { report, sequence } = content;
      // A log is a chain, and the event that is lost may have revoked any other.
      if (sequence !== 1 && !known.has(`approvals ${report} ${Number(sequence) - 1}`)) {
        brokenLogs.add(report);
        return [];
      }
      known.add(`approvals ${report} ${sequence}`);
    }
    if (source === 'runs' || source === 'texts') known.add(`${source} ${content.id ?? content.hash}`);
    if (content.run_id && !known.has(`runs ${content.run_id}`)) return [];
    const lacksText = content.sql_hash && !known.has(`texts ${content.sql_hash}`);
    return [{ source, content: lacksText ? { ...content, sql_hash: null } : content }];
  }

  const builder = new TransactionBuilder();
  for await (const { entry } of entries) {
    for (const full of builder.add(recordSteps(entry.records.flatMap(salvage)))) await commitSteps(context, full);
  }
  await commitSteps(context, builder.take());
  for (const report of brokenLogs) warn(`An approval of ${report} is lost, so all its later ones were left out too.`);
}

/** Rows for the runs of these batches that the ledger lacks. They say only that the run is lost. */
async function lostRuns({ database, scopeId }: RestoreContext, batches: readonly Batch[]): Promise<LedgerRecord[]> {
  const ids = await missingRuns(
    database,
    batches.map(({ runId }) => runId),
  );
  return batches
    .filter(({ runId }) => ids.has(runId))
    .map(({ runId, clock, committedAt }) => {
      const unknown = {
        key: `lost:${runId}`,
        command: 'lost',
        caller: 'unknown',
        request: {},
        pinned: false,
        status: 'error',
      };
      const times = { clock, started_at: committedAt, finished_at: committedAt };
      return { source: 'runs', content: { id: runId, scope_id: scopeId, ...unknown, ...times } };
    });
}

/** Where the journal is damaged, a table needs the runs that wrote it, and a report all its approvals. */
export async function restoreLostRuns(context: RestoreContext, { table, batchesFrom, last }: TablePlan): Promise<void> {
  const pending: Batch[] = [];
  for await (const { batch } of batchesFrom(1)) {
    if (pending.push(batch) < BATCHES_AT_ONCE && batch.number < last.number) continue;
    const runs = await lostRuns(context, pending.splice(0));
    if (context.acceptLoss) {
      for (const step of recordSteps(runs)) await commitSteps(context, [step]);
    } else if (runs.length > 0 || table.kind === 'report') {
      throw new ArchiveDamageError(
        `${table.name} was not restored. Its own entries are sound, but it needs that part of the journal.`,
      );
    }
  }
}
