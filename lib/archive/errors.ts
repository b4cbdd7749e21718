import { AnnalsError } from '../errors.js';
import type { Archive } from '../stores/objects/archive.js';
import type { Layout } from './format/layout.js';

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

export function archiveAhead({ store, layout }: { readonly store: Archive; readonly layout: Layout }): AnnalsError {
  return new AnnalsError(
    'archive_ahead',
    `The archive at ${store.location} holds history of ${layout.root.slice(0, -1)} that this database lacks, and ` +
      'writing now would split that history in two. If the database was lost or set back, run: annals restore. ' +
      'If you only switched to another database, give it an archive of its own with --archive.',
  );
}
