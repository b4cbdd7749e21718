import { resolve } from 'node:path';
import { AnnalsError } from '../../errors.js';
import { ConnectionError } from '../database.js';
import type { Connections, Lease } from '../wire-database.js';
import { embeddedConnections } from './connections.js';
import { isWanted } from './wanted.js';

const LOOK_EVERY_MS = 100;
/** The calls of one piece of work follow each other more closely than this. */
const QUIET_MS = 250;

/**
 * The embedded database for a process that stays. It closes when another process wants it, and opens again at the
 * next call. While the other has it, calls fail with `database_locked`.
 */
export function sharedConnections(folder: string): Connections {
  const directory = resolve(folder);
  let opened: Promise<Connections> | undefined;
  let closed: Promise<void> = Promise.resolve();
  let leases = 0;
  let usedAt = 0;
  let hasEnded = false;

  async function open(): Promise<Connections> {
    await closed;
    if (isWanted(directory)) {
      throw new AnnalsError(
        'database_locked',
        `Another process is about to use the embedded database in ${directory}.`,
      );
    }
    return embeddedConnections(directory, { givesWay: true });
  }

  function close(): Promise<void> {
    // The lock is given up whatever happens, and the next start recovers.
    if (opened) closed = opened.then((connections) => connections.close()).catch(() => undefined);
    opened = undefined;
    return closed;
  }

  function endLease(): void {
    leases--;
    usedAt = performance.now();
  }

  async function lease(): Promise<Lease> {
    if (hasEnded) throw new ConnectionError('The database is closed.');
    leases++;
    opened ??= open();
    const tried = opened;
    try {
      const leased = await (await tried).lease();
      return { ...leased, release: () => leased.release().finally(endLease) };
    } catch (error) {
      endLease();
      if (opened === tried) void close();
      throw error;
    }
  }

  const watch = setInterval(() => {
    if (opened && leases === 0 && performance.now() - usedAt > QUIET_MS && isWanted(directory)) void close();
  }, LOOK_EVERY_MS).unref();

  return {
    address: { kind: 'folder', path: directory },
    lease,
    close() {
      hasEnded = true;
      clearInterval(watch);
      return close();
    },
  };
}
