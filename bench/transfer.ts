// 1M rows of five columns between two PostgreSQL servers, under a contract with a primary key and five more rules. It
// compares the CLI's whole command with psql piping COPY into the same empty table, and takes its peak memory. It
// starts the servers that ANNALS_BENCH_DB and ANNALS_BENCH_TARGET_DB do not name.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { findPostgres, startPostgres } from '../test/support/servers.js';
import { KEYS, ROUNDS } from './items.js';
import { median, ratio, timed, type Workbench, withWorkbench } from './workbench.js';

const COLUMNS = 'customer_id bigint, score numeric(3, 2), segment text, email text, updated_at timestamptz';
const DIGEST = 'select count(*), sum(hashtextextended(features::text, 0)) from features';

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

interface Measured {
  readonly ms: number;
  readonly megabytes: number;
}

async function withServer(url: string | undefined, work: (bench: Workbench) => Promise<void>): Promise<void> {
  const programs = findPostgres();
  const own = url === undefined && programs ? await startPostgres(programs, undefined, tmpdir()) : undefined;
  assert(url ?? own, "Install PostgreSQL's server, or set ANNALS_BENCH_DB and ANNALS_BENCH_TARGET_DB.");
  await withWorkbench(work, url ?? own?.url).finally(own?.stop);
}

function copyPipe(source: Workbench, target: Workbench): void {
  const pipe = 'psql -Xq "$1" -c "copy features to stdout" | psql -Xq "$2" -c "copy features from stdin"';
  execFileSync('sh', ['-c', pipe, 'sh', source.url, target.url]);
}

/** The whole command, from the start of Node. It must write just `written` rows, and leave the tables equal. */
async function transfer(source: Workbench, target: Workbench, written: number): Promise<Measured> {
  const argv = ['--import', REPORT_MEMORY, 'dist/annals.js', 'transfer', 'hot', '--project', source.root, '--json'];
  const env = { ...process.env, ANNALS_DB: source.url, HOT_DB_URL: target.url };
  const started = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, argv, { env, encoding: 'utf8' });
  const ms = Math.round(performance.now() - started);
  assert.equal(status, 0, stdout + stderr);
  assert.equal(JSON.parse(stdout).nodes[0].opened, written);
  const [sent, arrived] = await Promise.all([source.sql(DIGEST), target.sql(DIGEST)]);
  assert.deepEqual(arrived, sent);
  return { ms, megabytes: Math.round(Number(/maxRSS (\d+)/.exec(stderr)?.[1]) / 1024) };
}

async function measure(source: Workbench, target: Workbench): Promise<void> {
  source.write(FILES);
  await target.sql(`create table features (${COLUMNS}, primary key (customer_id))`);
  await source.sql(`
    create table features (${COLUMNS});
    insert into features
    select id, id % 100 / 100.0, case id % 2 when 0 then 'retail' else 'trade' end, md5(id::text) || '@example.com',
      timestamptz '2026-01-01Z' + id * interval '1.000001 s'
    from generate_series(1, ${KEYS}) as id`);
  await source.database.executeAlone('vacuum analyze features');

  const pipes: number[] = [];
  const cases = { 'empty target': [] as Measured[], '1% changed': [] as Measured[] };
  for (let round = 0; round < ROUNDS; round++) {
    await target.sql('truncate features');
    pipes.push(await timed(() => copyPipe(source, target)));
    await target.sql('truncate features');
    cases['empty target'].push(await transfer(source, target, KEYS));
    await source.sql(`update features set score = 1 where customer_id % 100 = ${round}`);
    await Promise.all([source, target].map(({ database }) => database.executeAlone('vacuum analyze features')));
    cases['1% changed'].push(await transfer(source, target, KEYS / 100));
  }

  const pipe = median(pipes);
  console.log(
    `${KEYS} rows. Medians of ${ROUNDS}, and the most memory. The pipe took ${pipe} ms (${pipes.join(', ')}).`,
  );
  console.table(
    Object.entries(cases).map(([name, runs]) => {
      const times = runs.map(({ ms }) => ms);
      const MB = Math.max(...runs.map(({ megabytes }) => megabytes));
      return { name, ms: median(times), '× the pipe': ratio(median(times), pipe), MB, runs: times.join(', ') };
    }),
  );
}

await withServer(process.env.ANNALS_BENCH_DB, (source) =>
  withServer(process.env.ANNALS_BENCH_TARGET_DB, (target) => measure(source, target)),
);
