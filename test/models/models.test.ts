import { describe, expect, it } from 'vitest';
import { DRIVERS } from '../support/databases.js';
import { sources, testProject } from '../support/project.js';

const table = (query: string, config = '') => `{{ config(materialized='table', ${config}) }}\n${query}`;
const GRANTS = (name: string) =>
  `select grantee::regrole, privilege_type from pg_class, aclexplode(relacl) where oid = '${name}'::regclass and grantee <> relowner`;

describe('a model that is built again', () => {
  it("keeps users' views with their options, comments and grants when its columns change", async () => {
    const project = await testProject({ files: { 'models/m.sql': table('select 1 as id') } });
    await project.annals('run');
    await project.sql(`
      create view app.v with (security_barrier) as select id from analytics.m;
      create materialized view app.w as select id from app.v; create index on app.w (id);
      comment on view app.v is 'mine'; grant select on app.v, analytics.m to pg_monitor`);
    project.write({ 'models/m.sql': table("select 'x' as name, 2::bigint as id") });
    await project.annals('run');

    expect(
      await project.sql(
        "select id, obj_description('app.v'::regclass), (select reloptions from pg_class where relname = 'v') from app.v",
      ),
    ).toEqual([['2', 'mine', '{security_barrier=true}']]);
    expect(await project.sql("select id, (select count(*) from pg_indexes where tablename = 'w') from app.w")).toEqual([
      ['2', '1'],
    ]);
    for (const name of ['app.v', 'analytics.m'])
      expect(await project.sql(GRANTS(name))).toEqual([['pg_monitor', 'SELECT']]);

    // The new table has no policies, so the grant would show every row.
    await project.sql('alter table analytics.m enable row level security');
    project.write({ 'models/m.sql': table('select 3 as id') });
    await project.annals('run');
    expect(await project.sql(GRANTS('analytics.m'))).toEqual([]);
  });

  it("is refused if a user's view needs a column that goes, but a model's view just waits for its model", async () => {
    const project = await testProject({
      files: { 'models/m.sql': table('select 1 as id, 2 as old'), 'models/child.sql': "select * from {{ ref('m') }}" },
    });
    await project.annals('run');
    await project.sql('create view app.v as select old from analytics.m');
    project.write({ 'models/m.sql': table('select 5 as id') });
    expect((await project.cli('run')).output).toMatch(/app\.v.*would not work/);
    expect(await project.sql('table analytics.child')).toEqual([['1', '2']]);

    await project.sql('drop view app.v');
    await project.annals('run');
    expect(await project.sql('table analytics.child')).toEqual([['5']]);
  });

  it('changes between view, table and incremental, and may read itself', async () => {
    const project = await testProject({ files: { 'models/m.sql': 'select 1 as n' } });
    const build = async (model: string) => {
      project.write({ 'models/m.sql': model });
      await project.annals('run');
      return project.sql("select relkind::text, sum(n) from analytics.m, pg_class where relname = 'm' group by 1");
    };
    expect(await build('select 1 as n')).toEqual([['v', '1']]);
    expect(await build(table('select 2 as n'))).toEqual([['r', '2']]);
    expect(await build(table('select n + 1 as n from {{ this }}'))).toEqual([['r', '3']]);
    expect(await build(table('select n + 1 as n, 0 as more from {{ this }}'))).toEqual([['r', '4']]);
    expect(
      await build(
        "{{ config(materialized='incremental', on_schema_change='sync_all_columns') }} select n::bigint from {{ this }}",
      ),
    ).toEqual([['r', '8']]);
    expect(await build('select 9 as n')).toEqual([['v', '9']]);
  });

  it('gets hooks that expect a new table, and its configured indexes once', async () => {
    const config =
      "post_hook=['alter table {{ this }} add primary key (id)', 'create index named on {{ this }} (id)'], indexes=[{'columns': ['id'], 'type': 'hash'}]";
    const project = await testProject({ files: { 'models/m.sql': table('select 1 as id', config) } });
    await project.annals('run');
    await project.annals('run');
    expect(await project.sql("select count(*) from pg_indexes where tablename = 'm'")).toEqual([['3']]);
  });

  it('has exactly its configured grants, and its descriptions', async () => {
    const properties = (role: string) =>
      JSON.stringify({
        models: [
          {
            name: 'm',
            description: "It's mine",
            config: { grants: { select: [role] }, persist_docs: { relation: true, columns: true } },
            columns: [{ name: 'ID', description: 'The key' }],
          },
        ],
      });
    const project = await testProject({
      files: { 'models/m.sql': 'select 1 as id', 'models/m.yml': properties('pg_monitor') },
    });
    await project.annals('run');
    project.write({ 'models/m.yml': properties('pg_read_all_stats') });
    await project.annals('run');

    expect(await project.sql(GRANTS('analytics.m'))).toEqual([['pg_read_all_stats', 'SELECT']]);
    expect(
      await project.sql("select obj_description('analytics.m'::regclass), col_description('analytics.m'::regclass, 1)"),
    ).toEqual([["It's mine", 'The key']]);
  });
});

it('enforces a contract: columns, types, order and constraints', async () => {
  const columns = [
    { name: 'id', data_type: 'int', constraints: [{ type: 'primary_key' }, { type: 'check', expression: 'id > 0' }] },
    { name: 'code', data_type: 'varchar(3)', constraints: [{ type: 'not_null' }] },
  ];
  const child = [
    { name: 'id', data_type: 'int', constraints: [{ type: 'foreign_key', to: "ref('m')", to_columns: ['id'] }] },
  ];
  const config = { contract: { enforced: true } };
  const project = await testProject({
    files: {
      'models/m.yml': JSON.stringify({
        models: [
          { name: 'm', config, columns },
          { name: 'child', config, columns: child },
        ],
      }),
      'models/child.sql': table("select id from {{ ref('m') }}"),
    },
  });
  const build = async (query: string) => {
    project.write({ 'models/m.sql': table(query) });
    return project.cli('run');
  };
  expect((await build("select 'abc' as code, 1 as id")).status).toBe(0);
  expect((await build("select 'def' as code, 2 as id")).status).toBe(0);
  expect((await build("select 'x' as id, 1 as extra")).output).toMatch(
    /id is text, not integer; code is missing from the query; extra is missing from the contract/,
  );
  expect((await build("select 'abcd' as code, 1 as id")).output).toContain('too long');
  expect((await build("select 'abc' as code, 0 as id")).output).toContain('check constraint');
  expect((await build('select null::text as code, 1 as id')).output).toContain('null values');
  expect(await project.sql('table analytics.m')).toEqual([['2', 'def']]);
  expect(
    await project.sql(
      "select count(*) from pg_constraint where contype = 'f' and conrelid = 'analytics.child'::regclass",
    ),
  ).toEqual([['1']]);
});

it('runs a query that needs its pre-hook, and hooks that need no transaction', async () => {
  const config =
    "pre_hook='create temp table scratch as select 7 as n', post_hook=['commit; vacuum {{ this }}', {'sql': 'create index concurrently on {{ this }} (n)', 'transaction': false}]";
  const project = await testProject({ files: { 'models/m.sql': table('select * from scratch', config) } });

  expect((await project.annals('run')).nodes).toMatchObject([{ status: 'success', warnings: [] }]);
  expect(
    await project.sql("select n, (select count(*) from pg_indexes where tablename = 'm') from analytics.m"),
  ).toEqual([['7', '1']]);
});

describe('a history model', () => {
  const model = (config: string) =>
    `{{ config(materialized='incremental', full_refresh=false, ${config}) }} select * from {{ source('app', 'stock') }}`;

  it.each(["incremental_strategy='merge'", "incremental_strategy='delete+insert'"])(
    'keeps the rows that %s replaces',
    async (strategy) => {
      const project = await testProject({
        files: { ...sources('stock'), 'models/m.sql': model(`unique_key=['sku', 'bin'], ${strategy}`) },
      });
      await project.sql(
        "create table app.stock (sku text, bin text, qty int); insert into app.stock values ('a', null, 1), ('b', 'x', 1)",
      );
      await project.annals('run');
      await project.sql(
        "alter table app.stock alter qty type numeric; update app.stock set qty = 2.5; delete from app.stock where sku = 'b'",
      );
      await project.annals('run');

      expect(await project.sql('select sku, qty, annals_opened_by from analytics.m order by sku')).toEqual([
        ['a', '2.5', '2'],
        ['b', '1', '1'],
      ]);
      expect(await project.sql('select cells from annals.superseded')).toEqual([['{"1": "a", "2": null, "3": "1"}']]);
      await project.annals('verify');
    },
  );

  it.each(['pre_hook', 'post_hook'])('keeps the rows that a %s deletes or updates', async (moment) => {
    const project = await testProject({ files: { ...sources('stock'), 'models/m.sql': model('') } });
    await project.sql('create table app.stock as select generate_series(1, 2) as qty');
    await project.annals('run');
    await project.sql('truncate app.stock; insert into app.stock values (3)');
    const hooks = "['delete from {{ this }} where qty = 1', 'update {{ this }} set qty = 20 where qty = 2']";
    project.write({ 'models/m.sql': model(`${moment}=${hooks}`) });
    await project.annals('run');

    expect(await project.sql('select qty from analytics.m order by qty')).toEqual([['3'], ['20']]);
    expect(await project.sql("select cells->>'1' from annals.superseded order by 1")).toEqual([['1'], ['2']]);
    await project.annals('verify');

    project.write({ 'models/m.sql': model(`${moment}='truncate {{ this }}'`) });
    expect((await project.cli('run')).status).toBe(1);
    expect(await project.sql('select count(*) from analytics.m')).toEqual([['2']]);
  });

  it('adopts the table that dbt wrote, and outlasts a full refresh after its config is loosened', async () => {
    const project = await testProject({ files: { ...sources('stock'), 'models/m.sql': model('') } });
    await project.sql(
      'create table app.stock as select 2 as qty; create schema analytics; create table analytics.m as select 1 as qty',
    );
    await project.annals('run');
    project.write({ 'models/m.sql': model('').replace('full_refresh=false,', '') });

    expect((await project.cli('run', '--full-refresh')).output).toContain('holds the history');
    expect(await project.sql('table analytics.m order by qty')).toEqual([
      ['1', '1'],
      ['2', '2'],
    ]);
    expect(await project.sql('select kind from annals.batches order by number')).toEqual([['adopted'], ['run']]);
  });
});

describe.each(DRIVERS)("an error in a user's SQL on %s", (driver) => {
  it('points at its line, with a hint for the usual mistakes', async () => {
    const project = await testProject({
      driver,
      files: {
        ...sources('orders', 'absent'),
        'models/base.sql': "select * from {{ source('app', 'orders') }}",
        'models/typo.sql': "{# a\ncomment #}\n{% set x = 1 %}\nselect '🚀🚀',\n  idd\nfrom {{ ref('base') }}",
        'models/curly.sql': "select *\nfrom {{ ref('base') }}\nwhere status = ‘paid’",
        'models/doubled.sql': 'select *\nfrom {{ ref(\'base\') }}\nwhere status = "paid"',
        'models/no_ref.sql': 'select *\nfrom base',
        'models/no_source.sql': "select * from {{ source('app', 'absent') }}",
        'models/two.sql': 'select 1;\nselect 2',
      },
    });
    await project.sql("create table app.orders as select 1 as id, 'new' as status");
    const { nodes } = JSON.parse((await project.cli('run', '--json')).stdout);
    const messages = Object.fromEntries(nodes.map(({ name, error }) => [name, error?.message]));

    expect(messages.typo).toMatch(/^models\/typo.sql:5: column "idd" does not exist/);
    expect(messages.curly).toMatch(/^models\/curly.sql:3: [\s\S]*curly quotes/);
    expect(messages.doubled).toMatch(/^models\/doubled.sql:3: [\s\S]*single quotes: 'paid'/);
    expect(messages.no_ref).toMatch(/^models\/no_ref.sql:2: [\s\S]*\{\{ ref\('base'\) \}\}/);
    expect(messages.no_source).toContain('The source app.absent is not in this database');
    expect(messages.two).toMatch(/^models\/two.sql:2: A node is one select/);
  });
});
