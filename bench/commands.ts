// A whole command of the built CLI on 20 small snapshots with one thread, the parse of 1,000 models, two seeds, and the
// size and import time of each function's bundle. The parse and the seeds are single runs.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { loadProject } from '../lib/index.js';
import { DBT, runDbt } from './dbt.js';
import { KEYS, ROUNDS } from './items.js';
import { median, medianOf, ratio, timed, withWorkbench } from './workbench.js';

/** dbt inserts a seed's rows from Python, and would take many minutes over them all. */
const DBT_SEED_ROWS = KEYS / 20;

const results: Record<string, Record<string, number>> = {};
const numbered = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

function record(name: string, annals: number, dbt?: number): void {
  results[name] = dbt === undefined ? { annals } : { annals, dbt, 'dbt / annals': ratio(dbt, annals) };
}

await withWorkbench(async (bench) => {
  const tables = numbered(20).map((index) => `t${index}`);
  const snapshots = tables.map((name) => ({
    name: `${name}_snapshot`,
    relation: `source('app', '${name}')`,
    config: { unique_key: 'id', strategy: 'check', check_cols: 'all' },
  }));
  bench.write({
    'dbt_project.yml': 'name: bench',
    'snapshots/all.yml': JSON.stringify({
      snapshots,
      sources: [{ name: 'app', tables: tables.map((name) => ({ name })) }],
    }),
  });
  await bench.sql('create schema app');
  for (const name of tables)
    await bench.sql(`create table app.${name} as select id, md5(id::text) as name from generate_series(1, 100) as id`);
  const argv = [resolve('dist/annals.js'), 'snapshot', '--project', bench.root, '--db', bench.url, '--threads', '1'];
  const annals = (): Promise<number> => timed(() => execFileSync(process.execPath, argv));
  const dbt = async (): Promise<number> => (await runDbt(bench, 'snapshot', '--threads', '1')).command;
  await annals();
  if (DBT) await dbt();
  record(
    '20 small snapshots, nothing changed',
    await medianOf(ROUNDS, annals),
    DBT ? await medianOf(ROUNDS, dbt) : undefined,
  );
});

await withWorkbench(async (bench) => {
  const model = (index: number): string =>
    `{{ config(tags=['daily']) }}\nselect id{% for n in range(5) %}, {{ n }} as c{{ n }}{% endfor %}\n` +
    (index === 0 ? 'from (select 1 as id) as one' : `from {{ ref('m${index >> 1}') }}`);
  bench.write({
    'dbt_project.yml': 'name: bench',
    ...Object.fromEntries(numbered(1000).map((index) => [`models/m${index}.sql`, model(index)])),
  });
  record('parse of 1,000 models, in a cold process', await timed(() => loadProject(bench.root, { env: {} })));
});

for (const rows of [DBT_SEED_ROWS, KEYS]) {
  await withWorkbench(async (bench) => {
    const lines = numbered(rows).map(
      (id) =>
        `${id},item ${id},category ${id % 100},new,${id % 999}.25,${id % 1000},true,2020-01-01,2025-01-01 10:00:00`,
    );
    bench.write({
      'dbt_project.yml': 'name: bench',
      'seeds/items.csv': `id,name,category,status,price,quantity,is_active,since,updated_at\n${lines.join('\n')}\n`,
    });
    const annals = await bench.timeNode({ command: 'seed' });
    assert.deepEqual(await bench.sql('select count(*) from analytics.items'), [[String(rows)]]);
    record(
      `seed of ${rows} rows, one run`,
      annals,
      DBT && rows === DBT_SEED_ROWS ? (await runDbt(bench, 'seed')).node : undefined,
    );
  });
}

console.log(`Times in ms, medians of ${ROUNDS} unless said.`);
console.table(results);

const bundles = readdirSync('dist/lambdas').map((file) => {
  const path = resolve('dist/lambdas', file);
  const script = `const start = performance.now(); await import(${JSON.stringify(path)}); console.log(Math.round(performance.now() - start))`;
  const importMs = numbered(7).map(() =>
    Number(execFileSync(process.execPath, ['--no-warnings', '--input-type=module', '--eval', script])),
  );
  return { file, KB: Math.round(statSync(path).size / 1024), 'import ms': median(importMs) };
});
console.table(bundles);
