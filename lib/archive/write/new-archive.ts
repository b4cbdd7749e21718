import { AnnalsError } from '../../errors.js';
import { describeReached, noteHome, suspectCopy } from '../../history/home.js';
import { resetArchiveState } from '../../ledger/archive-state.js';
import { Layout } from '../format/layout.js';
import { refuseArchiveAhead } from '../refuse-ahead.js';
import { refuseDefaultFolder } from '../refuse-default.js';
import type { ArchiveSession } from './context.js';
import { type Archived, updateArchive } from './write.js';

/** Writes the database's whole history to an archive that has none of it, and keeps to that one. */
export async function startNewArchive({ database, archive, scope }: ArchiveSession): Promise<Archived> {
  const reached = await describeReached(database);
  const suspected = suspectCopy(scope, reached);
  if (suspected) throw suspected;
  refuseDefaultFolder({ database, archive });
  const layout = new Layout(scope);
  if ((await archive.list(layout.root)).length > 0) {
    throw new AnnalsError(
      'restore_would_overwrite',
      `${archive.location} already has ${layout.root}, and restore never overwrites. Name an empty place with --archive.`,
    );
  }
  await refuseArchiveAhead({ database, archive }, scope);
  const bound = await noteHome(database, scope, reached);
  await resetArchiveState(database, scope.id, archive.location);
  return updateArchive({ database, archive, scope: { ...bound, archive: archive.location } });
}
