import { describe, expect, it } from 'vitest';
import { bareCli } from '../support/bare-cli.js';
import { testProject } from '../support/project.js';

const files = {
  'models/all.yml': `
    sources: [{name: app, tables: [{name: parcels}]}]
    models: [{name: heavy, columns: [{name: id, data_tests: [unique]}]}]
    exposures: [{name: board, type: dashboard, owner: {name: team}, depends_on: ["ref('heavy')"]}]`,
  'models/light.sql': "{{ config(materialized='ephemeral') }} select * from {{ source('app', 'parcels') }}",
  'models/marts/heavy.sql': "{{ config(materialized='table', tags=['daily']) }} select * from {{ ref('light') }};",
  'analyses/total.sql': "select count(*) as total from {{ ref('light') }}",
  'seeds/zones.csv': 'zone\nnorth\n',
};

async function parcels(more = {}) {
  const project = await testProject({ files: { ...files, ...more } });
  await project.sql('create table app.parcels as select generate_series(1, 7) as id');
  const lines = async (...argv: string[]) => (await project.cli(...argv)).stdout.trimEnd().split('\n');
  return { ...project, lines };
}

describe('ls', () => {
  it("prints dbt's lines", async () => {
    const { lines } = await parcels();
    expect(await lines('ls', '-s', '+exposure:board', '--output', 'selector')).toEqual([
      'exposure:shop.board',
      'shop.marts.heavy',
      'shop.light',
      'source:shop.app.parcels',
      'shop.unique_heavy_id',
    ]);
    expect(await lines('ls', '--resource-type', 'source', 'analysis', '--output', 'name')).toEqual([
      'total',
      'app.parcels',
    ]);
    expect(await lines('ls', '-m', 'heavy', '--output', 'path')).toEqual(['models/marts/heavy.sql']);
    expect((await lines('ls', '-m', 'heavy', '--output', 'json')).map((line) => JSON.parse(line))).toEqual([
      {
        name: 'heavy',
        resource_type: 'model',
        package_name: 'shop',
        original_file_path: 'models/marts/heavy.sql',
        unique_id: 'model.shop.heavy',
        alias: 'heavy',
        config: expect.objectContaining({ materialized: 'table', enabled: true, unique_key: null }),
        tags: ['daily'],
        depends_on: { macros: [], nodes: ['model.shop.light'] },
      },
    ]);
    const keys = ['name', 'config.materialized', 'config.unique_key', 'nothing'];
    expect(await lines('ls', '-m', 'heavy', '--output', 'json', '--output-keys', ...keys)).toEqual([
      '{"name": "heavy", "config.materialized": "table"}',
    ]);
  });
});

describe('compile', () => {
  it('renders an inline query and an analysis', async () => {
    const { cli, annals } = await parcels();
    const inline = ['compile', '--inline', "select {{ 1 + 1 }} from {{ ref('light') }}"];
    const { stdout } = await cli(...inline);
    expect(stdout).toMatch(/^with __dbt__cte__light as .*"app"."parcels".*select 2 from __dbt__cte__light\n$/s);
    expect(JSON.parse((await cli(...inline, '--output', 'json')).stdout)).toEqual({ compiled: stdout.trimEnd() });
    expect((await annals(...inline, '--empty')).compiled).toContain('where false limit 0');
    expect((await annals('compile', '-s', 'total')).nodes).toMatchObject([{ name: 'total', kind: 'analysis' }]);
    expect(await cli('compile', '--inline', "{{ ref('lite') }}")).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/--inline:1.*lite/),
    });
  });
});

describe('show', () => {
  it('prints the first rows of what is named, and builds nothing', async () => {
    const { cli, annals, sql } = await parcels();
    const counts = async (...argv: string[]) =>
      (await annals('show', ...argv)).nodes.map(({ name, rows }: { name: string; rows: [] }) => [name, rows.length]);
    expect(await counts('-s', '+heavy')).toEqual([['heavy', 5]]);
    expect(await counts('-s', 'tag:daily', '--limit', '-1')).toEqual([['heavy', 7]]);
    expect(await counts('-s', 'zones', 'total')).toEqual([
      ['zones', 1],
      ['total', 1],
    ]);
    expect(await sql("select to_regnamespace('analytics')::text")).toEqual([[null]]);
    expect(await cli('show')).toMatchObject({ status: 2 });
    expect(await cli('show', '--inline', 'select 1 limit 1')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('--limit -1'),
    });
  });

  it('runs the header but no hook, and takes back what is written', async () => {
    const { annals, sql } = await parcels({
      'models/own.sql': `{{ config(pre_hook='select 1 / 0', sql_header='create temp table own as select 3 as n;') }}
        select n from own`,
      'models/begun.sql': "{{ config(sql_header='with one as (select 1 as n)') }} select n from one",
    });
    expect((await annals('show', '-s', 'own')).nodes).toEqual([{ name: 'own', columns: ['n'], rows: [['3']] }]);
    expect((await annals('show', '-s', 'begun')).nodes[0].rows).toEqual([['1']]);
    await annals('show', '--inline', 'with gone as (delete from app.parcels returning id) select * from gone');
    expect(await sql('select count(*) from app.parcels')).toEqual([['7']]);
  });

  it("gives dbt's JSON, with exact numbers", async () => {
    const { cli } = await parcels();
    const query = `select 9007199254740993 as n, 3::float as n, true as b, null as z, '007' as t, 'NaN'::float as f,
      timestamptz '2026-01-01 10:00+02' as at`;
    expect((await cli('show', '--inline', query, '--output', 'json')).stdout).toBe(
      '{\n  "show": [\n    {"n": 9007199254740993, "n_2": 3.0, "b": true, "z": null, "t": "007", "f": "NaN", ' +
        '"at": "2026-01-01T08:00:00+00:00"}\n  ]\n}\n',
    );
  });
});

describe('parse and debug', () => {
  it('parse fails on the project, and only names a node that cannot run', async () => {
    const { root, write } = await parcels({ 'models/odd.sql': 'select {{ no_such_macro() }}' });
    const cli = bareCli({ cwd: root, env: { HOME: root } });
    expect(await cli('parse')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('3 models'),
      stderr: expect.stringContaining('no_such_macro'),
    });
    write({ 'models/odd.sql': "select * from {{ ref('gone') }}" });
    expect(await cli('parse')).toMatchObject({ status: 2 });
  });

  it('debug checks the profile and the connection, and no model', async () => {
    const { root, write, cli } = await parcels({ 'models/odd.sql': '{% if' });
    expect(await cli('debug')).toMatchObject({ status: 0, stdout: expect.stringContaining('All checks passed') });

    const alone = bareCli({ cwd: root, env: { HOME: root } });
    write({ 'dbt_project.yml': 'name: shop\nprofile: shop\n' });
    expect(await alone('debug')).toMatchObject({ status: 1, stdout: expect.stringContaining('No profiles.yml') });
    write({ 'profiles.yml': 'shop: {target: dev, outputs: {dev: {type: postgres, user: me}}}' });
    expect(await alone('debug', '--connection')).toMatchObject({ status: 1, stdout: expect.stringContaining('host') });
  });
});
