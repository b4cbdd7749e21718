import { TableEntries } from '../archive/replace/table-entries.js';
import { ScopeArchive } from '../archive/scope-archive.js';
import { findArchiveFailure } from '../archive/write/check-archive.js';
import { updateArchive } from '../archive/write/write.js';
import { AnnalsError } from '../errors.js';
import type { Session } from '../history/session.js';
import { archiveHeads } from '../ledger/archive-state.js';
import { NO_ARCHIVE } from '../stores/objects/no-archive.js';

/** Has the archive take a table's batches up to `batch`, or says why it cannot. */
export async function catchUpTo(session: Session, table: string, batch: number, consequence: string): Promise<void> {
  const { archive, scope } = session;
  if (scope.archive === NO_ARCHIVE) return;
  // Erasing from a copy would leave the person in the real one.
  if (archive.location !== scope.archive && !(await archive.succeeds(scope.archive))) {
    throw new AnnalsError(
      'other_archive',
      `This history is archived at ${scope.archive}, not at ${archive.location}. ${consequence}`,
    );
  }
  const failure = await findArchiveFailure(session);
  if (failure) throw new AnnalsError(failure.code, `${failure.message}\n${consequence}`);
  const { warnings } = await updateArchive(session);
  if ((await lengthOf(session, table)) < batch)
    throw new AnnalsError('archive_behind', [...warnings, consequence].join(' '));
}

/** A table's chain, as far as the ledger has seen it in the archive. */
export async function archivedEntries(session: Session, table: string): Promise<TableEntries> {
  return TableEntries.read(new ScopeArchive(session.archive, session.scope), table, await lengthOf(session, table));
}

async function lengthOf({ database, scope }: Session, table: string): Promise<number> {
  if (scope.archive === NO_ARCHIVE) return 0;
  return (await archiveHeads(database, scope.id)).find((head) => head.table === table)?.number ?? 0;
}
