import { randomUUID } from 'node:crypto';
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { AnnalsError, systemErrorCode } from '../../errors.js';
import { clearWanted, markWanted } from './wanted.js';

const holderSchema = z.object({
  format: z.number(),
  pid: z.number().int().positive(),
  host: z.string(),
  /** Process ids of another container mean nothing here. */
  namespace: z.string().optional(),
  /** When the process started, which tells it from a later one that got the same id. */
  birth: z.string().optional(),
  since: z.string(),
  givesWay: z.boolean().optional(),
});
type Holder = z.infer<typeof holderSchema>;

const ATTEMPTS = 20;
/** A holder that gives way first finishes what it is doing. */
const LONGEST_WAIT_MS = 60_000;
const PAUSE_MS = 50;

export interface DirectoryLockOptions {
  /** This process closes the database soon after another one wants it, so the other waits and does not fail. */
  readonly givesWay?: boolean | undefined;
}

class LockedError extends AnnalsError {
  readonly holder: Holder;

  constructor(directory: string, lock: string, holder: Holder) {
    super(
      'database_locked',
      `The embedded database in ${directory} is in use by process ${holder.pid} on ${holder.host}, since ` +
        `${holder.since}. Wait for it to end. If that process is gone, delete ${lock}.`,
    );
    this.holder = holder;
  }
}

/** As {@link lockDirectory}, but it asks a holder that gives way to do so, and waits for that. */
export async function acquireDirectory(directory: string, options: DirectoryLockOptions): Promise<() => void> {
  const deadline = performance.now() + LONGEST_WAIT_MS;
  for (let hasAsked = false; ; hasAsked = true) {
    try {
      const unlock = lockDirectory(directory, options);
      if (hasAsked) clearWanted(directory);
      return unlock;
    } catch (error) {
      if (!(error instanceof LockedError && error.holder.givesWay) || performance.now() > deadline) throw error;
    }
    markWanted(directory);
    await sleep(PAUSE_MS);
  }
}

/**
 * Takes `directory` for this process, and returns the function that gives it up.
 *
 * The lock is a folder with one file, which describes the holder. A rename puts it in place, and fails while another
 * such file is there. Each file has its own name, so whoever clears a dead holder's cannot hit a live one's.
 */
export function lockDirectory(directory: string, { givesWay }: DirectoryLockOptions = {}): () => void {
  const lock = join(directory, 'lock');
  const id = randomUUID();
  const draft = `${lock}.${id}`;
  const self: Holder = {
    format: 1,
    ...here(),
    pid: process.pid,
    birth: processStartOf(process.pid),
    since: new Date().toISOString(),
    givesWay,
  };
  mkdirSync(draft, { recursive: true });
  try {
    writeFileSync(join(draft, id), JSON.stringify(self));
    for (let attempt = 1; ; attempt++) {
      try {
        renameSync(draft, lock);
        return () => clear(lock, id);
      } catch (error) {
        clearDeadHolders(directory, lock);
        if (attempt === ATTEMPTS) throw error;
      }
    }
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

function clearDeadHolders(directory: string, lock: string): void {
  for (const name of undefinedOnError(() => readdirSync(lock)) ?? []) {
    // A file is whole before it is in place, so only a power cut leaves one that cannot be read.
    const text = readIfPresent(join(lock, name));
    const holder = undefinedOnError(() => holderSchema.parse(JSON.parse(text)));
    if (holder && mayBeAlive(holder)) throw new LockedError(directory, lock, holder);
    rmSync(join(lock, name), { force: true });
  }
  // Windows cannot rename onto a folder, even an empty one.
  undefinedOnError(() => rmdirSync(lock));
}

function clear(lock: string, name: string): void {
  rmSync(join(lock, name), { force: true });
  undefinedOnError(() => rmdirSync(lock));
}

function mayBeAlive(holder: Holder): boolean {
  const { host, namespace } = here();
  if (holder.host !== host || holder.namespace !== namespace) return true;
  try {
    process.kill(holder.pid, 0);
  } catch (error) {
    if (systemErrorCode(error) === 'ESRCH') return false;
  }
  const birth = processStartOf(holder.pid);
  return birth === undefined || holder.birth === undefined || birth === holder.birth;
}

function here(): Pick<Holder, 'host' | 'namespace'> {
  return { host: hostname(), namespace: undefinedOnError(() => readlinkSync('/proc/self/ns/pid')) };
}

/** The boot and the start time of a process, where Linux tells them. */
function processStartOf(pid: number): string | undefined {
  return undefinedOnError(() => {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const [state, ...fields] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return state === 'Z' ? 'ended' : `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}/${fields[18]}`;
  });
}

function readIfPresent(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (systemErrorCode(error) === 'ENOENT') return '';
    throw error;
  }
}

function undefinedOnError<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}
