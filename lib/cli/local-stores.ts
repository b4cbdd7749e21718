import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Database } from '../database/database.js';
import { lockPolicy } from '../database/lock-policy.js';
import { AnnalsError, UsageError } from '../errors.js';
import type { Stores } from '../history/session.js';
import type { Project } from '../project/manifest.js';
import type { Profile } from '../project/profiles.js';
import { openArchive } from '../stores/objects/open-archive.js';
import type { CommonOptions } from './flags.js';
import { markServerUsed, refuseIfServerUsed } from './server-marker.js';
import type { StatusLine } from './status-line.js';
import type { Terminal } from './terminal.js';

/** In the project's folder. */
export const ANNALS_FOLDER = '.annals';
export const EMBEDDED_FOLDER = join(ANNALS_FOLDER, 'database');
const ARCHIVE_FOLDER = join(ANNALS_FOLDER, 'archive');
/** As the value of `--db`. */
export const EMBEDDED = 'embedded';

interface CommandLine {
  readonly options: CommonOptions;
  readonly terminal: Terminal;
  /** The project folder. */
  readonly root: string;
  readonly status: StatusLine;
}

export interface DatabaseUse {
  /** For the commands that deal with a lost database. */
  readonly mayBeLost?: boolean;
  /** For the console, which lets other commands have the embedded database, and does not wait for a paused cluster. */
  readonly isForPages?: boolean;
}

/** `--db`, else `ANNALS_DB`, else the project's profile, else the embedded database if the project has used no server. */
export async function openLocalDatabase(
  { options, terminal, root, status }: CommandLine,
  readProfile: () => Promise<Profile | undefined>,
  { mayBeLost, isForPages }: DatabaseUse,
): Promise<Database> {
  const url = options.db ?? (terminal.env.ANNALS_DB || undefined);
  if (url === EMBEDDED) return openEmbeddedIn(root, status, isForPages);
  if (url !== undefined && !/^postgres(ql)?:\/\//.test(url)) {
    throw new UsageError(
      'bad_usage',
      '--db and ANNALS_DB take a URL, such as postgres://user@localhost:5432/analytics, or the word embedded.',
    );
  }
  const connection = url === undefined ? await (await readProfile())?.connection() : { url };
  if (connection) {
    const { database, abandon } = (await import('../database/pg/abandon.js')).openAbandonablePg(
      connection,
      lockPolicy({}, terminal.env),
      () => markServerUsed(root),
    );
    terminal.beforeExit?.(abandon);
    return database;
  }
  refuseIfServerUsed(root);
  if (!mayBeLost) refuseArchiveWithoutDatabase(root);
  return openEmbeddedIn(root, status, isForPages);
}

/** Release 0.1.0 and the library leave no other sign of having used a server. */
function refuseArchiveWithoutDatabase(root: string): void {
  if (existsSync(join(root, EMBEDDED_FOLDER)) || !existsSync(join(root, ARCHIVE_FOLDER))) return;
  throw new AnnalsError(
    'archive_ahead',
    `${ARCHIVE_FOLDER} holds the history of a database, and this command names none. If that is a server, pass --db, ` +
      'set ANNALS_DB, or add a profile. If it was the embedded database, which is gone, run: annals restore',
  );
}

async function openEmbeddedIn(root: string, status: StatusLine, isShared = false): Promise<Database> {
  const { openEmbedded, openSharedEmbedded } = await import('../database/pglite/database.js');
  if (isShared) return openSharedEmbedded(join(root, EMBEDDED_FOLDER));
  status.show(() => 'Starting the embedded database…');
  return openEmbedded(join(root, EMBEDDED_FOLDER)).finally(status.clear);
}

/** `--archive`, else the one that annals.yml names, else a folder in the project. */
export async function openLocalArchive(
  { options, terminal }: CommandLine,
  { root, manifest }: Project,
): Promise<Stores['archive']> {
  if (options.archive !== undefined) return openArchive(options.archive, terminal.cwd);
  return { ...(await openArchive(manifest.archive ?? ARCHIVE_FOLDER, root)), isDefault: !manifest.archive };
}
