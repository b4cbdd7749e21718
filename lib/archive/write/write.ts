import { ConnectionError } from '../../database/database.js';
import { AnnalsError } from '../../errors.js';
import type { Session } from '../../history/session.js';
import { type Backlog, discardQueue, readBacklog, recordArchiveMove } from '../../ledger/archive-state.js';
import { ABANDONED_ARCHIVE } from '../../ledger/scopes.js';
import { ArchiveUnreachableError } from '../../stores/objects/archive.js';
import { NO_ARCHIVE } from '../../stores/objects/no-archive.js';
import { archiveAhead } from '../errors.js';
import { ScopeArchive } from '../scope-archive.js';
import type { WriteContext } from './context.js';
import { writeJournal } from './journal.js';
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
export async function updateArchive(
  { database, archive, scope }: ArchiveSession,
  { stop }: { readonly stop?: AbortSignal | undefined } = {},
): Promise<Archived> {
  if (scope.archive === NO_ARCHIVE) {
    await discardQueue(database, scope.id);
    return { warnings: [], stopped: false, owed: 0 };
  }
  const context: WriteContext = { database, scope, stop, scopeArchive: new ScopeArchive(archive, scope) };
  const warnings: string[] = [];
  let backlog = await readBacklog(database, scope.id);
  if (backlog.records.length + backlog.pins.length + backlog.tables.length === 0)
    return { warnings, stopped: false, owed: 0 };

  try {
    await ensureOwnArchive(context, backlog);
    backlog = await writeJournal(context, backlog);
    if (backlog.tables.length === 0) return { warnings, stopped: false, owed: 0 };
    for (const table of backlog.tables) {
      await writeTable(context, table, (message) => warnings.push(message)).catch((error: unknown) => {
        if (!canRetryLater(error) || error instanceof ArchiveUnreachableError) throw error;
        warnings.push(`${table.name} could not be archived, and stays owed. ${error.message}`);
      });
    }
    backlog = await writeJournal(context, await readBacklog(database, scope.id));
    return { warnings, stopped: false, owed: batchesIn(backlog) };
  } catch (error) {
    const stopped = stop?.aborted === true && error === stop.reason;
    if (!stopped && !canRetryLater(error)) throw error;
    const owed = batchesIn(await readBacklog(database, scope.id));
    const missing = owed === 0 ? 'the record of this run' : owed === 1 ? '1 batch' : `${owed} batches`;
    if (!stopped && canRetryLater(error)) warnings.push(`The archive is still owed ${missing}. ${error.message}`);
    return { warnings, stopped, owed };
  }
}

/** Refuses any archive but the scope's own, starts a new one, and follows a folder that was moved. */
async function ensureOwnArchive({ database, scopeArchive, scope }: WriteContext, { head }: Backlog): Promise<void> {
  const archive = scopeArchive.store;
  if (scope.archive === ABANDONED_ARCHIVE) {
    throw new AnnalsError(
      'archive_lost',
      'This history was restored from a damaged archive, and needs a new one: annals restore --new-archive --archive PLACE',
    );
  }
  const isRecorded = archive.location === scope.archive;
  const mayBeOwn = isRecorded || (await archive.succeeds(scope.archive));
  let stored = mayBeOwn ? await scopeArchive.scopeFile() : undefined;

  if (!isRecorded) {
    if (stored?.id !== scope.id) {
      throw new AnnalsError(
        'other_archive',
        `This history is archived at ${scope.archive}, and nothing is written to ${archive.location}. ` +
          'The next run that is given its own archive catches up. To change the archive, run: annals restore --new-archive',
      );
    }
    await recordArchiveMove(database, scope.id, scope.archive, archive.location);
  }
  if (!stored && head) {
    throw new AnnalsError(
      'archive_lost',
      `${archive.location} no longer has ${scopeArchive.layout.scope}. Put the archive back, or if it is lost for good, ` +
        'write it anew from the database: annals restore --new-archive',
    );
  }
  if (!stored) {
    await scopeArchive.putScopeFile(scope);
    stored = await scopeArchive.scopeFile();
  }
  if (stored?.id !== scope.id) throw archiveAhead(scopeArchive);
}

/** Without its database the caller cannot even end the run, so that error is thrown. */
function canRetryLater(error: unknown): error is AnnalsError {
  return error instanceof AnnalsError && !(error instanceof ConnectionError);
}

function batchesIn({ tables }: Backlog): number {
  return tables.reduce((sum, { head, last }) => sum + last - (head?.number ?? 0), 0);
}
