import { AnnalsError } from '../errors.js';
import type { Stores } from '../history/session.js';
import { type Head, JOURNAL, journalState, wroteEntry } from '../ledger/archive-state.js';
import { findScope, type Scope, type ScopeName } from '../ledger/scopes.js';
import { archiveAhead, writtenByOtherDatabase } from './errors.js';
import { headOf, originOf, summaryOf } from './format/entries.js';
import { ScopeArchive } from './scope-archive.js';

type DatabaseAndArchive = Pick<Stores, 'database' | 'archive'>;

/** An archive that cannot be read does not stop a run. `updateArchive` reports it afterwards. */
const IGNORED_CODES = ['archive_unreachable', 'archive_damaged', 'archive_too_new'];

/** Stops the first run of a scope whose history is in the archive already. */
export async function refuseArchiveInUse({ database, archive }: DatabaseAndArchive, name: ScopeName): Promise<void> {
  const scopeArchive = new ScopeArchive(archive, name);
  const keys = [scopeArchive.layout.scope, scopeArchive.layout.entry(JOURNAL, 1)];
  const objects = await Promise.all(keys.map((key) => archive.get(key))).catch(ifUnreadable);
  // Another first run may have made both since the caller looked.
  if (objects?.some(Boolean) && !(await findScope(database, name))) throw archiveAhead(scopeArchive);
}

/**
 * Stops a command that would write on top of a ledger that lacks part of its archive. If another database wrote that
 * part, this one has lost nothing and may go on alone: the error is then returned. It writes nothing itself.
 */
export async function refuseArchiveAhead(stores: DatabaseAndArchive, scope: Scope): Promise<AnnalsError | undefined> {
  const { head, restoring } = await journalState(stores.database, scope.id);
  if (restoring) {
    throw new AnnalsError('restore_unfinished', 'A restore of this history is unfinished. Run: annals restore');
  }
  return checkEntriesAfter(stores, scope, head).catch(ifUnreadable);
}

async function checkEntriesAfter(
  { database, archive }: DatabaseAndArchive,
  scope: Scope,
  head: Head | null,
): Promise<AnnalsError | undefined> {
  if (archive.location !== scope.archive && !(await archive.succeeds(scope.archive))) return undefined;
  const scopeArchive = new ScopeArchive(archive, scope);
  for (let last = head ?? { number: 0, hash: originOf(scope) }; ; ) {
    const next = await scopeArchive.journalEntry(last.number + 1);
    // What does not go on from the ledger's head cannot be restored onto it. `checkArchive` reports that.
    if (next?.entry.previous !== last.hash) return undefined;
    if (!(await wroteEntry(database, scope.id, summaryOf(next)))) {
      const { writer } = next.entry;
      const isOwn = writer === scope.writer || writer === (await scopeArchive.journalEntry(last.number))?.entry.writer;
      if (isOwn) throw archiveAhead(scopeArchive);
      return writtenByOtherDatabase(scopeArchive);
    }
    last = headOf(next);
  }
}

function ifUnreadable(error: unknown): undefined {
  if (error instanceof AnnalsError && IGNORED_CODES.includes(error.code)) return undefined;
  throw error;
}
