import { describe, expect, it } from 'vitest';
import { sources, testProject } from '../support/project.js';

const view = (query: string, config = '') => `{{ config(materialized='materialized_view', ${config}) }}\n${query}`;
const KIND = "select relkind::text from pg_class where oid = 'analytics.total'::regclass";
const INDEXES =
  "select substring(indexdef from 'USING (.*)') from pg_indexes where tablename = 'total' and schemaname = 'analytics' order by 1";

describe('materialized views', () => {
  it('keep their query and follow on_configuration_change, until a full refresh', async () => {
    const query = "select id, kg from {{ source('app', 'parcels') }}";
    const { write, sql, cli, annals } = await testProject({
      files: {
        ...sources('parcels'),
        'models/total.sql': view(query, "indexes=[{'columns': ['id']}], persist_docs={'relation': true}"),
        'models/docs.yml': 'models: [{name: total, description: Weights}]',
      },
    });
    await sql('create table app.parcels as select 1 as id, 5 as kg');
    await annals('run');
    expect(await sql("select obj_description('analytics.total'::regclass)")).toEqual([['Weights']]);

    const other = "indexes=[{'columns': ['kg'], 'type': 'hash'}]";
    write({ 'models/total.sql': view(query, `${other}, on_configuration_change='fail'`) });
    expect(await cli('run')).toMatchObject({
      status: 1,
      output: expect.stringContaining('differ from the configured'),
    });
    write({ 'models/total.sql': view(query, `${other}, on_configuration_change='continue'`) });
    expect((await annals('run')).nodes[0].warnings).toEqual([expect.stringContaining('is continue')]);
    expect(await cli('run', '--warn-error')).toMatchObject({ status: 1 });
    expect(await sql(INDEXES)).toEqual([['btree (id)']]);

    await sql('update app.parcels set kg = 6');
    write({ 'models/total.sql': view(`${query} where false`, other) });
    expect((await annals('run')).nodes[0].warnings).toEqual([expect.stringContaining('--full-refresh')]);
    expect(await sql(INDEXES)).toEqual([['hash (kg)']]);
    expect(await sql('table analytics.total')).toEqual([['1', '6']]);
    expect(await sql("select count(distinct sql_hash) from annals.entries where status = 'success'")).toEqual([['1']]);
    await annals('run', '--full-refresh');
    expect(await sql('table analytics.total')).toEqual([]);
  });

  it('outlive the table under them, take a new query with it, and change their kind', async () => {
    const query = "select id from {{ ref('base') }}";
    const { write, sql, annals } = await testProject({
      files: {
        'seeds/base.csv': 'id,name\n1,a\n',
        'models/copy.sql': "{{ config(materialized='table') }} select * from {{ ref('base') }}",
        'models/of_seed.sql': view(query),
        'models/total.sql': view("select id from {{ ref('copy') }}", "grants={'select': ['public']}"),
        'models/above.sql': "select id from {{ ref('total') }}",
      },
    });
    await annals('build');
    write({ 'seeds/base.csv': 'n,id\n0,2\n' });
    await annals('build', '--full-refresh', '--select', 'base', 'copy');
    expect(await sql('table analytics.of_seed union all table analytics.above')).toEqual([['2'], ['2']]);
    expect(await sql("select has_table_privilege('public', 'analytics.total', 'select')::text")).toEqual([['true']]);

    write({ 'models/total.sql': view("select id * 10 as id from {{ ref('copy') }}") });
    await annals('run', '--select', 'total');
    expect(await sql('table analytics.above')).toEqual([['20']]);
    for (const [materialized, kind] of Object.entries({ table: 'r', materialized_view: 'm', view: 'v' })) {
      write({ 'models/total.sql': `{{ config(materialized='${materialized}') }} ${query}` });
      await annals('run', '--select', 'total');
      expect(await sql(KIND)).toEqual([[kind]]);
      expect(await sql('table analytics.above')).toEqual([['2']]);
    }
  });

  it('take a new query when the table under another one is rebuilt', async () => {
    const { sql, annals } = await testProject({
      files: {
        'models/base.sql': "{{ config(materialized='table') }} select 1 as id",
        'models/middle.sql': view("select id from {{ ref('base') }}"),
        'models/total.sql': view("select id + {{ var('more', 0) }} as id from {{ ref('middle') }}"),
      },
    });
    await annals('run');
    await annals('run', '--vars', '{more: 10}');
    expect(await sql('table analytics.total')).toEqual([['11']]);
  });
});
