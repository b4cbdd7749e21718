// A report of 1M rows in 120 periods, one of which changes: what is stored, and the run's time against the model's.
//   ANNALS_BENCH_DB=postgres://user@localhost/postgres npx tsx bench/report.ts [ROWS]
// The role must be able to create a database. The script makes one, and drops it at the end.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { ledgerApprovals } from '../lib/approvals/ledger-approvals.js';
import { openArchive } from '../lib/archive/open-archive.js';
import type { Database } from '../lib/database/database.js';
import { openPg } from '../lib/database/pg-database.js';
import { CANONICAL_SETTINGS } from '../lib/database/settings.js';
import { loadProject } from '../lib/project/load-project.js';
import { runProject } from '../lib/run/run-project.js';

const ROWS = Number(process.argv[2] ?? 1_000_000);
const PERIODS = 120;
const ROUNDS = 5;

/** As in the income story: revenue less the sum of the costs, from two snapshots. */
const FILES = {
  'dbt_project.yml': 'name: bench',
  'annals.yml': 'reports: {income: {model: fct_income, period: month, key: [product], ignore: [run_timestamp]}}',
  'models/sources.yml': 'sources: [{name: app, tables: [{name: revenues}, {name: costs}]}]',
  'snapshots/all.yml': JSON.stringify({
    snapshots: ['revenues', 'costs'].map((table) => ({
      name: `${table}_snapshot`,
      relation: `source('app', '${table}')`,
      config: { unique_key: 'id', strategy: 'check', check_cols: 'all' },
    })),
  }),
  'models/fct_income.sql': `
    {{ config(materialized='table') }}
    select month, product, revenue, revenue - coalesce(sum(cost), 0) as income,
      '{{ run_started_at }}'::timestamp as run_timestamp
    from {{ ref('revenues_snapshot') }} as revenues
    left join (select * from {{ ref('costs_snapshot') }} where dbt_valid_to is null) as costs using (month, product)
    where revenues.dbt_valid_to is null
    group by month, product, revenue`,
};

const SOURCES = `
  create schema app;
  create table app.revenues as
  select id, (date '2015-01-01' + id % ${PERIODS} * interval '1 month')::date as month,
    'product ' || id / ${PERIODS} as product, (id % 99991 / 100.0)::numeric(12, 2) as revenue
  from generate_series(1, ${ROWS}) as id;
  create table app.costs as select id, month, product, (revenue / 3)::numeric(12, 2) as cost from app.revenues where id % 10 = 0`;

async function measure(database: Database, root: string): Promise<void> {
  const execute = (script: string) => database.execute([script], { settings: CANONICAL_SETTINGS });
  for (const [name, content] of Object.entries(FILES)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  const project = await loadProject(root, { env: {}, vars: {} });
  const stores = { database, archive: await openArchive('archive', root), approvals: ledgerApprovals(database) };
  const run = async (command: 'snapshot' | 'run') => {
    const started = performance.now();
    const { status, nodes } = await runProject(project, stores, { command }, {});
    assert.equal(status, 'success', JSON.stringify(nodes));
    const [model, report] = ['model', 'report'].map((kind) => nodes.find((node) => node.kind === kind));
    return {
      total: Math.round(performance.now() - started),
      model: model?.ms ?? 0,
      report: report?.ms ?? 0,
      stored: report?.opened,
    };
  };

  await execute(SOURCES);
  await run('snapshot');
  await database.executeAlone('vacuum analyze');
  const results = [{ round: 'first versions', ...(await run('run')) }];
  for (let round = 1; round <= ROUNDS; round++) {
    await execute(`update app.revenues set revenue = revenue + 1 where id = ${round}`);
    await run('snapshot');
    const result = await run('run');
    assert.equal(result.stored, Math.floor((ROWS - round) / PERIODS) + 1, 'only the changed period is stored');
    results.push({ round: 'one period changed', ...result });
  }
  console.table(results);
  const started = performance.now();
  await execute('create table app.copy as select * from analytics.fct_income');
  console.log(
    `For scale, the cheapest model of these rows, a plain copy, takes ${Math.round(performance.now() - started)} ms.`,
  );
  const ratios = results.slice(1).map(({ total, model }) => total / model);
  const median = ratios.sort((one, other) => one - other)[ROUNDS >> 1] ?? Number.NaN;
  console.log(
    `Times in ms. The whole run, archive included, takes ${median.toFixed(2)} times the model (median; goal 2).`,
  );
  if (!(median <= 2)) process.exitCode = 1;
}

const url = process.env.ANNALS_BENCH_DB;
if (!url) throw new Error('Set ANNALS_BENCH_DB to the URL of a PostgreSQL server.');
const name = `annals_bench_${randomBytes(4).toString('hex')}`;
const server = openPg({ url });
await server.executeAlone(`create database ${name}`);
const root = mkdtempSync(join(tmpdir(), 'annals-bench-'));
const database = openPg({ url: Object.assign(new URL(url), { pathname: name }).href });
try {
  await measure(database, root);
} finally {
  await database.close();
  await server.executeAlone(`drop database ${name} with (force)`);
  await server.close();
  rmSync(root, { recursive: true });
}
