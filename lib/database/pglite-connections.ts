import { existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import pg from 'pg';
import { AnnalsError, messageOf } from '../errors.js';
import { ConnectionError } from './database.js';
import { lockDirectory } from './directory-lock.js';
import { socketTo } from './pglite-socket.js';
import { CLEAR_SESSION, type Connections } from './wire-database.js';

const DATABASE = 'analytics';
/** No superuser, like Aurora's master user: what works on a laptop then works when deployed. */
const ROLE = 'annals';
const POSTGRES_VERSION = '18';

/** The embedded database's one connection, lent to one call at a time. */
export async function embeddedConnections(directory: string): Promise<Connections> {
  let unlock = (): void => {};
  try {
    unlock = lockDirectory(resolve(directory));
    return await connect(await start(resolve(directory, 'data')), unlock);
  } catch (error) {
    unlock();
    if (error instanceof AnnalsError) throw error;
    throw new ConnectionError(`Cannot open the embedded database in ${directory}: ${messageOf(error)}`, error);
  }
}

async function start(data: string): Promise<PGlite> {
  if (!existsSync(data)) await create(data);
  // Read first, because PGlite would take a folder without this file for a new one.
  const version = readFileSync(join(data, 'PG_VERSION'), 'utf8').trim();
  if (version !== POSTGRES_VERSION) {
    throw new ConnectionError(
      `The embedded database in ${data} is PostgreSQL ${version}, and this release of annals has ` +
        `${POSTGRES_VERSION}. Open it with the release that made it.`,
    );
  }
  // A runaway function must meet this limit before it overflows JavaScript's stack, whose use varies from run to run.
  const startParams = [...PGlite.defaultStartParams, '-c', 'max_stack_depth=250kB'];
  return PGlite.create(data, { database: DATABASE, startParams });
}

/** Builds it aside, so that `data` is whole or absent. */
async function create(data: string): Promise<void> {
  const draft = `${data}.new`;
  rmSync(draft, { recursive: true, force: true });
  const pglite = await PGlite.create(draft);
  try {
    await pglite.exec(`create role ${ROLE} createrole`);
    await pglite.exec(`create database ${DATABASE} owner ${ROLE} strategy file_copy`);
  } finally {
    await pglite.close();
  }
  renameSync(draft, data);
}

async function connect(pglite: PGlite, unlock: () => void): Promise<Connections> {
  const client = new pg.Client({ stream: () => socketTo(pglite), user: ROLE, ssl: false });
  let failure: string | undefined;
  const fail = (error: unknown): void => {
    failure ??= `The embedded database stopped: ${messageOf(error)}. Run the command again.`;
  };
  const clearSession = (): Promise<unknown> => client.query(`${CLEAR_SESSION}; set session authorization ${ROLE}`);
  await client.on('error', fail).connect();
  await clearSession();

  let queue = Promise.resolve();
  const takeTurn = (): Promise<() => void> =>
    new Promise((begin) => {
      queue = queue.then(() => new Promise((finish) => begin(finish)));
    });
  let closing: Promise<void> | undefined;

  return {
    async lease() {
      if (closing) throw new ConnectionError('The database is closed.');
      const finish = await takeTurn();
      if (failure === undefined)
        return {
          client,
          release: () =>
            clearSession()
              .catch(fail)
              .then(() => finish()),
        };
      finish();
      throw new ConnectionError(failure);
    },
    close() {
      closing ??= takeTurn()
        .then(() => client.end())
        // A crashed one must write no more. The next start recovers from its log.
        .then(() => (failure === undefined ? pglite.close() : undefined))
        .finally(unlock);
      return closing;
    },
  };
}
