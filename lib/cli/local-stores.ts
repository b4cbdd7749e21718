import { join } from 'node:path';
import type { Database } from '../database/database.js';
import { lockPolicy } from '../database/lock-policy.js';
import { UsageError } from '../errors.js';
import type { Stores } from '../history/session.js';
import type { Project } from '../project/manifest.js';
import type { Profile } from '../project/profiles.js';
import { openArchive } from '../stores/objects/open-archive.js';
import type { CommonOptions } from './flags.js';
import type { StatusLine } from './status-line.js';
import type { Terminal } from './terminal.js';

/** In the project's folder. */
export const ANNALS_FOLDER = '.annals';
export const EMBEDDED_FOLDER = join(ANNALS_FOLDER, 'database');

interface CommandLine {
  readonly options: CommonOptions;
  readonly terminal: Terminal;
  /** The project folder. */
  readonly root: string;
  readonly status: StatusLine;
}

/** `--db`, else `ANNALS_DB`, else the project's profile, else the embedded database. */
export async function openLocalDatabase(
  { options, terminal, root, status }: CommandLine,
  readProfile: () => Promise<Profile | undefined>,
): Promise<Database> {
  const url = options.db ?? (terminal.env.ANNALS_DB || undefined);
  if (url !== undefined && !/^postgres(ql)?:\/\//.test(url)) {
    throw new UsageError(
      'bad_usage',
      '--db and ANNALS_DB take a URL, such as postgres://user@localhost:5432/analytics.',
    );
  }
  const connection = url === undefined ? await (await readProfile())?.connection() : { url };
  if (connection) {
    const { database, abandon } = (await import('../database/pg/abandon.js')).openAbandonablePg(
      connection,
      lockPolicy({}, terminal.env),
    );
    terminal.beforeExit?.(abandon);
    return database;
  }
  const { openEmbedded } = await import('../database/pglite/database.js');
  status.show(() => 'Starting the embedded database…');
  return openEmbedded(join(root, EMBEDDED_FOLDER)).finally(status.clear);
}

/** `--archive`, else the one that annals.yml names, else a folder in the project. */
export function openLocalArchive(
  { options, terminal }: CommandLine,
  { root, manifest }: Project,
): Promise<Stores['archive']> {
  if (options.archive !== undefined) return openArchive(options.archive, terminal.cwd);
  return openArchive(manifest.archive ?? join(ANNALS_FOLDER, 'archive'), root);
}
