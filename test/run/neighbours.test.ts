import { expect, it } from 'vitest';
import { snapshotOf, testProject } from '../support/project.js';

const ITEMS = "select * from {{ source('app', 'items') }}";
const FILES = {
  ...snapshotOf('items', { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'new_record' }),
  'models/kept.sql': `{{ config(materialized='incremental', full_refresh=false, unique_key='id', on_schema_change='append_new_columns') }} ${ITEMS}`,
  'models/latest.sql': "select 'all' as period, * from {{ ref('items_snapshot') }} where dbt_valid_to is null",
  'annals.yml': 'reports: {stock: {model: latest, period: period, key: [id]}}',
};

it('works in a database that publishes all its tables', async () => {
  const { annals, sql, asSuperuser } = await testProject({
    files: {
      ...FILES,
      'models/merged.sql': `{{ config(materialized='incremental', unique_key='id', on_schema_change='append_new_columns') }} ${ITEMS}`,
      'models/hooked.sql': `{{ config(materialized='table', post_hook='delete from {{ this }} where id = 1') }} ${ITEMS}`,
    },
  });
  await sql(
    'create table app.items (id integer primary key, amount integer); insert into app.items values (1, 1), (2, 2)',
  );
  await asSuperuser('create publication everything for all tables');
  await annals('build');
  await sql('update app.items set amount = 5 where id = 1; alter table app.items add note text default 1');
  await annals('build');
  await sql('alter table app.items alter amount type bigint; update app.items set amount = 6');
  await annals('build');
  await annals('undo', 'items_snapshot');
  await annals('erase', 'items_snapshot', '2', '--only-here', '--by', 'ada', '--reason', 'asked', '--yes');
  await sql('drop schema annals, analytics, analytics_history cascade');
  await annals('restore');
  await annals('build');
  await annals('verify');
  const withoutIdentity = `
    select relname from pg_class
    where relnamespace = 'annals'::regnamespace and relkind = 'r' and relreplident = 'd'
      and not exists (select from pg_index where indrelid = pg_class.oid and indisprimary)`;
  expect(await sql(withoutIdentity)).toEqual([]);
});

it('keeps, reads and restores a table of 900 columns', async () => {
  const few = snapshotOf('items', { unique_key: 'id', strategy: 'check', check_cols: ['c0'] });
  const { annals, sql, write } = await testProject({ files: { ...FILES, ...few } });
  const columns = Array.from({ length: 899 }, (_, at) => `${at}${at % 2 ? '::text' : ''} as c${at}`);
  await sql(`create table app.items as select id, ${columns} from generate_series(1, 2) as id`);
  await annals('build', '--at', '2020-01-01');
  write(FILES);
  await sql('update app.items set c898 = 0 where id = 1; alter table app.items add note text default 1');
  await annals('build', '--at', '2020-01-02');
  await annals('erase', 'items_snapshot', '2', '--only-here', '--by', 'ada', '--reason', 'asked', '--yes');
  await sql('drop schema annals, analytics, analytics_history cascade');
  await annals('restore');
  await annals('verify');

  expect((await annals('history', 'items_snapshot', '1')).rows).toHaveLength(2);
  expect((await annals('as-of', 'items_snapshot', '2020-01-03', '--known-at', '2020-01-01')).rows[0]).toContain('898');
  expect((await annals('diff', 'items_snapshot', '2020-01-01', '2020-01-03')).rows.flat()).toContain('c898');
});
