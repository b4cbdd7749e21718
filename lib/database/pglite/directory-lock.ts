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
import { z } from 'zod';
import { AnnalsError, systemErrorCode } from '../../errors.js';

const holderSchema = z.object({
  format: z.number(),
  pid: z.number().int().positive(),
  host: z.string(),
  /** Process ids of another container mean nothing here. */
  namespace: z.string().optional(),
  /** When the process started, which tells it from a later one that got the same id. */
  birth: z.string().optional(),
  since: z.string(),
});
type Holder = z.infer<typeof holderSchema>;

const ATTEMPTS = 20;

/**
 * Takes `directory` for this process, and returns the function that gives it up.
 *
 * The lock is a folder with one file, which describes the holder. A rename puts it in place, and fails while another
 * such file is there. Each file has its own name, so whoever clears a dead holder's cannot hit a live one's.
 */
export function lockDirectory(directory: string): () => void {
  const lock = join(directory, 'lock');
  const id = randomUUID();
  const draft = `${lock}.${id}`;
  const self: Holder = {
    format: 1,
    ...here(),
    pid: process.pid,
    birth: processStartOf(process.pid),
    since: new Date().toISOString(),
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
    if (holder && mayBeAlive(holder)) {
      throw new AnnalsError(
        'database_locked',
        `The embedded database in ${directory} is in use by process ${holder.pid} on ${holder.host}, since ` +
          `${holder.since}. Wait for it to end. If that process is gone, delete ${lock}.`,
      );
    }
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
