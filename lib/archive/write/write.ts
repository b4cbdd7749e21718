import { ConnectionError } from '../../database/database.js';
import { AnnalsError } from '../../errors.js';
import { type Backlog, discardQueue, readBacklog, recordArchiveMove } from '../../ledger/archive-state.js';
import { ArchiveUnreachableError } from '../../stores/objects/archive.js';
import { NO_ARCHIVE } from '../../stores/objects/no-archive.js';
import { archiveAhead } from '../errors.js';
import { ScopeArchive } from '../scope-archive.js';
import { checkArchive } from './check-archive.js';
import type { ArchiveSession, WriteContext } from './context.js';
import { writeJournal } from './journal.js';
import { type OlderCopy, repeatErasures, rewindTo } from './older-copy.js';
import { writeTable } from './table.js';

export interface Archived {
  readonly warnings: string[];
  /** `stop` came first. Call again to go on. */
  readonly stopped: boolean;
  /** Batches that the archive still lacks. */
  readonly pending: number;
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
    return { warnings: [], stopped: false, pending: 0 };
  }
  if (archive.location === NO_ARCHIVE) {
    const warning =
      `This command has no archive, so its history waits for the next run that is given ${scope.archive}. ` +
      'To stop archiving for good: annals restore --new-archive --archive none';
    return { warnings: [warning], stopped: false, pending: batchesIn(await readBacklog(database, scope.id)) };
  }
  const context: WriteContext = { database, scope, stop, scopeArchive: new ScopeArchive(archive, scope) };
  const warnings: string[] = [];
  let backlog = await readBacklog(database, scope.id);

  try {
    const olderCopy = await prepareArchive(context, backlog);
    if (olderCopy) {
      warnings.push(
        `${archive.location} was an older copy of the archive, and is filled up from the database. ` +
          `Head hashes after ${olderCopy.head.hash} no longer hold.`,
      );
      backlog = await readBacklog(database, scope.id);
    }
    backlog = await writeJournal(context, backlog);
    if (backlog.tables.length === 0) return { warnings, stopped: false, pending: 0 };
    for (const table of backlog.tables) {
      await writeTable(context, table, (message) => warnings.push(message)).catch((error: unknown) => {
        if (!canRetryLater(error) || error instanceof ArchiveUnreachableError) throw error;
        warnings.push(`${table.name} could not be archived, and the next run tries again. ${error.message}`);
      });
    }
    backlog = await writeJournal(context, await readBacklog(database, scope.id));
    if (olderCopy) await repeatErasures(context, olderCopy);
    return { warnings, stopped: false, pending: batchesIn(backlog) };
  } catch (error) {
    const stopped = stop?.aborted === true && error === stop.reason;
    if (!stopped && !canRetryLater(error)) throw error;
    const pending = batchesIn(await readBacklog(database, scope.id));
    const missing = pending === 0 ? 'the record of this run' : pending === 1 ? '1 batch' : `${pending} batches`;
    if (!stopped && canRetryLater(error)) warnings.push(`The archive still lacks ${missing}. ${error.message}`);
    return { warnings, stopped, pending };
  }
}

/** Starts a new archive, follows a folder that was moved, and queues again what an older copy lacks. */
async function prepareArchive(context: WriteContext, backlog: Backlog): Promise<OlderCopy | undefined> {
  const { database, scopeArchive, scope } = context;
  const { location } = scopeArchive.store;
  const state = await checkArchive(context, backlog);
  if (location !== scope.archive) await recordArchiveMove(database, scope.id, scope.archive, location);
  if (state === 'whole') return undefined;
  if (state === 'new') {
    await scopeArchive.putScopeFile(scope);
    if ((await scopeArchive.scopeFile())?.id !== scope.id) throw archiveAhead(scopeArchive);
    return undefined;
  }
  await rewindTo(context, state);
  return state;
}

/** Without its database the caller cannot even end the run, so that error is thrown. */
function canRetryLater(error: unknown): error is AnnalsError {
  return error instanceof AnnalsError && !(error instanceof ConnectionError);
}

function batchesIn({ tables }: Backlog): number {
  return tables.reduce((sum, { head, last }) => sum + last - (head?.number ?? 0), 0);
}
