import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import type { Database } from '../../lib/database/database.js';
import { openPg } from '../../lib/database/pg/database.js';
import type { DataApiStandIn } from './data-api-stand-in.js';
import { borrowEmbedded, embeddedDirectory } from './embedded-pool.js';
import { suiteNeeding } from './needs.js';

export type Driver = Database['driver'];

/** A role that may create roles and databases, on a server that tests may fill. */
export const SERVER_URL = process.env.ANNALS_TEST_PG || undefined;

/** The drivers that can run on this machine. */
export const DRIVERS: readonly Driver[] = SERVER_URL ? ['pg', 'pglite', 'data-api'] : ['pglite', 'data-api'];

export const describeWithServer = suiteNeeding(SERVER_URL, 'a PostgreSQL server: install one or set ANNALS_TEST_PG');

const BORROWED = { name: 'analytics', directory: '', url: undefined, remove: () => undefined };

export interface TestDatabase {
  readonly database: Database;
  /** What `current_database()` gives. */
  readonly name: string;
  /** When it is on a server. */
  readonly url?: string;
  /** When the driver is the Data API. */
  readonly standIn?: DataApiStandIn;
  close(): Promise<void>;
}

/**
 * A new, empty database whose owner is no superuser. Opened in a test or `beforeEach`, it is removed when the test
 * ends. Opened in `beforeAll`, it is the suite's to close.
 */
export async function openTestDatabase(driver: Driver = SERVER_URL ? 'pg' : 'pglite'): Promise<TestDatabase> {
  const place = driver === 'pglite' ? BORROWED : SERVER_URL ? await createOnServer() : createDirectory();
  const { database, standIn } = await connect(driver, place);
  let closing: Promise<void> | undefined;
  const close = () => {
    closing ??= database
      .close()
      .finally(() => standIn?.close())
      .finally(place.remove);
    return closing;
  };
  try {
    onTestFinished(close);
  } catch {
    // No test is running.
  }
  return { database, name: place.name, url: place.url, standIn, close };
}

/** Each driver is imported only when it is used, since loading them all would slow every test file. */
async function connect(driver: Driver, { url, directory }: { url?: string; directory: string }) {
  if (driver === 'data-api') {
    const { startDataApiStandIn } = await import('./data-api-stand-in.js');
    const { openDataApi } = await import('../../lib/database/data-api/database.js');
    const standIn = await startDataApiStandIn(url ? { url } : { directory });
    return { standIn, database: openDataApi({ ...standIn.cluster, client: standIn.client }) };
  }
  if (url) return { database: openPg({ url }) };
  if (driver === 'pg') throw new Error('There is no PostgreSQL server: put this test in describeWithServer.');
  return { database: await borrowEmbedded() };
}

function createDirectory() {
  const directory = embeddedDirectory();
  return { name: 'analytics', directory, url: undefined, remove: () => rmSync(directory, { recursive: true }) };
}

async function createOnServer() {
  const name = `annals_test_${randomBytes(6).toString('hex')}`;
  const password = randomBytes(12).toString('hex');
  await administer(
    `create role ${name} login createrole password '${password}'`,
    `grant ${name} to current_user`,
    `create database ${name} owner ${name} template template0`,
  );
  const url = Object.assign(new URL(SERVER_URL ?? ''), { username: name, password, pathname: name }).href;
  return {
    name,
    directory: '',
    url,
    remove: () => administer(`drop database ${name} with (force)`, `drop role ${name}`),
  };
}

async function administer(...statements: string[]) {
  const client = new pg.Client(SERVER_URL);
  await client.connect();
  try {
    for (const statement of statements) await client.query(statement);
  } finally {
    await client.end();
  }
}
