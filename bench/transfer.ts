// 1M rows to another PostgreSQL under a contract: the CLI's time and memory, against a COPY pipe of two psql.
//   npm run build && ANNALS_BENCH_DB=postgres://user@localhost/postgres npx tsx bench/transfer.ts [ROWS]
// ANNALS_BENCH_TARGET_DB names a second server. Each role must be able to create a database, which is dropped at the end.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const ROWS = Number(process.argv[2] ?? 1_000_000);
const ROUNDS = 3;
const COLUMNS = 'customer_id bigint, score numeric(3, 2), segment text, email text, updated_at timestamptz';

const CONTRACT = {
  ...{ apiVersion: 'v3.1.0', kind: 'DataContract', id: 'hot', version: '1.0.0', status: 'active' },
  schema: [
    {
      name: 'features',
      properties: [
        { name: 'customer_id', logicalType: 'integer', primaryKey: true, required: true },
        { name: 'score', logicalType: 'number', required: true, logicalTypeOptions: { minimum: 0, maximum: 1 } },
        {
          name: 'segment',
          logicalType: 'string',
          quality: [{ metric: 'invalidValues', arguments: { validValues: ['retail', 'trade'] }, mustBe: 0 }],
        },
        { name: 'email', logicalType: 'string' },
        { name: 'updated_at', logicalType: 'timestamp' },
      ],
      quality: [{ metric: 'rowCount', mustBeGreaterThan: 0 }],
    },
  ],
};

const FILES = {
  'dbt_project.yml': 'name: bench',
  'annals.yml': `
    connections: {hot: {url_env: HOT_DB_URL}}
    transfers: {hot: {from: public.features, to: {connection: hot, table: features}, delete_stale: true}}`,
  'contracts/hot.odcs.yaml': JSON.stringify(CONTRACT),
};

const REPORT_MEMORY =
  "data:text/javascript,process.on('exit', () => console.error('maxRSS', process.resourceUsage().maxRSS))";

const server = process.env.ANNALS_BENCH_DB;
assert(server, 'Set ANNALS_BENCH_DB to the URL of a PostgreSQL server.');
const name = `annals_bench_${randomBytes(4).toString('hex')}`;
const sides = [server, process.env.ANNALS_BENCH_TARGET_DB ?? server].map((admin, index) => {
  const database = `${name}_${index}`;
  return { admin, database, url: Object.assign(new URL(admin), { pathname: database }).href };
});
const [source = '', target = ''] = sides.map(({ url }) => url);
const root = mkdtempSync(join(tmpdir(), 'annals-bench-'));

function psql(url: string, script: string): string {
  return execFileSync('psql', ['-XqAt', '-v', 'ON_ERROR_STOP=1', url], { input: script, encoding: 'utf8' }).trim();
}

function copyPipe(): number {
  const start = performance.now();
  const pipe = 'psql -Xq "$1" -c "copy features to stdout" | psql -Xq "$2" -c "copy features from stdin"';
  execFileSync('sh', ['-c', pipe, 'sh', source, target]);
  return (performance.now() - start) / 1000;
}

function transfer(): { seconds: number; megabytes: number; written: number } {
  const start = performance.now();
  const command = ['--import', REPORT_MEMORY, 'dist/annals.js', 'transfer', 'hot', '--project', root, '--json'];
  const env = { ...process.env, ANNALS_DB: source, HOT_DB_URL: target };
  const { status, stdout, stderr } = spawnSync(process.execPath, command, { env, encoding: 'utf8' });
  const seconds = (performance.now() - start) / 1000;
  assert.equal(status, 0, stdout + stderr);
  const digest = 'select count(*), sum(hashtextextended(features::text, 0)) from features';
  assert.equal(psql(target, `set timezone = 'UTC'; ${digest}`), psql(source, `set timezone = 'UTC'; ${digest}`));
  const megabytes = Math.round(Number(/maxRSS (\d+)/.exec(stderr)?.[1]) / 1024);
  return { seconds, megabytes, written: JSON.parse(stdout).nodes[0].opened };
}

function show(what: string, { seconds, megabytes, written }: ReturnType<typeof transfer>, copy: number): void {
  console.log(
    `${what}: ${seconds.toFixed(1)} s, ${(seconds / copy).toFixed(1)}× the pipe, ${megabytes} MB, ${written} rows written`,
  );
}

try {
  mkdirSync(join(root, 'contracts'));
  for (const [file, text] of Object.entries(FILES)) writeFileSync(join(root, file), text);
  for (const { admin, database } of sides) psql(admin, `create database ${database}`);
  psql(target, `create table features (${COLUMNS}, primary key (customer_id))`);
  psql(
    source,
    `create table features (${COLUMNS});
     insert into features
     select id, id % 100 / 100.0, case id % 2 when 0 then 'retail' else 'trade' end, md5(id::text) || '@example.com',
       timestamptz '2026-01-01Z' + id * interval '1.000001 s'
     from generate_series(1, ${ROWS}) as id;
     vacuum analyze features`,
  );

  let copy = 0;
  for (let round = 1; round <= ROUNDS; round++) {
    psql(target, 'truncate features');
    copy = copyPipe();
    console.log(`COPY pipe: ${copy.toFixed(1)} s`);
    psql(target, 'truncate features');
    show('into an empty table', transfer(), copy);
  }
  psql(source, 'update features set score = 1 where customer_id % 100 = 0');
  show('1% changed', transfer(), copy);
} finally {
  rmSync(root, { recursive: true, force: true });
  for (const { admin, database } of sides) psql(admin, `drop database if exists ${database} with (force)`);
}
