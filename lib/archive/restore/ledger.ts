import { JOURNAL, recordArchived } from '../../ledger/archive-state.js';
import { beginJournalRestore, restoreUploadChunk } from '../../ledger/restores.js';
import { createScope, type Scope } from '../../ledger/scopes.js';
import { run } from '../../ledger/steps.js';
import { ArchiveDamageError } from '../errors.js';
import type { Hashed } from '../format/encoding.js';
import { type JournalEntry, summaryOf } from '../format/entries.js';
import { type Chains, intactUpTo } from '../verify/chains.js';
import { listDamage } from '../verify/findings.js';
import type { RestoreContext } from './context.js';
import { salvageJournal } from './salvage.js';
import { commitSteps, recordSteps, TransactionBuilder } from './transactions.js';

/** Runs are refused from here to the end of the restore. `inLedger` entries of the journal are there already. */
export async function restoreLedger(
  context: RestoreContext,
  scope: Scope,
  { journal, problems }: Chains,
  inLedger: number,
): Promise<undefined> {
  const { database, acceptLoss, warn } = context;
  await beginJournalRestore(database, scope.id);
  await createScope(database, scope);
  const last = intactUpTo(journal, inLedger);
  await restoreJournal(context, journal.intact.between(inLedger + 1, last));
  if (last >= journal.length) return;

  const damage = problems.filter(({ table }) => table === null);
  if (!acceptLoss) {
    throw new ArchiveDamageError(
      `The ledger is without the runs, logic and approvals from entry ${last + 1} of the journal on. ` +
        `${listDamage(damage)}\nOr go on without what they held: annals restore --accept-loss`,
    );
  }
  for (const { message } of damage) warn(`${message} The runs, logic and approvals that it held are lost.`);
  await salvageJournal(context, readEntries(context, journal.intact.between(last + 1)));
}

/** Puts the records of these entries of the journal back. The journal's head in the ledger records how far it has come. */
async function restoreJournal(context: RestoreContext, numbers: Iterable<number>): Promise<void> {
  const builder = new TransactionBuilder();
  try {
    for await (const hashed of readEntries(context, numbers)) {
      const steps = [
        ...recordSteps(hashed.entry.records),
        run(recordArchived(context.scopeId, JOURNAL, summaryOf(hashed))),
      ];
      for (const full of builder.add(steps)) await commitSteps(context, full);
    }
  } catch (error) {
    // The entries before a damaged seed still count.
    if (error instanceof ArchiveDamageError) await commitSteps(context, builder.take());
    throw error;
  }
  await commitSteps(context, builder.take());
}

/** Gives each entry once its seeds are back. */
async function* readEntries(context: RestoreContext, numbers: Iterable<number>): AsyncGenerator<Hashed<JournalEntry>> {
  const { scopeArchive } = context;
  for (const number of numbers) {
    const hashed = await scopeArchive.journalEntry(number);
    if (!hashed) throw new ArchiveDamageError(`${scopeArchive.layout.entry(JOURNAL, number)} is missing.`);
    await restoreSeeds(context, hashed.entry);
    yield hashed;
  }
}

async function restoreSeeds(
  { database, scopeArchive, acceptLoss, warn }: RestoreContext,
  { seeds }: JournalEntry,
): Promise<void> {
  for (const { upload, chunks } of seeds) {
    for (const [chunk, hash] of chunks.entries()) {
      try {
        const rows = Buffer.from(await scopeArchive.file(scopeArchive.layout.seedChunk(hash), hash)).toString();
        await restoreUploadChunk(database, upload, chunk, rows);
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
