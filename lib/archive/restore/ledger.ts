import type { Database } from '../../database/database.js';
import { sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { LEDGER_LOCATION, ledgerApprovals } from '../../ledger/approvals.js';
import { createScope, type Scope } from '../../ledger/scopes.js';
import { run } from '../../ledger/steps.js';
import type { ApprovalRecord, ApprovalStore } from '../../stores/approvals/approval-store.js';
import type { JournalEntry } from '../format/entries.js';
import { JOURNAL } from '../format/layout.js';
import { ArchiveDamageError, type Sealed } from '../format/seal.js';
import { noteArchived } from '../heads.js';
import { listDamage } from '../verify/findings.js';
import { type Survey, soundUpTo } from '../verify/survey.js';
import { salvageJournal } from './salvage.js';
import { type Restoration, recordSteps, TurnBuilder, takeTurn } from './steps.js';

/** Runs are refused from here to the end of the restore. `inLedger` entries of the journal are there already. */
export async function restoreLedger(
  restoration: Restoration,
  scope: Scope,
  { journal, problems }: Survey,
  inLedger: number,
): Promise<undefined> {
  const { database, acceptLoss, warn } = restoration;
  await database.query(
    sql`insert into annals.restores (scope_id, work) values (${scope.id}::uuid, ${JOURNAL}) on conflict do nothing`,
  );
  await createScope(database, scope);
  const last = soundUpTo(journal, inLedger);
  const sound = [...journal.sound].filter((number) => number > inLedger);
  await restoreJournal(
    restoration,
    sound.filter((number) => number <= last),
  );
  if (last >= journal.length) return;

  const damage = problems.filter(({ table }) => table === null);
  if (!acceptLoss) {
    throw new ArchiveDamageError(
      `The ledger is without the runs, logic and approvals from entry ${last + 1} of the journal on. ` +
        `${listDamage(damage)}\nOr go on without what they held: annals restore --accept-loss`,
    );
  }
  for (const { message } of damage) warn(`${message} The runs, logic and approvals that it held are lost.`);
  await salvageJournal(
    restoration,
    readEntries(
      restoration,
      sound.filter((number) => number > last),
    ),
  );
}

/** Puts the records of these entries of the journal back. The ledger's own note of its head is the progress. */
async function restoreJournal(restoration: Restoration, numbers: readonly number[]): Promise<void> {
  const builder = new TurnBuilder();
  try {
    for await (const sealed of readEntries(restoration, numbers)) {
      const steps = [...recordSteps(sealed.entry.records), run(noteArchived(restoration.scopeId, JOURNAL, sealed))];
      for (const full of builder.add(steps)) await takeTurn(restoration, full);
    }
  } catch (error) {
    // The entries before a damaged seed still count.
    if (error instanceof ArchiveDamageError) await takeTurn(restoration, builder.take());
    throw error;
  }
  await takeTurn(restoration, builder.take());
}

/** Gives each entry once its seeds are back. */
async function* readEntries(
  restoration: Restoration,
  numbers: readonly number[],
): AsyncGenerator<Sealed<JournalEntry>> {
  const { shelf } = restoration;
  for (const number of numbers) {
    const sealed = await shelf.journalEntry(number);
    if (!sealed) throw new ArchiveDamageError(`${shelf.layout.entry(JOURNAL, number)} is missing.`);
    await restoreSeeds(restoration, sealed.entry);
    yield sealed;
  }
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
