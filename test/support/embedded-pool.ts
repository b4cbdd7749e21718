import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import type pg from 'pg';
import { ConnectionError } from '../../lib/database/database.js';
import type { Connections } from '../../lib/database/wire-database.js';
import { EMPTY_DATABASE } from '../../scripts/empty-database.js';
import { KeptLedger, withClient } from './kept-ledger.js';

const DROP_SCHEMAS = `
  do $$ declare name text; begin
    for name in select nspname from pg_namespace where nspname !~ '^(pg_|information_schema$)' loop
      execute format('drop schema %I cascade', name);
    end loop;
  end $$;
  create schema public;
  alter database analytics reset all`;

/** What belongs to no schema, and so outlives the drop. An instance where a test changed any of it is not used again. */
const GLOBAL_STATE = `
  select concat(
    array(select role from pg_roles as role order by oid), (select count(*) from pg_auth_members),
    array(select datacl::text from pg_database order by oid),
    (select count(*) from pg_default_acl), (select count(*) from pg_db_role_setting),
    (select count(*) from pg_extension), (select count(*) from pg_event_trigger), (select count(*) from pg_publication)
  ) as state`;

/** Nothing here has to survive a crash. Every drop of a table looks through all buffers, so there are few. */
const SETTINGS = ['fsync=off', 'full_page_writes=off', 'synchronous_commit=off', 'shared_buffers=16MB'];

/** A session keeps the plans of dropped functions and looks at each on every change, so every new ledger slows it. */
const MOST_DROPPED_LEDGERS = 12;

interface Instance {
  readonly directory: string;
  readonly connections: Connections;
  readonly initialState: string;
  readonly keptLedger: KeptLedger;
  droppedLedgers: number;
}

/** Starting PGlite takes far longer than emptying it, so all the tests of a worker share instances. */
const idle: Instance[] = [];

/** An empty embedded database. Closing its connections gives it back. */
export async function borrowEmbedded(): Promise<Pick<Instance, 'connections' | 'keptLedger'>> {
  const instance = idle.pop() ?? (await start());
  let closing: Promise<void> | undefined;
  const connections: Connections = {
    // What a test left running must not reach the next test's database.
    lease: () =>
      closing ? Promise.reject(new ConnectionError('The database is closed.')) : instance.connections.lease(),
    close: () => (closing ??= giveBack(instance)),
  };
  return { connections, keptLedger: instance.keptLedger };
}

async function giveBack(instance: Instance): Promise<void> {
  // A test may have crashed it on purpose.
  const state = await empty(instance).catch(() => undefined);
  if (state === instance.initialState && instance.droppedLedgers < MOST_DROPPED_LEDGERS) idle.push(instance);
  else await instance.connections.close().finally(() => rmSync(instance.directory, { recursive: true }));
}

/** Gives the global state that is left. */
function empty(instance: Instance): Promise<string> {
  return withClient(instance.connections, async (client) => {
    await instance.keptLedger.putAside(client);
    if ((await client.query(`select from pg_namespace where nspname = 'annals'`)).rowCount) instance.droppedLedgers++;
    await client.query(DROP_SCHEMAS);
    return globalState(client);
  });
}

async function globalState(client: pg.ClientBase): Promise<string> {
  return (await client.query(GLOBAL_STATE)).rows[0].state;
}

async function start(): Promise<Instance> {
  const { embeddedConnections } = await import('../../lib/database/pglite/connections.js');
  const { OTHER_DATABASES } = await import('../../lib/database/pglite/engine.js');
  const directory = mkdtempSync(join(tmpdir(), 'annals-embedded-'));
  const source = join(EMPTY_DATABASE, 'data');
  const data = join(directory, 'data');
  cpSync(source, data, { recursive: true, filter: (path) => !OTHER_DATABASES.test(relative(source, path)) });
  writeFileSync(join(data, 'postgresql.auto.conf'), SETTINGS.join('\n'));
  const connections = await embeddedConnections(directory);
  const initialState = await withClient(connections, globalState);
  return { directory, connections, initialState, keptLedger: new KeptLedger(connections), droppedLedgers: 0 };
}
