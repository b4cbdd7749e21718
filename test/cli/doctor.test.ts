import { expect, it } from 'vitest';
import { snapshotOf, sources, type TestProject, testProject } from '../support/project.js';

async function complaints(project: TestProject) {
  const { findings } = JSON.parse((await project.cli('doctor', '--json')).stdout);
  return findings.filter(({ status }) => status !== 'ok').map(({ message, fix }) => `${message} ${fix}`);
}

it('finds nothing in a sound project, and leaves no trace', async () => {
  const project = await testProject({
    files: snapshotOf('orders', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
  });
  await project.sql('create table app.orders as select generate_series(1, 30) as id');
  expect(await complaints(project)).toEqual([]);
  expect(await project.sql("select to_regnamespace('annals')::text")).toEqual([[null]]);
  await project.annals('build');
  expect(await complaints(project)).toEqual([]);
});

it('does not say of a snapshot that dbt wrote that it has not run', async () => {
  const project = await testProject({
    files: snapshotOf('orders', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
  });
  await project.sql(
    'create table app.orders (id int); create schema analytics; create table analytics.orders_snapshot ()',
  );
  expect((await project.cli('doctor')).stdout).toContain('Its table exists, and annals has not run it yet.');
});

it('names a missing source, and prints the grant for one that cannot be read', async () => {
  const project = await testProject({ files: sources('absent', 'secret') });
  await project.sql('create table app.secret (id int); revoke all on app.secret from current_user');

  expect(await complaints(project)).toEqual([
    expect.stringContaining('The source app.absent does not exist'),
    expect.stringContaining('grant select on "app"."secret" to'),
  ]);
  expect((await project.cli('doctor')).status).toBe(1);
});

it('finds a checked column that alone makes most versions', async () => {
  const project = await testProject({
    files: snapshotOf('orders', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
  });
  await project.sql('create table app.orders as select generate_series(1, 30) as id, 0 as price, 0 as views');
  for (const change of ['price = 0', 'views = views + 1', 'views = views + 1, price = id / 30']) {
    await project.sql(`update app.orders set ${change}`);
    await project.annals('snapshot');
  }
  expect(await complaints(project)).toEqual([expect.stringMatching(/^views alone made 98%.*check_except: \[views\]/)]);
});

it('finds an updated_at that misses changes, a watermark without an index, and a key without one', async () => {
  const config = {
    unique_key: "concat(id, '')",
    strategy: 'timestamp',
    updated_at: 'at',
    meta: { annals: { watermark: '1h' } },
  };
  const project = await testProject({ files: snapshotOf('orders', config) });
  await project.sql(
    "create table app.orders as select generate_series(1, 3) as id, 'new' as status, timestamp '2025-01-01' as at",
  );
  await project.annals('snapshot');
  await project.sql("update app.orders set status = 'paid' where id = 1; update app.orders set at = null where id = 2");

  expect(await complaints(project)).toEqual([
    expect.stringContaining('has no index, so each run reads all its history'),
    expect.stringContaining('create index concurrently on "app"."orders" ("at");'),
    expect.stringContaining("1 of the source's rows changed while it did not advance"),
    expect.stringContaining("null in 1 of the source's rows"),
  ]);
});

it('finds an append-only model that a full refresh would empty', async () => {
  const model = (config: string) => `{{ config(materialized='incremental', ${config}) }} select 1 as id`;
  const project = await testProject({
    files: {
      'models/log.sql': model(''),
      'models/kept.sql': model('full_refresh=false'),
      'models/latest.sql': model("unique_key='id'"),
    },
  });
  expect(await complaints(project)).toEqual([expect.stringContaining('set full_refresh: false in models/log.sql')]);
});

it('finds a schedule that synth would refuse, and tells a report on a source to track it', async () => {
  const project = await testProject({
    files: {
      ...snapshotOf('orders', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
      'models/total.sql': "select count(*) from {{ source('app', 'orders') }}",
      'annals.yml': "{jobs: {nightly: {schedule: '0 4 * * *'}}, reports: {totals: {model: total}}}",
    },
  });
  await project.sql('create table app.orders (id int)');
  expect(await complaints(project)).toEqual([
    expect.stringContaining('track: true'),
    expect.stringContaining('Write cron(0 4 * * ? *)'),
  ]);
});
