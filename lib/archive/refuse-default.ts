import { UsageError } from '../errors.js';
import { isOnAnotherMachine } from '../history/home.js';
import type { Stores } from '../history/session.js';

/**
 * Stops a history on a server from being tied to a folder that nobody chose. Its other users could not reach that folder,
 * and a CI job's is gone when the job ends.
 */
export function refuseDefaultFolder({ database: { address }, archive }: Pick<Stores, 'database' | 'archive'>): void {
  if (!archive.isDefault || !isOnAnotherMachine(address)) return;
  throw new UsageError(
    'no_archive',
    'The database is on another machine, and no place is named for the archive of its history. The default is a folder ' +
      'of this checkout, which colleagues and CI cannot reach. Add one of these lines to annals.yml:\n' +
      '  archive: s3://BUCKET/PREFIX   or a folder that everyone who runs annals can reach\n' +
      '  archive: .annals/archive      if it is only ever run from this checkout\n' +
      '  archive: none                 if the database and its backups are enough',
  );
}
