import { AnnalsError, UsageError } from '../../errors.js';
import { awayFromHome, describeReached, newHome } from '../../history/home.js';
import type { Stores } from '../../history/session.js';
import { LEDGER_LOCATION } from '../../ledger/approvals.js';
import { migrate } from '../../ledger/migrate.js';
import { findScope, type Scope, type ScopeName } from '../../ledger/scopes.js';
import { NO_ARCHIVE } from '../../stores/objects/no-archive.js';
import { ArchiveDamageError, asDamage, NEW_ARCHIVE_COMMAND } from '../errors.js';
import type { ScopeArchive } from '../scope-archive.js';
import { scopeFileLost } from './scope-file.js';

/**
 * The scope as the database has it, and as it is with the stores that were given. The archive and the database must be
 * of one history, and a copy does not get the original's stores.
 */
export async function openScope(
  stores: Stores,
  scopeArchive: ScopeArchive,
  name: ScopeName,
  asCopy: boolean,
): Promise<{ known: Scope | undefined; restored: Scope }> {
  const { database, archive, approvals } = stores;
  if (archive.location === NO_ARCHIVE) {
    throw new UsageError('nothing_archived', 'There is no archive to restore from. Name one with --archive.');
  }
  const archived = await scopeArchive.scopeFile().catch(asDamage);
  if (!archived || archived instanceof ArchiveDamageError) throw await scopeFileLost(scopeArchive, name, archived);
  await migrate(database);
  const known = await findScope(database, name);
  const reached = await describeReached(database);
  const given = { archive: archive.location, approvals: approvals.location };
  if (!known) {
    const ownStores = asCopy
      ? { archive: NO_ARCHIVE, approvals: LEDGER_LOCATION, originalStores: given }
      : { ...given, originalStores: null };
    return { known, restored: { ...archived, ...newHome(reached), ...ownStores } };
  }

  if (known.id !== archived.id) {
    throw new AnnalsError(
      'restore_would_overwrite',
      `This database has another history of ${name.project} than the archive, and restore never overwrites. Restore ` +
        `into an empty database, or keep this history and give it an archive of its own: ${NEW_ARCHIVE_COMMAND}`,
    );
  }
  const suspected = awayFromHome(known, reached);
  if (suspected) throw suspected;
  const { originalStores } = known;
  if (!originalStores) {
    if (!asCopy) return { known, restored: { ...known, ...given } };
    throw new UsageError(
      'bad_usage',
      '--as-copy is for an empty database, and this one has the history. If it is a copy, run: annals declare copy',
    );
  }
  if (asCopy && known.archive === NO_ARCHIVE) return { known, restored: known };
  if (known.archive === NO_ARCHIVE || (given.archive === originalStores.archive && given.archive !== known.archive)) {
    throw new AnnalsError(
      'other_archive',
      `This database is a copy, and ${given.archive} is not its archive. To finish an annals restore --as-copy, run ` +
        'that again. To refresh the copy, make it anew.',
    );
  }
  const isOriginals = given.approvals === originalStores.approvals;
  return { known, restored: { ...known, ...given, ...(isOriginals ? { approvals: known.approvals } : {}) } };
}
