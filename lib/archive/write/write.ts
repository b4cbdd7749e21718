import { ConnectionError } from '../../database/database.js';
import { sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import type { Session } from '../../history/session.js';
import { ArchiveUnreachableError } from '../../stores/objects/archive.js';
import { Shelf } from '../format/entries.js';
import { archiveAhead, NO_ARCHIVE } from '../heads.js';
import { type Copy, type Debts, readDebts, writeJournal } from './journal.js';
import { writeTable } from './table.js';

export type ArchiveSession = Pick<Session, 'database' | 'archive' | 'scope'>;

export interface Archived {
  readonly warnings: string[];
  /** `stop` came first. Call again to go on. */
  readonly stopped: boolean;
  /** Batches that the archive still lacks. */
  readonly owed: number;
}

/**
 * Copies to the archive whatever the ledger has and it lacks. Runs go first, so that an archive that holds a batch
 * always holds its run; then the tables; then an entry that pins their new heads.
 */
export async function archiveOwed(
  { database, archive, scope }: ArchiveSession,
  { stop }: { readonly stop?: AbortSignal | undefined } = {},
): Promise<Archived> {
  const copy: Copy = { database, scope, stop, shelf: new Shelf(archive, scope) };
  const warnings: string[] = [];
  let debts = await readDebts(database, scope.id);
  if (debts.records.length + debts.pins.length + debts.tables.length === 0)
    return { warnings, stopped: false, owed: 0 };

  try {
    await claimShelf(copy, debts);
    debts = await writeJournal(copy, debts);
    if (debts.tables.length === 0) return { warnings, stopped: false, owed: 0 };
    for (const table of debts.tables) {
      await writeTable(copy, table, (message) => warnings.push(message)).catch((error: unknown) => {
        if (!delaysCopy(error) || error instanceof ArchiveUnreachableError) throw error;
        warnings.push(`${table.name} could not be archived, and stays owed. ${error.message}`);
      });
    }
    debts = await writeJournal(copy, await readDebts(database, scope.id));
    return { warnings, stopped: false, owed: batchesIn(debts) };
  } catch (error) {
    const stopped = stop?.aborted === true && error === stop.reason;
    if (!stopped && !delaysCopy(error)) throw error;
    const owed = batchesIn(await readDebts(database, scope.id));
    const debt = owed === 0 ? 'the record of this run' : owed === 1 ? '1 batch' : `${owed} batches`;
    if (!stopped && delaysCopy(error)) warnings.push(`The archive is still owed ${debt}. ${error.message}`);
    return { warnings, stopped, owed };
  }
}

/** Refuses any archive but the scope's own, starts a new one, and follows a folder that was moved. */
async function claimShelf({ database, shelf, scope }: Copy, { head }: Debts): Promise<void> {
  const { archive } = shelf;
  if (scope.archive === NO_ARCHIVE) {
    throw new AnnalsError(
      'archive_lost',
      'This history was restored from a damaged archive, and needs a new one: annals restore --new-archive --archive PLACE',
    );
  }
  const isRecorded = archive.location === scope.archive;
  const mayBeOwn = isRecorded || (await archive.succeeds(scope.archive));
  let stored = mayBeOwn ? await shelf.scopeFile() : undefined;

  if (!isRecorded) {
    if (stored?.id !== scope.id) {
      throw new AnnalsError(
        'other_archive',
        `This history is archived at ${scope.archive}, and nothing is written to ${archive.location}. ` +
          'The next run that is given its own archive catches up. To change the archive, run: annals restore --new-archive',
      );
    }
    await database.query(sql`
      update annals.scopes set archive = ${archive.location} where id = ${scope.id}::uuid and archive = ${scope.archive}`);
  }
  if (!stored && head) {
    throw new AnnalsError(
      'archive_lost',
      `${archive.location} no longer has ${shelf.layout.scope}. Put the archive back, or if it is lost for good, ` +
        'write it anew from the database: annals restore --new-archive',
    );
  }
  if (!stored) {
    await shelf.putScopeFile(scope);
    stored = await shelf.scopeFile();
  }
  if (stored?.id !== scope.id) throw archiveAhead(shelf);
}

/** Without its database the caller cannot even end the run, so that is no mere delay. */
function delaysCopy(error: unknown): error is AnnalsError {
  return error instanceof AnnalsError && !(error instanceof ConnectionError);
}

function batchesIn({ tables }: Debts): number {
  return tables.reduce((sum, { head, last }) => sum + last - (head?.number ?? 0), 0);
}
