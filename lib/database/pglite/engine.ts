import { existsSync, fsyncSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Extension, PGlite } from '@electric-sql/pglite';
import { ConnectionError } from '../database.js';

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

/** PGlite's file system takes an `fsync` and does nothing, unless it is given the operation. */
const flushing: Extension = {
  name: 'flushing',
  async setup(_, options) {
    const provide = ({ NODEFS }: { NODEFS: { stream_ops: object } }): void => {
      Object.assign(NODEFS.stream_ops, { fsync: flushStream });
    };
    return { emscriptenOpts: { ...options, preRun: [...options.preRun, provide] } };
  },
};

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
  return PGlite.create(data, { database: DATABASE, startParams: START_PARAMETERS, extensions: { flushing } });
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
  const pglite = await PGlite.create(folder);
  try {
    await pglite.exec(`create role ${ROLE} createrole`);
    await pglite.exec(`create database ${DATABASE} owner ${ROLE} strategy file_copy`);
  } finally {
    await pglite.close();
  }
}

async function flushAll(paths: string[]): Promise<void> {
  const flushRest = async (): Promise<void> => {
    for (let path = paths.pop(); path; path = paths.pop()) {
      const file = await open(path);
      await file
        .sync()
        .catch(tolerateUnflushable)
        .finally(() => file.close());
    }
  };
  // Side by side, a disk serves several with one flush.
  await Promise.all(Array.from({ length: 8 }, flushRest));
}

function flushStream({ nfd }: { nfd: number }): number {
  try {
    fsyncSync(nfd);
  } catch (error) {
    tolerateUnflushable(error);
  }
  return 0;
}

/** Windows flushes neither a folder nor a file that is open for reading, and some file systems flush nothing. */
function tolerateUnflushable(error: unknown): void {
  const { code = '' } = error as NodeJS.ErrnoException;
  if (!['EPERM', 'EINVAL', 'ENOTSUP'].includes(code)) throw error;
}
