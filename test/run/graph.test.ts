import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { DRIVERS } from '../support/databases.js';
import { snapshotOf, sources, testProject } from '../support/project.js';

const statuses = (stdout: string) =>
  Object.fromEntries(JSON.parse(stdout).nodes.map(({ name, status }) => [name, status]));

it('skips what depends on a failed node, and goes on with the rest', async () => {
  const project = await testProject({
    files: {
      'models/broken.sql': "{{ config(materialized='table') }} select 1 / 0 as n",
      'models/child.sql': "select * from {{ ref('broken') }}",
      'models/grandchild.sql': "select * from {{ ref('child') }}",
      'models/other.sql': 'select 1 as n',
    },
  });
  const { status, stdout } = await project.cli('build', '--json');

  expect(status).toBe(1);
  expect(statuses(stdout)).toEqual({ broken: 'error', child: 'skipped', grandchild: 'skipped', other: 'success' });
  const recorded = await project.annals('runs', JSON.parse(stdout).run.slice(0, 8));
  expect(recorded).toMatchObject({
    status: 'error',
    command: 'build',
    nodes: expect.arrayContaining(JSON.parse(stdout).nodes),
  });
});

it('judges tests by their thresholds, and stores failures when asked', async () => {
  const test = (config: string) => `{{ config(${config}) }} select * from {{ source('app', 'orders') }} where id > 1`;
  const project = await testProject({
    files: {
      ...sources('orders'),
      'tests/fails.sql': test("store_failures=true, schema='audit'"),
      'tests/warns.sql': test("error_if='>5'"),
      'tests/only_warns.sql': test("severity='warn'"),
      'tests/passes.sql': test("error_if='>5', warn_if='>2'"),
      'tests/limited.sql': test("limit=1, error_if='>1', warn_if='>1'"),
      'tests/summed.sql': test("fail_calc='sum(id)', error_if='=5'"),
      'tests/no_count.sql': test("fail_calc='sum(id) filter (where false)'"),
      'tests/fraction.sql': test("fail_calc='avg(id)', error_if='>5', warn_if='>5'"),
      'tests/unnamed.sql': 'select 1, 1 where false;',
    },
  });
  await project.sql('create table app.orders as select generate_series(1, 3) as id');

  expect(statuses((await project.cli('test', '--json')).stdout)).toEqual({
    fails: 'fail',
    warns: 'warn',
    only_warns: 'warn',
    passes: 'pass',
    limited: 'pass',
    summed: 'fail',
    no_count: 'error',
    fraction: 'error',
    unnamed: 'pass',
  });
  expect(await project.sql('select id from analytics_audit.fails order by id')).toEqual([['2'], ['3']]);
});

it('runs on-run-start and on-run-end once, and no node after a failed start', async () => {
  const hooks = (start: string) =>
    JSON.stringify({
      name: 'shop',
      'on-run-start': start,
      'on-run-end': "insert into app.log values ('{{ results | map(attribute='status') | join }}')",
    });
  const project = await testProject({
    files: { 'dbt_project.yml': hooks("insert into app.log values ('start')"), 'models/one.sql': 'select 1 as n' },
  });
  await project.sql('create table app.log (what text)');
  await project.annals('run', '--run-key', 'k');
  await project.annals('run', '--run-key', 'k');
  expect(await project.sql('table app.log')).toEqual([['start'], ['success']]);

  project.write({ 'dbt_project.yml': hooks('select 1 / 0') });
  expect(statuses((await project.cli('run', '--json')).stdout)).toMatchObject({
    'shop-on-run-start-0': 'error',
    one: 'skipped',
  });
});

it("uses annals.yml's time zone for the clock", async () => {
  const project = await testProject({
    files: {
      ...snapshotOf('orders', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
      'annals.yml': 'timezone: Asia/Tokyo',
    },
  });
  await project.sql('create table app.orders as select 1 as id');
  await project.annals('snapshot', '--at', '2025-01-01T00:00:00Z');
  await project.sql('insert into app.orders values (2)');
  await project.annals('snapshot', '--at', '2025-01-02');

  expect(await project.sql('select dbt_valid_from from analytics.orders_snapshot order by id')).toEqual([
    ['2025-01-01 09:00:00'],
    ['2025-01-02 00:00:00'],
  ]);
});

describe.each(DRIVERS)('a dry run on %s', (driver) => {
  const files = {
    ...sources('orders'),
    'models/staged.sql': "{{ config(post_hook='vacuum') }} select * from {{ source('app', 'orders') }}",
    'snapshots/kept.sql':
      "{{ config(unique_key='id', strategy='check', check_cols='all') }} select * from {{ ref('staged') }}",
    'seeds/rates.csv': 'rate\n1\n',
  };

  it('prints the SQL and the counts of a first run, and leaves nothing, not even a ledger', async () => {
    const project = await testProject({ files, driver });
    await project.sql('create table app.orders as select generate_series(1, 3) as id');
    const { status, stdout } = await project.cli('build', '--dry-run');

    expect(status).toBe(0);
    expect(stdout).toContain('create table "analytics"."kept" as\nselect');
    expect(stdout).toMatch(/kept +3 opened/);
    expect(await project.sql("select nspname from pg_namespace where nspname in ('annals', 'analytics')")).toEqual([]);
    expect(existsSync(join(project.root, '.annals', 'archive'))).toBe(false);
  });

  it('counts what a later run would write, past a node that fails', async () => {
    const project = await testProject({ files, driver });
    await project.sql('create table app.orders as select generate_series(1, 3) as id');
    await project.annals('build');
    await project.sql('insert into app.orders values (4)');
    project.write({ 'models/a_broken.sql': 'select nothing' });
    const { nodes } = JSON.parse((await project.cli('build', '--dry-run', '--json')).stdout);

    expect(nodes).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ name: 'kept', opened: 1 }),
        expect.objectContaining({ name: 'a_broken', status: 'error' }),
      ]),
    );
    expect(await project.sql('select (select count(*) from analytics.kept), count(*) from annals.runs')).toEqual([
      ['3', '1'],
    ]);
  });
});
