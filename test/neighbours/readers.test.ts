import { expect, it } from 'vitest';
import { describeWithServer } from '../support/databases.js';
import { neighbour } from '../support/neighbours.js';
import { sources, testProject } from '../support/project.js';

const table = (columns: string, config = '') =>
  `{{ config(materialized='table'${config}) }} select ${columns} from {{ source('app', 'orders') }}`;
const custom = { type: 'custom', expression: 'default 1 check (id > 0)' };

const files = {
  ...sources('orders'),
  'models/plain.sql': table('id'),
  'models/indexed.sql': table('id', ", indexes=[{'columns': ['id'], 'unique': true}]"),
  'models/reshaped.sql': table('id, 1 as leaves'),
  'models/defined.sql': table('id', ", contract={'enforced': true}"),
  'models/defined.yml': JSON.stringify({
    models: [{ name: 'defined', columns: [{ name: 'id', data_type: 'integer', constraints: [custom] }] }],
  }),
  'models/refreshed.sql': "{{ config(materialized='incremental') }} select id from {{ source('app', 'orders') }}",
  'models/staged.sql': "select id from {{ source('app', 'orders') }}",
  'seeds/seeded.csv': 'id\n1\n',
  'tests/stored.sql': "{{ config(store_failures=true, severity='warn') }} select id from {{ source('app', 'orders') }}",
};
const TABLES = [
  ...['plain', 'indexed', 'reshaped', 'defined', 'refreshed', 'seeded'].map((name) => `analytics.${name}`),
  'analytics_dbt_test__audit.stored',
];
const IDS = TABLES.map((name) => `select '${name}', array(select id from ${name})`).join(' union all ');

describeWithServer('a reader at repeatable read', () => {
  it('keeps the old rows of every kind of table, and holds up no run that keeps the columns', async () => {
    const project = await testProject({ files });
    await project.sql('create table app.orders as select 1 as id');
    await project.annals('build');
    const reader = await neighbour(project, 'begin isolation level repeatable read');
    await reader('select from analytics.plain, analytics.staged, analytics.seeded');

    await project.sql('update app.orders set id = 2');
    project.write({ 'seeds/seeded.csv': 'id\n2\n', 'models/reshaped.sql': table("id, 'a' as arrives") });
    await project.annals('build');
    await project.annals('build', '--full-refresh');

    expect(await reader(IDS)).toEqual(TABLES.map((name) => [name, [1]]));
    await reader('commit');
    expect(await reader(IDS)).toEqual(TABLES.map((name) => [name, [2]]));
    expect(await reader('table analytics.reshaped')).toEqual([[2, 'a']]);
    await expect(reader('insert into analytics.defined values (0)')).rejects.toThrow('check constraint');
  });
});

it("refills no table at the cost of the application's rows that refer to it", async () => {
  const project = await testProject({ files: { 'seeds/kinds.csv': 'id\n1\n' } });
  await project.annals('seed');
  await project.sql(`
    alter table analytics.kinds add primary key (id);
    create table app.things (kind integer references analytics.kinds on delete cascade);
    insert into app.things values (1)`);
  expect((await project.cli('seed')).status).toBe(1);
  expect(await project.sql('table app.things')).toEqual([['1']]);
});

it('leaves no dead rows in the embedded database', async () => {
  const model = "{{ config(materialized='table') }} select generate_series(1, 2000) as id";
  const project = await testProject({ driver: 'pglite', files: { 'models/m.sql': model } });
  const lastPlaceAfterRun = () => project.annals('run').then(() => project.sql('select max(ctid) from analytics.m'));
  expect(await lastPlaceAfterRun()).toEqual(await lastPlaceAfterRun());
});
