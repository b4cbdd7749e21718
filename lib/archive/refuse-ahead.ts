import { AnnalsError } from '../errors.js';
import type { Stores } from '../history/session.js';
import { JOURNAL, journalState, wroteEntry } from '../ledger/archive-state.js';
import { findScope, type Scope, type ScopeName } from '../ledger/scopes.js';
import { archiveAhead } from './errors.js';
import { summaryOf } from './format/entries.js';
import { ScopeArchive } from './scope-archive.js';

/** An archive that cannot be read does not stop a run. `updateArchive` warns of it afterwards. */
const IGNORED_CODES = ['archive_unreachable', 'archive_damaged', 'archive_too_new'];

/** Stops a command that would write on top of a ledger that lacks part of its archive. It writes nothing itself. */
export async function refuseArchiveAhead(
  { database, archive }: Pick<Stores, 'database' | 'archive'>,
  name: ScopeName,
  scope: Scope | undefined,
): Promise<void> {
  const scopeArchive = new ScopeArchive(archive, name);
  try {
    if (!scope) {
      const objects = await Promise.all(
        [scopeArchive.layout.scope, scopeArchive.layout.entry(JOURNAL, 1)].map((key) => archive.get(key)),
      );
      if (!objects.some(Boolean)) return;
      // Another first run may have made both since the caller looked.
      const made = await findScope(database, name);
      if (!made) throw archiveAhead(scopeArchive);
      return await refuseArchiveAhead({ database, archive }, name, made);
    }

    const { head, restoring } = await journalState(database, scope.id);
    if (restoring) {
      throw new AnnalsError('restore_unfinished', 'A restore of this history is unfinished. Run: annals restore');
    }
    const isRecorded = archive.location === scope.archive;
    if (!isRecorded && !(await archive.succeeds(scope.archive))) return;
    const stored = await scopeArchive.scopeFile();
    if (stored?.id !== scope.id) {
      if (stored && isRecorded) throw archiveAhead(scopeArchive);
      return;
    }
    for (let number = (head?.number ?? 0) + 1; ; number++) {
      const entry = await scopeArchive.journalEntry(number);
      if (!entry) return;
      if (!(await wroteEntry(database, scope.id, summaryOf(entry)))) throw archiveAhead(scopeArchive);
    }
  } catch (error) {
    if (!(error instanceof AnnalsError && IGNORED_CODES.includes(error.code))) throw error;
  }
}
