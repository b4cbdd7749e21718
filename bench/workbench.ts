import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Row } from '../lib/database/database.js';
import { CANONICAL_SETTINGS } from '../lib/database/settings.js';
import { sql } from '../lib/database/sql.js';
import {
  type Database,
  ledgerApprovals,
  loadProject,
  openArchive,
  openPg,
  openSession,
  type RunRequest,
  runProject,
} from '../lib/index.js';

/** A second snapshot, which makes a run take a cut. Its own time is not counted. */
export const COMPANION = 'companion';

/** A database and a folder of a benchmark's own. */
export interface Workbench {
  readonly url: string;
  readonly root: string;
  readonly database: Database;
  sql(script: string): Promise<readonly Row[]>;
  write(files: Readonly<Record<string, string>>): void;
  /** The time of the run's one node and of its cut, in ms. It leaves out the archive, which has its own benchmark. */
  timeNode(request: RunRequest): Promise<number>;
}

export async function withWorkbench<T>(
  work: (bench: Workbench) => Promise<T>,
  serverUrl: string | undefined = process.env.ANNALS_BENCH_DB,
): Promise<T> {
  if (!serverUrl)
    throw new Error('Run this with npm run bench, or set ANNALS_BENCH_DB to the URL of a PostgreSQL server.');
  const name = `annals_bench_${randomBytes(4).toString('hex')}`;
  const url = Object.assign(new URL(serverUrl), { pathname: name }).href;
  const server = openPg({ url: serverUrl });
  await server.executeAlone(`create database ${name}`);
  const root = mkdtempSync(join(tmpdir(), 'annals-bench-'));
  const database = openPg({ url });
  try {
    return await work({
      url,
      root,
      database,
      sql: async (script) => (await database.execute([script], { settings: CANONICAL_SETTINGS })).rows,
      write: (files) => {
        for (const [file, content] of Object.entries(files)) {
          mkdirSync(dirname(join(root, file)), { recursive: true });
          writeFileSync(join(root, file), content);
        }
      },
      timeNode: (request) => timeNode(root, database, request),
    });
  } finally {
    await database.close();
    await server.executeAlone(`drop database ${name} with (force)`);
    await server.close();
    rmSync(root, { recursive: true });
  }
}

async function timeNode(root: string, database: Database, request: RunRequest): Promise<number> {
  const project = await loadProject(root, { env: {} });
  const storesWith = async (archive: string) => ({
    database,
    approvals: ledgerApprovals(database),
    archive: await openArchive(archive, root),
  });
  await openSession(project, await storesWith('.annals/archive'));
  const { run, status, nodes } = await runProject(project, await storesWith('none'), request);
  const measured = nodes.filter(({ name }) => name !== COMPANION);
  assert.ok(status === 'success' && measured.length === 1, JSON.stringify(nodes));
  const [[cut] = []] = await database.query(
    sql`select coalesce(sum(ms), 0)::text from annals.entries where run_id = ${run}::uuid and kind = 'cut'`,
  );
  return (measured[0]?.ms ?? Number.NaN) + Number(cut);
}

export async function timed(work: () => unknown): Promise<number> {
  const started = performance.now();
  await work();
  return Math.round(performance.now() - started);
}

export function median(values: readonly number[]): number {
  return [...values].sort((one, other) => one - other)[values.length >> 1] ?? Number.NaN;
}

export function ratio(numerator: number, denominator: number): number {
  return Number((numerator / denominator).toFixed(2));
}

/** Measures that many times, one after the other. */
export async function medianOf(rounds: number, measure: () => Promise<number>): Promise<number> {
  const figures: number[] = [];
  for (let round = 0; round < rounds; round++) figures.push(await measure());
  return median(figures);
}
