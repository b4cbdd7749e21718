// npm run bench [NAME…] runs the named benchmarks, or all. It starts a PostgreSQL server for them, with fsync off and 1
// GB of shared_buffers, unless ANNALS_BENCH_DB names one.
//
// DBT names an executable of dbt to compare with. ANNALS_BENCH_KEYS scales the data, in place of 1M, and
// ANNALS_BENCH_ROUNDS sets another number of runs than three. Each benchmark's file starts with its method.
import { spawnSync } from 'node:child_process';
import { appendFile } from 'node:fs/promises';
import { cpus, tmpdir, totalmem } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findPostgres, type Server, startPostgres } from '../test/support/servers.js';

const NAMES = [
  'snapshots',
  'growth',
  'capture',
  'commands',
  'report',
  'tracking',
  'explain',
  'restatements',
  'archive',
  'memory',
  'large-values',
  'transfer',
  'gates',
  'console',
];

const asked = process.argv.slice(2);
const unknown = asked.find((name) => !NAMES.includes(name));
if (unknown) throw new Error(`There is no benchmark ${unknown}. There are: ${NAMES.join(', ')}.`);

async function server(): Promise<Server> {
  const url = process.env.ANNALS_BENCH_DB;
  if (url) return { url, stop: () => Promise.resolve() };
  const programs = findPostgres();
  if (!programs) throw new Error("Install PostgreSQL's server, or set ANNALS_BENCH_DB.");
  const prepare = (data: string): Promise<void> => appendFile(join(data, 'postgresql.conf'), 'shared_buffers = 1GB\n');
  return startPostgres(programs, prepare, tmpdir());
}

const { url, stop } = await server();
try {
  console.log(
    `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
  );
  for (const name of asked.length > 0 ? asked : NAMES) {
    console.log(`\n== ${name}`);
    const script = fileURLToPath(new URL(`./${name}.ts`, import.meta.url));
    const env = { ...process.env, ANNALS_BENCH_DB: url };
    if (spawnSync(process.execPath, ['--import', 'tsx', script], { env, stdio: 'inherit' }).status !== 0)
      process.exitCode = 1;
  }
} finally {
  await stop();
}
