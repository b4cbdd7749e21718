import pg from 'pg';
import { messageOf } from '../../errors.js';
import { ConnectionError, type Database } from '../database.js';
import { type LockOptions, lockPolicy } from '../lock-policy.js';
import { retry } from '../retry.js';
import { CLEAR_SESSION, type Connections, type Lease, wireDatabase } from '../wire-database.js';
import { certificateAdvice } from './certificates.js';
import { clientConfigs, type PgTarget } from './target.js';

interface PgOptions extends LockOptions {
  /** The most connections open at once; further calls wait. Default 10. */
  readonly connections?: number | undefined;
}

/** The server is starting, or is out of connections. */
const BUSY_STATES = new Set(['57P03', '53300']);
const BUSY_ATTEMPTS = 7;
const NO_TLS = 'The server does not support SSL connections';

/** A PostgreSQL server. It connects at the first call. */
export function openPg(target: PgTarget, options: PgOptions = {}): Database {
  return wireDatabase('pg', pooledConnections(target, options), lockPolicy(options));
}

/** @internal Users do not have pg's types. */
export function pooledConnections(target: PgTarget, { connections = 10 }: PgOptions): Connections {
  const configs = clientConfigs(target);
  const pools = configs.map((config) => createPool(config, connections));
  let usable = pools;
  let closing: Promise<unknown> | undefined;

  const detached = new Set<pg.PoolClient>();

  function leaseOf(pool: pg.Pool, client: pg.PoolClient): Lease {
    return {
      client,
      detach() {
        detached.add(client);
        pool.options.max++;
        if ('unref' in client && typeof client.unref === 'function') client.unref();
      },
      release() {
        if (!detached.delete(client)) return release(client);
        pool.options.max--;
        return Promise.resolve(client.release(true));
      },
    };
  }

  async function lease(): Promise<Lease> {
    if (closing) throw new ConnectionError('The database is closed.');
    const failures: unknown[] = [];
    for (const pool of usable) {
      try {
        const client = await retry(
          () => pool.connect(),
          (error) => (error instanceof pg.DatabaseError && BUSY_STATES.has(error.code ?? '') ? BUSY_ATTEMPTS : 1),
        );
        usable = [pool];
        return leaseOf(pool, client);
      } catch (error) {
        failures.push(error);
        if (!mayBeAboutTls(error)) break;
      }
    }
    throw unreachable(configs[0] ?? {}, failures.find((error) => messageOf(error) !== NO_TLS) ?? failures[0]);
  }

  async function close(): Promise<void> {
    closing ??= Promise.all(pools.map((pool) => pool.end()));
    if (detached.size === 0) await closing;
  }

  const { host, port } = new pg.Client(configs[0]);
  return { address: { kind: 'server', host, port }, lease, close };
}

function createPool(config: pg.ClientConfig, max: number): pg.Pool {
  // Given to the pool, the time-out for connecting would also end the wait for a free connection.
  class Client extends pg.Client {
    constructor() {
      super(config);
      // An error without a listener would end the process. The call that uses the connection gets it too.
      this.on('error', () => {});
    }
  }
  return new pg.Pool({ Client, max, allowExitOnIdle: true }).on('error', () => {});
}

async function release(client: pg.PoolClient): Promise<void> {
  const isBroken = await client.query(CLEAR_SESSION).then(
    () => false,
    () => true,
  );
  client.release(isBroken);
}

function mayBeAboutTls(error: unknown): boolean {
  return error instanceof pg.DatabaseError ? error.code === '28000' : /ssl|tls|certificate/i.test(messageOf(error));
}

function unreachable(config: pg.ClientConfig, error: unknown): ConnectionError {
  const { host, port, user, database } = new pg.Client(config);
  const reason = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  const advice = error instanceof Error && 'code' in error ? certificateAdvice(String(error.code)) : undefined;
  return new ConnectionError(
    `Cannot connect to the database ${database} at ${host}:${port} as ${user}: ${reason}. ` +
      (advice ?? 'Check that the server runs, and the address, the login and sslmode.'),
    error,
  );
}
