import { z } from 'zod';
import { json, sql } from '../../database/sql.js';
import type { Batch } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import type { JournalEntry, LedgerRecord } from '../format/entries.js';
import { ArchiveDamageError, type Sealed } from '../format/seal.js';
import type { TablePlan } from './plan.js';
import { type Restoration, recordSteps, TurnBuilder, takeTurn } from './steps.js';

/**
 * Puts back what these entries, which follow a damaged one, hold and can stand without it. The ledger's head stays
 * before the damage, so that it never claims to have what it lacks.
 */
export async function salvageJournal(
  restoration: Restoration,
  entries: AsyncIterable<Sealed<JournalEntry>>,
): Promise<void> {
  const { database, scopeId, warn } = restoration;
  const present = sql`
    select to_jsonb('runs ' || id) from annals.runs where scope_id = ${scopeId}::uuid
    union all
    select to_jsonb('texts ' || hash) from annals.texts
    union all
    select to_jsonb(concat_ws(' ', 'approvals', report, sequence)) from annals.approvals where scope_id = ${scopeId}::uuid`;
  const known = new Set(await readJson(database, present, z.string()));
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

  const builder = new TurnBuilder();
  for await (const { entry } of entries) {
    for (const full of builder.add(recordSteps(entry.records.flatMap(salvage)))) await takeTurn(restoration, full);
  }
  await takeTurn(restoration, builder.take());
  for (const report of brokenLogs) warn(`An approval of ${report} is lost, so all its later ones were left out too.`);
}

/** Rows for the runs of these batches that the ledger lacks. They say that they are lost, and claim nothing else. */
async function lostRuns({ database, scopeId }: Restoration, batches: readonly Batch[]): Promise<LedgerRecord[]> {
  const lacking = sql`
    select to_jsonb(value) from jsonb_array_elements_text(${json(batches.map(({ runId }) => runId))})
    where not exists (select from annals.runs where id = value::uuid)`;
  const ids = new Set(await readJson(database, lacking, z.string()));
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
export async function provideRuns(restoration: Restoration, { table, batches }: TablePlan): Promise<void> {
  const runs = await lostRuns(
    restoration,
    batches.map(({ batch }) => batch),
  );
  if (restoration.acceptLoss) {
    for (const step of recordSteps(runs)) await takeTurn(restoration, [step]);
  } else if (runs.length > 0 || table.kind === 'report') {
    throw new ArchiveDamageError(
      `${table.name} was left. Its own entries are sound, but it needs that part of the journal.`,
    );
  }
}
