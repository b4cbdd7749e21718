import { randomUUID } from 'node:crypto';
import {
  access,
  constants,
  link,
  mkdir,
  open,
  opendir,
  readdir,
  readFile,
  realpath,
  rename,
  rm,
} from 'node:fs/promises';
import { dirname, isAbsolute, join } from 'node:path';
import { systemErrorCode } from '../../errors.js';
import { type Archive, withArchiveErrors } from './archive.js';

/** Unfinished writes, and what file managers leave behind. */
const HIDDEN = /(^|\/)(\.[^/]*|Thumbs\.db|desktop\.ini)$/;
const NO_HARD_LINKS = ['EPERM', 'ENOTSUP', 'EOPNOTSUPP', 'ENOSYS', 'EISDIR'];

/** `root` is absolute, and is made by the first write. */
export function folderArchive(root: string): Archive {
  async function listTraces(prefix: string): Promise<string[]> {
    const children = (await readdir(join(root, prefix), { withFileTypes: true }).catch(ifMissing)) ?? [];
    const keys = await Promise.all(
      children.map((child) => (child.isDirectory() ? listTraces(`${prefix}${child.name}/`) : [prefix + child.name])),
    );
    return keys.flat().sort();
  }

  async function* scan(prefix: string): AsyncGenerator<string> {
    const children = await opendir(join(root, prefix), { bufferSize: 1000 }).catch(ifMissing);
    for await (const child of children ?? []) {
      if (child.isDirectory()) yield* scan(`${prefix}${child.name}/`);
      else if (!HIDDEN.test(child.name)) yield prefix + child.name;
    }
  }

  return withArchiveErrors({
    location: root,
    get: (key) => readFile(join(root, key)).catch(ifMissing),
    putNew: (key, content) => writeOnce(join(root, key), content),
    list: async (prefix) => (await listTraces(prefix)).filter((key) => !HIDDEN.test(key)),
    scan,
    listTraces,
    async succeeds(location) {
      if (!isAbsolute(location)) return false;
      const former = await realpath(location).catch(ifMissing);
      return former === undefined || former === (await realpath(root).catch(ifMissing));
    },
    lockOn: (key) =>
      access(dirname(join(root, key)), constants.W_OK).then(
        () => undefined,
        () => 'a folder that you may not change',
      ),
    purge: (key) => rm(join(root, key), { force: true }),
  });
}

async function writeOnce(path: string, content: Uint8Array): Promise<boolean> {
  const folder = dirname(path);
  const draft = join(folder, `.draft-${randomUUID()}`);
  await mkdir(folder, { recursive: true });
  try {
    const file = await open(draft, 'wx');
    try {
      await file.writeFile(content);
      await file.sync();
    } finally {
      await file.close();
    }
    const isNew = await publish(draft, path);
    await syncFolder(folder);
    return isNew;
  } finally {
    await rm(draft, { force: true });
  }
}

/** Unlike a rename, a link fails if the name is taken. */
async function publish(draft: string, path: string): Promise<boolean> {
  try {
    await link(draft, path);
  } catch (error) {
    if (systemErrorCode(error) === 'EEXIST') return false;
    if (!NO_HARD_LINKS.includes(systemErrorCode(error))) throw error;
    if (await realpath(path).catch(ifMissing)) return false;
    await rename(draft, path);
  }
  return true;
}

/** So that the new name outlives a power cut. Windows and some network drives cannot do this. */
async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r').catch(() => undefined);
  await folder?.sync().catch(() => undefined);
  await folder?.close();
}

function ifMissing(error: unknown): undefined {
  if (systemErrorCode(error) !== 'ENOENT') throw error;
  return undefined;
}
