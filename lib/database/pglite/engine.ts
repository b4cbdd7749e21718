import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PGlite } from '@electric-sql/pglite';
import { ConnectionError } from '../database.js';
import { fileSystem, flushAll } from './file-system.js';

const DATABASE = 'analytics';
/** No superuser, like Aurora's master user: what works on a laptop then works when deployed. */
export const ROLE = 'annals';
const POSTGRES_VERSION = '18';

/** The build packs an empty data directory beside the bundle, since making one takes seconds. */
export const PACKED_NAME = 'empty-database.tgz';
const PACKED = fileURLToPath(new URL(PACKED_NAME, import.meta.url));

/** The folders of `template1`, `template0` and `postgres`, which are never opened. */
export const OTHER_DATABASES = /^base[\\/][145][\\/]/;

const START_PARAMETERS = [
  // This flag turns fsync off.
  ...PGlite.defaultStartParams.filter((parameter) => parameter !== '-F'),
  // PGlite passes on no other way to flush.
  ...['-c', 'wal_sync_method=fsync'],
  // A runaway function must meet this limit before it overflows JavaScript's stack, whose use varies from run to run.
  ...['-c', 'max_stack_depth=250kB'],
];

/** Starts PGlite, as its superuser, on the data directory `data`, which is made if need be. */
export async function startEngine(data: string): Promise<PGlite> {
  if (!existsSync(data)) await create(data);
  // Read first, because PGlite would take a folder without this file for a new one.
  const version = readFileSync(join(data, 'PG_VERSION'), 'utf8').trim();
  if (version !== POSTGRES_VERSION) {
    throw new ConnectionError(
      `The embedded database in ${data} is PostgreSQL ${version}, and this release of annals has ` +
        `${POSTGRES_VERSION}. Open it with the release that made it.`,
    );
  }
  return PGlite.create(data, { database: DATABASE, startParams: START_PARAMETERS, extensions: { fileSystem } });
}

/** Builds it aside, so that `data` is whole or absent, also after a power cut. */
async function create(data: string): Promise<void> {
  const draft = `${data}.new`;
  rmSync(draft, { recursive: true, force: true });
  await (existsSync(PACKED) ? unpack(draft) : initialize(draft));
  const names = readdirSync(draft, { recursive: true, encoding: 'utf8' }).filter((name) => !OTHER_DATABASES.test(name));
  await flushAll([...names.map((name) => join(draft, name)), draft]);
  renameSync(draft, data);
  await flushAll([dirname(data)]);
}

async function unpack(folder: string): Promise<void> {
  const { extract } = await import('tar');
  mkdirSync(folder);
  extract({ file: PACKED, cwd: folder, sync: true, strict: true, preserveOwner: false });
}

async function initialize(folder: string): Promise<void> {
  await runOnce(folder, {}, [
    `create role ${ROLE} createrole`,
    `create database ${DATABASE} owner ${ROLE} strategy file_copy`,
  ]);
  // PGlite has only ICU's root order, which is that of English too. A server has it under these names.
  const collations = ['en', 'en-US', 'en-GB'].map(
    (locale) => `create collation pg_catalog."${locale}-x-icu" (provider = icu, locale = '${locale}')`,
  );
  await runOnce(folder, { database: DATABASE }, collations);
}

async function runOnce(folder: string, options: { database?: string }, statements: readonly string[]): Promise<void> {
  const pglite = await PGlite.create(folder, options);
  try {
    for (const statement of statements) await pglite.exec(statement);
  } finally {
    await pglite.close();
  }
}
