import { describe, expect, it } from 'vitest';
import { hideOwnColumns, textOf } from '../../lib/history/hide-own-columns.js';
import { snapshotOf, testProject } from '../support/project.js';

const DBT_COLUMNS = 'id,amount,dbt_scd_id,dbt_updated_at,dbt_valid_from,dbt_valid_to';
const REF = "{{ ref('items_snapshot') }}";

describe('the text of a query', () => {
  const sent = (query: string) =>
    hideOwnColumns(query, ({ schema, name }) => schema === 's' && ['t', 'a"b'].includes(name))
      ?.map((piece) => textOf(piece, () => ['c']))
      .join('');

  it.each([
    ['select * from "db"."s"."t"', 'select * from (select "c" from "db"."s"."t") as "t"'],
    ['select * from s."a""b" x', 'select * from (select "c" from s."a""b") x'],
    ['select s.t.* from S.T where db.s.t.c', 'select "t".* from (select "c" from S.T) as "t" where "t".c'],
    ['select to_jsonb(x) from a, only s.t as x', 'select to_jsonb(x) from a, (select "c" from only s.t) as x'],
    ['select * from (s.t x join b using (c))', 'select * from ((select "c" from s.t) x join b using (c))'],
    [
      'select * from a join b on a.c = any(array[1, 2]), s.t x',
      'select * from a join b on a.c = any(array[1, 2]), (select "c" from s.t) x',
    ],
    ['select c from a natural join s.t x', 'select c from a natural join (select "c" from s.t) x'],
    ['select 1 union table s.t', 'select 1 union select "c" from s.t'],
    ['select s.t.* from s.t, app.t', 'select "s.t".* from (select "c" from s.t) as "s.t", app.t'],
    ['delete from a using s.t x where a = x', 'delete from a using (select "c" from s.t) x where a = x'],
  ])('%s reads whole rows', (query, expected) => {
    expect(sent(query)).toBe(expected);
  });

  it.each([
    'with named as (select c * 2, count(*) from s.t group by c) select * from named',
    'select * from s.t where annals_opened_by > 1',
    `select *, 's.t', null::s.t from app.t -- from s.t`,
    'select * from a where c is distinct from s.t.c',
    'delete from s.t returning *',
    'grant select on a, s.t to reader; lock table s.t; create index on s.t (c); create table b (like s.t)',
  ])('%s stays as it is', (query) => {
    expect(sent(query)).toBeUndefined();
  });
});

it("gives dbt's columns to models, tests, hooks and run_query, and replays them", async () => {
  const keys = (alias: string) => `(select string_agg(key, ',') from json_object_keys(to_json(${alias})) as key)`;
  const { annals, cli, sql, write } = await testProject({
    files: {
      ...snapshotOf('items', {
        unique_key: 'id',
        strategy: 'check',
        check_cols: 'all',
        post_hook: ['create index on {{ this }} (id)', 'create table if not exists app.backup as table {{ this }}'],
      }),
      'models/shown.sql': `select ${REF}.* from ${REF} where ${REF}.id > 0`,
      'models/kept.sql': `{{ config(materialized='incremental', full_refresh=false) }} select * from ${REF}`,
      'models/copied.sql': "{{ config(materialized='table') }} select * from {{ ref('kept') }} as kept",
      'models/asked.sql': `{% set found = run_query('select * from ' ~ ref('items_snapshot')) %}
        select '{{ found.column_names | join(",") if execute }}' as names, '{{ ref('items_snapshot').identifier }}' as name`,
      'models/totals.sql': `select 'all' as period, ${keys('item')} as names, amount from ${REF} item where dbt_valid_to is null`,
      'tests/same.sql': `select * from ${REF} except select ${DBT_COLUMNS} from ${REF}`,
      'annals.yml': 'reports: {sales: {model: totals, period: period, key: [names]}}',
    },
  });
  await sql('create table app.items as select 1 as id, 5 as amount');
  await annals('build');
  await sql('update app.items set amount = 6');
  await annals('build');

  for (const table of ['analytics.shown', 'analytics.copied', 'app.backup']) {
    expect(await sql(`select distinct ${keys('one')} from ${table} as one`), table).toEqual([[DBT_COLUMNS]]);
  }
  expect(await sql('table analytics.asked')).toEqual([[DBT_COLUMNS, 'items_snapshot']]);
  expect(await sql('select names from analytics.totals')).toEqual([[DBT_COLUMNS]]);
  expect((await annals('replay', 'sales', 'all', '--logic-of', '1', '--data-of', '1')).rows).toMatchObject([
    { names: DBT_COLUMNS },
  ]);
  expect(await annals('explain', 'sales', 'all')).toMatchObject({ logic: [] });

  write({ 'models/shown.sql': `select *\nfrom ${REF}\nwhere missing` });
  expect((await cli('run', '--select', 'shown')).output).toContain('models/shown.sql:3');
});
