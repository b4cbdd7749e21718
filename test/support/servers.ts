import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync, statfsSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const run = promisify(execFile);
const DEBIAN_POSTGRES = '/usr/lib/postgresql';

export interface Server {
  readonly url: string;
  stop(): Promise<void>;
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

export function findProgram(name: string, alsoIn: string[] = []) {
  if (process.env.ANNALS_TEST_ONLY_NODE) return undefined;
  const folders = [...(process.env.PATH ?? '').split(delimiter), ...alsoIn];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

/** The folder of PostgreSQL's server programs. A client-only installation has `pg_ctl` but no `postgres`. */
export function findPostgres() {
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES).sort().reverse() : [];
  const program = findProgram(
    'postgres',
    versions.map((version) => join(DEBIAN_POSTGRES, version, 'bin')),
  );
  return program && dirname(realpathSync(program));
}

/** In memory where there is room, since each test's database is hundreds of files. */
export function quickFolder() {
  const memory = existsSync('/dev/shm') ? statfsSync('/dev/shm') : undefined;
  return memory && memory.bavail * memory.bsize > 8 * 2 ** 30 ? '/dev/shm' : tmpdir();
}

/** A throw-away server. `prepare` may change its data directory before it starts. */
export async function startPostgres(
  programs: string,
  prepare?: (data: string) => Promise<void>,
  parent = quickFolder(),
  isDurable = false,
): Promise<Server> {
  const folder = mkdtempSync(join(parent, 'annals-postgres-'));
  const data = join(folder, 'data');
  const owner = await serverOwner();
  if (owner) chownSync(folder, owner.uid, owner.gid);
  const program = (name: string, ...args: string[]) =>
    run(join(programs, name), ['-D', data, ...args], { ...owner, cwd: folder, env: { ...process.env, LC_ALL: 'C' } });
  const remove = () => rmSync(folder, { recursive: true, force: true });

  const port = await freePort();
  const settings = [
    `port=${port}`,
    'listen_addresses=127.0.0.1',
    'unix_socket_directories=',
    'max_connections=300',
    // initdb takes the machine's zone, which new projects would then have.
    'timezone=UTC',
    ...(isDurable ? [] : ['fsync=off', 'synchronous_commit=off', 'full_page_writes=off']),
  ];
  try {
    await program('initdb', '--username=postgres', '--auth=trust', '--encoding=UTF8', '--locale=C', '--no-sync');
    await prepare?.(data);
    await program('pg_ctl', '-l', join(folder, 'log'), '-o', settings.map((s) => `-c ${s}`).join(' '), '-w', 'start');
  } catch (error) {
    remove();
    throw error;
  }
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    async stop() {
      await program('pg_ctl', '-m', 'immediate', '-w', 'stop').finally(remove);
    },
  };
}

/** PostgreSQL refuses to run as root. */
async function serverOwner() {
  if (process.getuid?.() !== 0) return undefined;
  const idsOf = async (user: string) => ({
    uid: Number((await run('id', ['-u', user])).stdout),
    gid: Number((await run('id', ['-g', user])).stdout),
  });
  return idsOf('postgres').catch(() => idsOf('nobody'));
}

export async function startMoto(program: string): Promise<Server> {
  const port = String(await freePort());
  const url = `http://127.0.0.1:${port}`;
  const env = { ...process.env, MOTO_PORT: port, AWS_EC2_METADATA_DISABLED: 'true' };
  const child = spawn(program, ['-H', '127.0.0.1', '-p', port], { env, stdio: 'ignore' });
  await once(child, 'spawn');
  const exited = once(child, 'exit');
  const stop = async () => {
    child.kill();
    await exited;
  };
  for (let attempt = 0; attempt < 600 && child.exitCode === null; attempt++) {
    const reply = await fetch(`${url}/moto-api/`, { method: 'HEAD' }).catch(() => undefined);
    if (reply) return { url, stop };
    await sleep(100);
  }
  await stop();
  throw new Error(`${program} did not start listening at ${url}`);
}
