import pg from 'pg';
import { expect, onTestFinished } from 'vitest';
import type { Database } from '../../lib/database/database.js';
import type { LockOptions } from '../../lib/database/lock-policy.js';
import { openPg } from '../../lib/database/pg/database.js';
import { openDataApi } from '../../lib/index.js';
import { bareCli } from './bare-cli.js';
import type { TestProject } from './project.js';

export const SERVER_DRIVERS = ['pg', 'data-api'] as const;

const POLLING = { timeout: 60_000, interval: 10 };

/** Another session of the project's database, which has run `script`. */
export async function neighbour({ url }: Pick<TestProject, 'url'>, script = '') {
  const client = new pg.Client({ connectionString: url, application_name: 'neighbour' }).on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(script);
  return async (text: string) => (await client.query<unknown[]>({ text, rowMode: 'array' })).rows;
}

/** The project's database once more, with other time-outs. */
export function withLocks(project: TestProject, locks: LockOptions) {
  const { standIn, url = '', root } = project;
  const database: Database = standIn
    ? openDataApi({ ...standIn.cluster, client: standIn.client, ...locks })
    : openPg({ url }, locks);
  onTestFinished(() => database.close());
  return { database, cli: bareCli({ cwd: root, env: { HOME: root }, stores: { database } }) };
}

/** The transactions of the project's database that wait for a lock. */
export async function waiters({ sql }: Pick<TestProject, 'sql'>, condition = 'true'): Promise<string[]> {
  const rows = await sql(`
    select virtualtransaction from pg_locks
    where not granted and database = (select oid from pg_database where datname = current_database()) and ${condition}`);
  return rows.map(([id]) => id ?? '');
}

/** Returns when this many different transactions have been seen waiting. */
export async function untilWaited(project: Pick<TestProject, 'sql'>, times = 1, condition = 'true'): Promise<void> {
  const seen = new Set<string>();
  const count = async () => {
    for (const id of await waiters(project, condition)) seen.add(id);
    return seen.size;
  };
  await expect.poll(count, POLLING).toBeGreaterThanOrEqual(times);
}

export async function untilNobodyWaits(project: Pick<TestProject, 'sql'>): Promise<void> {
  await expect.poll(() => waiters(project), POLLING).toEqual([]);
}
