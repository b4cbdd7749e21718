import { z } from 'zod';
import type { ApprovalRecord, ApprovalStore } from '../../approvals/approval-store.js';
import { LEDGER_LOCATION, ledgerApprovals } from '../../approvals/ledger-approvals.js';
import { JOURNAL } from '../../archive/layout.js';
import { ArchiveDamageError, type Sealed } from '../../archive/seal.js';
import type { Database } from '../../database/database.js';
import { json, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import type { Batch } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import { run } from '../../ledger/steps.js';
import type { JournalEntry, LedgerRecord } from './entries.js';
import { noteArchived } from './heads.js';
import { type Restoration, recordSteps, TurnBuilder, takeTurn } from './restore-steps.js';

/** Puts the records of these entries of the journal back. The ledger's own note of its head is the progress. */
export async function restoreJournal(restoration: Restoration, first: number, last: number): Promise<void> {
  const builder = new TurnBuilder();
  for (let number = first; number <= last; number++) {
    const sealed = await readEntry(restoration, number).catch(async (error: unknown) => {
      await takeTurn(restoration, builder.take());
      throw error;
    });
    const steps = [...recordSteps(sealed.entry.records), run(noteArchived(restoration.scopeId, JOURNAL, sealed))];
    for (const full of builder.add(steps)) await takeTurn(restoration, full);
  }
  await takeTurn(restoration, builder.take());
}

/**
 * Puts back what these entries, which follow a damaged one, hold and can stand without it. The ledger's head stays
 * before the damage, so that it never claims to have what it lacks.
 */
export async function salvageJournal(restoration: Restoration, numbers: readonly number[]): Promise<void> {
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
  for (const number of numbers) {
    const { entry } = await readEntry(restoration, number);
    for (const full of builder.add(recordSteps(entry.records.flatMap(salvage)))) await takeTurn(restoration, full);
  }
  await takeTurn(restoration, builder.take());
  for (const report of brokenLogs) warn(`An approval of ${report} is lost, so all its later ones were left out too.`);
}

/** Rows for the runs of these batches that the ledger lacks. They say that they are lost, and claim nothing else. */
export async function lostRuns({ database, scopeId }: Restoration, batches: readonly Batch[]): Promise<LedgerRecord[]> {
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

/** Its seeds are put back first, since its records refer to them. */
async function readEntry(restoration: Restoration, number: number): Promise<Sealed<JournalEntry>> {
  const { shelf } = restoration;
  const sealed = await shelf.journalEntry(number);
  if (!sealed) throw new ArchiveDamageError(`${shelf.layout.entry(JOURNAL, number)} is missing.`);
  await restoreSeeds(restoration, sealed.entry);
  return sealed;
}

async function restoreSeeds(
  { database, shelf, acceptLoss, warn }: Restoration,
  { seeds }: JournalEntry,
): Promise<void> {
  for (const { upload, chunks } of seeds) {
    for (const [chunk, hash] of chunks.entries()) {
      try {
        const rows = Buffer.from(await shelf.file(shelf.layout.seedChunk(hash), hash)).toString();
        await database.query(sql`
          insert into annals.uploads (hash, chunk, rows) values (${upload}, ${chunk}, ${rows}::jsonb)
          on conflict do nothing`);
      } catch (error) {
        if (!(error instanceof ArchiveDamageError)) throw error;
        if (!acceptLoss)
          throw new ArchiveDamageError(
            `${error.message} Put it back, or go on without it: annals restore --accept-loss`,
          );
        warn(`${error.message} Versions that read this seed cannot be replayed.`);
      }
    }
  }
}

/** The events of the ledger that a store of its own lacks, because it is new or was lost. */
export async function approvalsLacking(
  database: Database,
  approvals: ApprovalStore,
  scope: string,
): Promise<ApprovalRecord[]> {
  if (approvals.location === LEDGER_LOCATION) return [];
  const reports = await database.query(
    sql`select distinct report from annals.approvals where scope_id = ${scope}::uuid`,
  );
  const lacking: ApprovalRecord[] = [];
  for (const report of reports.flatMap(([name]) => name ?? [])) {
    const mirrored = await ledgerApprovals(database).list({ scope, report }, 1);
    const recorded = await approvals.list({ scope, report }, 1);
    const other = recorded.find(({ hash }, index) => index < mirrored.length && mirrored[index]?.hash !== hash);
    if (other) {
      throw new AnnalsError(
        'approvals_diverged',
        `Event ${other.sequence} in the approvals of ${report} is not the same in ${approvals.location} as in the ` +
          'archive, and restore never overwrites. Restore with an empty table for the approvals.',
      );
    }
    lacking.push(...mirrored.slice(recorded.length));
  }
  return lacking;
}
