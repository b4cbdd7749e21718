import { createHash } from 'node:crypto';
import type { Database } from '../../lib/database/database.js';
import type { Stores } from '../../lib/history/session.js';
import { folderArchive } from '../../lib/stores/objects/folder-archive.js';
import { scratchFolder } from '../support/scratch-folder.js';

/** What kind of write a statement is, if it is one. */
const WRITE = /annals\.apply\b|(insert into|update) annals\.\w+|^vacuum/;

/** Stores that stop answering just after a write that no earlier attempt made, as if the process had been killed. */
export function killingStores() {
  const folder = folderArchive(scratchFolder());
  const done = new Set<string>();
  let writesLeft = Number.POSITIVE_INFINITY;
  const call = async <T>(write: string | undefined, work: () => Promise<T>) => {
    if (writesLeft <= 0) throw new Error('killed');
    if (write !== undefined && writesLeft !== Number.POSITIVE_INFINITY && !done.has(write)) {
      done.add(write);
      writesLeft--;
    }
    return work();
  };
  const stores: Partial<Stores> = {
    archive: {
      ...folder,
      putNew: (key, content) =>
        call(key + createHash('md5').update(content).digest('hex'), () => folder.putNew(key, content)),
      purge: (key) => call(key, () => folder.purge(key)),
    },
  };
  const killing = (database: Database): Database =>
    new Proxy(database, {
      get(target, name) {
        const member = target[name];
        if (typeof member !== 'function') return member;
        if (!['query', 'submit', 'execute', 'executeAlone'].includes(String(name))) return member.bind(target);
        return (given, ...rest) =>
          call(WRITE.exec(given.text ?? String(given))?.[0], () => member.call(target, given, ...rest));
      },
    });

  /** Repeats a command until it succeeds, each time `stride` writes further. Gives the writes that it made. */
  const untilDone = async (database: Database, stride: number, attempt: () => Promise<{ status: number }>) => {
    Object.assign(stores, { database: killing(database) });
    for (let attempts = 0, status = 1; status !== 0; attempts++) {
      if (attempts === 80) throw new Error('The command never finished.');
      writesLeft = stride;
      ({ status } = await attempt().catch(() => ({ status: 1 })));
    }
    writesLeft = Number.POSITIVE_INFINITY;
    return [...done];
  };
  return { stores, folder, untilDone };
}
