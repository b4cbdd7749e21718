import { AnnalsError } from '../errors.js';
import type { Archive } from '../stores/objects/archive.js';
import type { Layout } from './format/layout.js';

export const NEW_ARCHIVE_COMMAND = 'annals restore --new-archive --archive PLACE';

interface ArchivePart {
  readonly store: Archive;
  readonly layout: Layout;
}

/** An object of the archive is missing, or is not what was written. */
export class ArchiveDamageError extends AnnalsError {
  constructor(message: string) {
    super('archive_damaged', message);
  }
}

/** For a `catch` that takes damage as a value, and nothing else. */
export function asDamage(error: unknown): ArchiveDamageError {
  if (error instanceof ArchiveDamageError) return error;
  throw error;
}

export function archiveAhead({ store, layout }: ArchivePart): AnnalsError {
  return new AnnalsError(
    'archive_ahead',
    `The archive at ${store.location} holds history of ${layout.root.slice(0, -1)} that this database lacks, and ` +
      'writing now would split that history in two. If the database was lost or set back, run: annals restore. ' +
      'If the original is still in use, give this database an archive of its own with --archive.',
  );
}

export function writtenByOtherDatabase({ store }: ArchivePart): AnnalsError {
  return new AnnalsError(
    'other_database_wrote',
    `Another database has written to the archive at ${store.location}, so one of the two is a copy. Runs are recorded ` +
      'here, but leave the archive, the approvals and outward transfers alone. Say which is true, with the same --db or --stack:\n' +
      '  annals declare copy                            this is the copy\n' +
      `  ${NEW_ARCHIVE_COMMAND}   the other is, and this history starts a new archive\n` +
      '  annals restore --accept-other-database         the other had the true history, and this one is its backup',
  );
}
