import { join } from 'node:path';
import { ledgerApprovals } from '../approvals/ledger-approvals.js';
import { openArchive } from '../archive/open-archive.js';
import type { Database } from '../database/database.js';
import { UsageError } from '../errors.js';
import type { Stores } from '../history/session.js';
import type { Profile } from '../project/profiles.js';
import type { Invocation } from './invocation.js';

const OWN_FOLDER = '.annals';

/** `--db`, else `ANNALS_DB`, else the project's profile, else the embedded database. */
export async function openLocalDatabase(
  { options, terminal, root }: Invocation,
  readProfile: () => Promise<Profile | undefined>,
): Promise<Database> {
  const url = options.db ?? (terminal.env.ANNALS_DB || undefined);
  if (url !== undefined && !/^postgres(ql)?:\/\//.test(url)) {
    throw new UsageError(
      'bad_usage',
      '--db and ANNALS_DB take a URL, such as postgres://user@localhost:5432/analytics.',
    );
  }
  const connection = url === undefined ? (await readProfile())?.connection() : { url };
  if (connection) return (await import('../database/pg-database.js')).openPg(await connection);
  return (await import('../database/pglite-database.js')).openEmbedded(join(root, OWN_FOLDER, 'database'));
}

export function openLocalArchive({ options, terminal, root }: Invocation): Promise<Stores['archive']> {
  return openArchive(options.archive ?? join(root, OWN_FOLDER, 'archive'), terminal.cwd);
}

export async function openLocalStores(invocation: Invocation, database: Database): Promise<Stores> {
  return { database, archive: await invocation.archive(), approvals: ledgerApprovals(database) };
}
