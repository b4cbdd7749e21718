import { resolve } from 'node:path';
import type { PGlite } from '@electric-sql/pglite';
import pg from 'pg';
import { AnnalsError, messageOf } from '../../errors.js';
import { ConnectionError } from '../database.js';
import { CLEAR_SESSION, type Connections } from '../wire-database.js';
import { acquireDirectory, type DirectoryLockOptions } from './directory-lock.js';
import { ROLE, startEngine } from './engine.js';
import { socketTo } from './socket.js';

/**
 * PGlite has no autovacuum and forgets its counts of dead rows when it stops, while every run leaves some in the
 * catalogue. So a vacuum is due by the age of one table, which is counted in transactions.
 */
const VACUUM_IS_DUE = `select from pg_class where oid = 'pg_class'::regclass and age(relfrozenxid) > 1000`;
const CALLS_BETWEEN_CHECKS = 100;

/** `annals.empty_table` reads the second. */
const SESSION_SETTINGS = "set default_transaction_isolation = 'read committed'; set annals.only_session = on";

/** The embedded database's one connection, lent to one call at a time. */
export async function embeddedConnections(directory: string, options: DirectoryLockOptions = {}): Promise<Connections> {
  let unlock = (): void => {};
  try {
    unlock = await acquireDirectory(resolve(directory), options);
    const connections = await connect(await startEngine(resolve(directory, 'data')), unlock);
    return { ...connections, address: { kind: 'folder', path: resolve(directory) } };
  } catch (error) {
    unlock();
    if (error instanceof AnnalsError) throw error;
    throw new ConnectionError(`Cannot open the embedded database in ${directory}: ${messageOf(error)}`, error);
  }
}

async function connect(pglite: PGlite, unlock: () => void): Promise<Connections> {
  const client = new pg.Client({ stream: () => socketTo(pglite), user: ROLE, ssl: false });
  let failure: string | undefined;
  const fail = (error: unknown): void => {
    failure ??= `The embedded database stopped: ${messageOf(error)}. Run the command again.`;
  };
  let calls = 0;
  const clearSession = async (): Promise<void> => {
    if (calls++ % CALLS_BETWEEN_CHECKS === 0) await vacuumIfDue(client);
    await client.query(`${CLEAR_SESSION}; set session authorization ${ROLE}; ${SESSION_SETTINGS}`);
  };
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
        // After a crash, closing could write damaged pages. The next start recovers from its log.
        .then(() => (failure === undefined ? pglite.close() : undefined))
        .finally(unlock);
      return closing;
    },
  };
}

/** Runs as the superuser, who alone may vacuum the shared catalogues. */
async function vacuumIfDue(client: pg.Client): Promise<void> {
  await client.query(`${CLEAR_SESSION}; set session authorization postgres`);
  if (!(await client.query(VACUUM_IS_DUE)).rowCount) return;
  await client.query('vacuum (freeze) pg_class');
  // A failure here must not make the database unusable: analyzing evaluates the expressions of users' indexes, which may fail.
  await client.query('vacuum (analyze)').catch((error: unknown) => {
    if (!(error instanceof pg.DatabaseError)) throw error;
  });
}
