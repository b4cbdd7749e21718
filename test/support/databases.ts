import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import type { Database } from '../../lib/database/database.js';
import { openPg } from '../../lib/database/pg/database.js';
import { wireDatabase } from '../../lib/database/wire-database.js';
import type { Backend, DataApiStandIn } from './data-api-stand-in.js';
import { borrowEmbedded } from './embedded-pool.js';
import { suiteNeeding } from './needs.js';

export type Driver = Database['driver'];

/** A superuser, on a server that tests may fill. */
export const SERVER_URL = process.env.ANNALS_TEST_PG || undefined;

/** The drivers that can run on this machine. */
export const DRIVERS: readonly Driver[] = SERVER_URL ? ['pg', 'pglite', 'data-api'] : ['pglite', 'data-api'];

export const describeWithServer = suiteNeeding(SERVER_URL, 'a PostgreSQL server: install one or set ANNALS_TEST_PG');

export interface TestDatabase {
  readonly database: Database;
  /** What `current_database()` gives. */
  readonly name: string;
  /** When it is on a server. */
  readonly url?: string;
  /** When the driver is the Data API. */
  readonly standIn?: DataApiStandIn;
  /** Runs SQL with a superuser's rights, in one transaction. */
  asSuperuser(script: string): Promise<void>;
  close(): Promise<void>;
}

/**
 * A new, empty database whose owner is no superuser. Opened in a test or `beforeEach`, it is removed when the test
 * ends. Opened in `beforeAll`, it is the suite's to close. `reuseLedger` lets an embedded one skip the migrations:
 * see kept-ledger.ts.
 */
export async function openTestDatabase(
  driver: Driver = SERVER_URL ? 'pg' : 'pglite',
  { reuseLedger = false } = {},
): Promise<TestDatabase> {
  const opened = await (SERVER_URL && driver !== 'pglite' ? openOnServer(driver) : openEmbedded(driver, reuseLedger));
  const { database, standIn, remove } = opened;
  let closing: Promise<void> | undefined;
  const close = () => {
    closing ??= database
      .close()
      .finally(() => standIn?.close())
      .finally(remove);
    return closing;
  };
  try {
    onTestFinished(close);
  } catch {
    // No test is running.
  }
  const asSuperuser = async (script: string) => {
    if (opened.url)
      await administerAt(Object.assign(new URL(SERVER_URL ?? ''), { pathname: opened.name }).href, script);
    else await database.execute(['set local session authorization postgres', script], { settings: {} });
  };
  return { database, name: opened.name, url: opened.url, standIn, asSuperuser, close };
}

interface Opened extends Omit<TestDatabase, 'close' | 'asSuperuser'> {
  remove?(): Promise<void>;
}

async function openEmbedded(driver: Driver, reuseLedger: boolean): Promise<Opened> {
  if (driver === 'pg') throw new Error('There is no PostgreSQL server: put this test in describeWithServer.');
  const { connections, keptLedger } = await borrowEmbedded();
  const opened =
    driver === 'data-api' ? await behindDataApi({ connections }) : { database: wireDatabase('pglite', connections) };
  return {
    ...opened,
    name: 'analytics',
    database: reuseLedger ? keptLedger.offerTo(opened.database) : opened.database,
  };
}

async function openOnServer(driver: Driver): Promise<Opened> {
  const name = `annals_test_${randomBytes(6).toString('hex')}`;
  const password = randomBytes(12).toString('hex');
  await administer(
    `create role ${name} login createrole password '${password}'`,
    `grant ${name} to current_user`,
    `create database ${name} owner ${name} template template0`,
  );
  const url = Object.assign(new URL(SERVER_URL ?? ''), { username: name, password, pathname: name }).href;
  return {
    ...(driver === 'data-api' ? await behindDataApi({ url }) : { database: openPg({ url }) }),
    name,
    url,
    remove: () => administer(`drop database ${name} with (force)`, `drop role ${name}`),
  };
}

/** The AWS SDK is imported only when it is used, since loading it would slow every test file. */
async function behindDataApi(backend: Backend) {
  const { startDataApiStandIn } = await import('./data-api-stand-in.js');
  const { openDataApi } = await import('../../lib/database/data-api/database.js');
  const standIn = await startDataApiStandIn(backend);
  return { standIn, database: openDataApi({ ...standIn.cluster, client: standIn.client }) };
}

function administer(...statements: string[]) {
  return administerAt(SERVER_URL, ...statements);
}

async function administerAt(url: string | undefined, ...statements: string[]) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    for (const statement of statements) await client.query(statement);
  } finally {
    await client.end();
  }
}
