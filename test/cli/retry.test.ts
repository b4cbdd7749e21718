import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { type Files, type ProjectOptions, snapshotOf, testProject } from '../support/project.js';

async function project(files: Files, options: ProjectOptions = {}) {
  const opened = await testProject({ files, ...options });
  const text = (folder = 'target') => readFileSync(join(opened.root, folder, 'run_results.json'), 'utf8');
  const file = (folder?: string) => JSON.parse(text(folder));
  const statuses = () =>
    Object.fromEntries(
      file().results.map((result: Record<string, string>) => [result.unique_id?.split('.')[2], result.status]),
    );
  return { ...opened, text, file, statuses };
}

const MODELS = {
  'models/first.sql': "{{ config(materialized='table') }} select id from app.ids",
  'models/second.sql': "select id, {{ var('n', 0) }} as n from {{ ref('first') }}",
  'models/first.yml': 'models: [{name: first, columns: [{name: id, data_tests: [not_null]}]}]',
};

describe('run_results.json', () => {
  it("has each run hook's SQL, under its package's name", async () => {
    const { annals, file } = await project({
      'dbt_project.yml': 'name: shop\non-run-end: "select {{ results | length }}"',
      'dbt_packages/kit/dbt_project.yml': 'name: kit\non-run-end: select 2',
      'models/a.sql': 'select 1 as id',
    });
    await annals('run');
    expect(file().results.slice(1)).toMatchObject([
      { unique_id: 'operation.kit.kit-on-run-end-0', compiled: true, compiled_code: 'select 2' },
      { unique_id: 'operation.shop.shop-on-run-end-0', compiled_code: 'select 1', message: 'shop.on-run-end.0 passed' },
    ]);
  });

  it("has each node in dbt's schema, and a failed test's count", async () => {
    const { sql, cli, file } = await project(MODELS);
    await sql('create table app.ids as select null::int as id from generate_series(1, 2)');
    const { stdout } = await cli('build', '--json');
    expect(file().metadata).toMatchObject({
      dbt_schema_version: 'https://schemas.getdbt.com/dbt/run-results/v6.json',
      invocation_id: JSON.parse(stdout).run,
    });
    expect(file().args).toMatchObject({ which: 'build', select: [], vars: {} });
    const times = { started_at: expect.stringMatching(/Z$/), completed_at: expect.stringMatching(/Z$/) };
    expect(file().results).toEqual([
      {
        unique_id: 'model.shop.first',
        status: 'success',
        timing: ['compile', 'execute'].map((name) => ({ name, ...times })),
        thread_id: 'Thread-1 (worker)',
        execution_time: expect.any(Number),
        adapter_response: { _message: 'SELECT 2', code: 'SELECT', rows_affected: 2 },
        message: 'SELECT 2',
        failures: null,
        batch_results: null,
        compiled: true,
        compiled_code: ' select id from app.ids',
        relation_name: expect.stringMatching(/^"\w+"."analytics"."first"$/),
      },
      expect.objectContaining({ status: 'fail', failures: 2, relation_name: null }),
      expect.objectContaining({ unique_id: 'model.shop.second', status: 'skipped', compiled: false, timing: [] }),
    ]);
  });

  it('goes where it is told, holds no secret, and fails no run', async () => {
    const { root, write, cli, annals, text } = await project(
      { 'models/a.sql': "select '{{ env_var('PII_SALT') }}' as salt, '{{ var('api_token', '') | length }}' as n" },
      { env: { PII_SALT: 'pepper-and-salt' } },
    );
    await annals('run', '--dry-run');
    await annals('run', '--no-write-json');
    expect(existsSync(join(root, 'target'))).toBe(false);
    await annals('run', '--target-path', 'out', '--vars', '{api_token: open-sesame, copy: pepper-and-salt}');
    expect(text('out')).not.toMatch(/pepper|sesame/);
    expect((await cli('retry', '--target-path', 'out')).stderr).toContain('Pass --vars again');
    write({ target: 'a file' });
    expect(await cli('run')).toMatchObject({ status: 0, stderr: expect.stringContaining('was not written') });
  });
});

describe('retry', () => {
  it('runs what failed or was skipped, with the options of that run', async () => {
    const { sql, cli, annals, statuses } = await project(MODELS);
    expect(await cli('retry')).toMatchObject({ status: 2, stderr: expect.stringContaining('no run to retry') });
    await sql('create table app.ids as select null::int as id');
    await cli('build', '--vars', '{n: 7}');
    expect(await cli('retry')).toMatchObject({ status: 1 });
    expect(statuses()).toEqual({ not_null_first_id: 'fail', second: 'skipped' });
    await sql('update analytics.first set id = 1');
    await annals('retry');
    expect(await sql('table analytics.second')).toEqual([['1', '7']]);
    expect((await annals('retry')).nodes).toEqual([]);
  });

  it('runs a model again whose post-hook failed after its commit', async () => {
    const { sql, cli, annals, statuses } = await project({
      'models/a.sql': "{{ config(post_hook={'sql': 'select from app.later', 'transaction': false}) }} select 1 as id",
    });
    await cli('run');
    expect(statuses()).toEqual({ a: 'error' });
    await sql('create table app.later ()');
    expect((await annals('retry')).nodes).toMatchObject([{ name: 'a', status: 'success' }]);
  });

  it('refuses a run of another database, a node that is gone, and a damaged file', async () => {
    const { write, cli, text, file } = await project(MODELS);
    await cli('run');
    const kept = text();
    const refusal = async (files: Files) => {
      write(files);
      const { status, stderr } = await cli('retry');
      return status === 2 && stderr;
    };
    const path = 'target/run_results.json';
    const other = kept.replace(file().metadata.invocation_id, '00000000-0000-4000-8000-000000000000');
    expect(await refusal({ [path]: other })).toContain('another database');
    expect(await refusal({ [path]: kept.slice(0, 50) })).toContain('cannot be read');
    expect(await refusal({ [path]: kept, 'models/second.sql': null })).toContain('no longer in the project');
  });

  it('does only the failed batches of a microbatch model', async () => {
    const { sql, cli, annals, file } = await project(
      {
        'models/sources.yml': 'sources: [{name: app, tables: [{name: days, config: {event_time: at}}]}]',
        'models/daily.sql': `{{ config(materialized='incremental', incremental_strategy='microbatch', unique_key='id',
        event_time='at', begin='2026-01-01', batch_size='day') }} select id, 60 / kg as price from {{ source('app', 'days') }}`,
      },
      { driver: 'data-api' },
    );
    await sql(`create table app.days as
      select id, (id <> 2)::int as kg, date '2025-12-31' + id as at from generate_series(1, 3) as id`);
    await cli('run', '--full-refresh', '--at', '2026-01-03T12:00:00Z');
    expect(file().results).toMatchObject([
      {
        status: 'partial success',
        batch_results: { failed: [['2026-01-02T00:00:00+00:00', '2026-01-03T00:00:00+00:00']] },
      },
    ]);
    await sql('update app.days set kg = 2');
    await annals('retry');
    expect(await sql('select price from analytics.daily order by id')).toEqual([['60'], ['30'], ['60']]);
    expect(file().results).toMatchObject([
      { status: 'success', batch_results: { successful: { length: 3 }, failed: [] } },
    ]);
  });

  it('does not inherit --allow-mass-delete', async () => {
    const { sql, cli, annals } = await project(
      snapshotOf('ids', { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' }),
    );
    await sql('create table app.ids as select generate_series(1, 20) as id');
    await annals('snapshot');
    await sql('alter table app.ids rename to away');
    await cli('snapshot', '--allow-mass-delete');
    await sql('create table app.ids (id int)');
    expect(await cli('retry')).toMatchObject({ status: 1 });
    expect((await annals('retry', '--allow-mass-delete')).nodes).toMatchObject([{ closed: 20 }]);
  });

  it('calls a failed macro again', async () => {
    const { sql, cli, annals } = await project({
      'macros/add.sql':
        "{% macro add(id) %}{% do run_query('insert into app.ids values (' ~ id ~ ')') %}{% endmacro %}",
    });
    expect((await cli('run-operation', 'add', '--args', '{id: 4}')).status).not.toBe(0);
    await sql('create table app.ids (id int)');
    await annals('retry');
    await annals('retry');
    expect(await sql('table app.ids')).toEqual([['4']]);
  });
});
