import { fsyncSync, lstatSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import type { Extension } from '@electric-sql/pglite';
import pMap from 'p-map';

/** The parts of Emscripten's module through which PGlite reaches the disk. */
interface EmscriptenModule {
  readonly FS: { readonly ErrnoError: new (errno: number) => Error };
  readonly NODEFS: {
    readonly stream_ops: { fsync?(stream: { nfd: number }): number };
    readonly node_ops: { lookup(parent: object, name: string): object };
    realPath(node: object): string;
    tryFSOperation<T>(operation: () => T): T;
  };
}

/** ENOENT, in Emscripten's numbering. */
const NO_SUCH_FILE = 44;

/** A disk serves several files with one flush if it is asked for them together. */
const FLUSHES_AT_ONCE = 8;

/** Our changes to PGlite's file system. */
export const fileSystem: Extension = {
  name: 'fileSystem',
  async setup(_, options) {
    return { emscriptenOpts: { ...options, preRun: [...options.preRun, provideFsync, speedUpMissingFiles] } };
  },
};

/** Without this operation, PGlite takes an `fsync` and does nothing. */
function provideFsync({ NODEFS }: EmscriptenModule): void {
  NODEFS.stream_ops.fsync = ({ nfd }) => {
    try {
      fsyncSync(nfd);
    } catch (error) {
      tolerateUnflushable(error);
    }
    return 0;
  };
}

/** PostgreSQL looks for many absent files whenever it makes or drops a table, and Node's error for each is costly. */
function speedUpMissingFiles({ FS, NODEFS }: EmscriptenModule): void {
  const { lookup } = NODEFS.node_ops;
  NODEFS.node_ops.lookup = (parent, name) => {
    const path = join(NODEFS.realPath(parent), name);
    if (!NODEFS.tryFSOperation(() => lstatSync(path, { throwIfNoEntry: false }))) throw new FS.ErrnoError(NO_SUCH_FILE);
    return lookup(parent, name);
  };
}

export async function flushAll(paths: readonly string[]): Promise<void> {
  await pMap(paths, flush, { concurrency: FLUSHES_AT_ONCE });
}

async function flush(path: string): Promise<void> {
  const file = await open(path);
  await file
    .sync()
    .catch(tolerateUnflushable)
    .finally(() => file.close());
}

/** Windows flushes neither a folder nor a file that is open for reading, and some file systems flush nothing. */
function tolerateUnflushable(error: unknown): void {
  const { code = '' } = error as NodeJS.ErrnoException;
  if (!['EPERM', 'EINVAL', 'ENOTSUP'].includes(code)) throw error;
}
