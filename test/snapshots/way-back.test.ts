import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { snapshotOf, sources, testProject } from '../support/project.js';

const guide = readFileSync(new URL('../../docs/moving-from-dbt.md', import.meta.url), 'utf8');
const macro = /```jinja\n([^`]*)```/.exec(guide)?.[1] ?? '';

it('keeps the rows that dbt replaces in a history model, and adopts its work', async () => {
  const { annals, sql } = await testProject({
    files: {
      ...sources('totals'),
      'macros/annals.sql': macro,
      'models/totals.sql': `{{ config(materialized='incremental', full_refresh=false, unique_key='id') }}
        select {{ get_columns_in_relation(source('app', 'totals')) | map(attribute='name') | join(', ') }}
        from {{ source('app', 'totals') }} {{ 'where id > 3' if is_incremental() }}`,
    },
  });
  await sql('create table app.totals as select id, id * 1.50 as amount from generate_series(1, 3) as id');
  await annals('run');
  await sql(`
    select annals.keep_replaced_rows('app.totals'), annals.keep_replaced_rows('analytics.totals');
    select annals.keep_replaced_rows('analytics.totals');
    delete from analytics.totals where id = 1;
    insert into analytics.totals (id, amount) values (1, 10);
    update analytics.totals set amount = 19 where id = 2;
    update analytics.totals set amount = 20 where id = 2;
    insert into app.totals values (4, 6)`);
  await annals('run');
  await sql('update app.totals set amount = 7 where id = 4');
  await annals('run');

  expect(await sql('select kind, opened::text, superseded::text from annals.batches order by number')).toEqual([
    ['run', '3', '0'],
    ['adopted', '2', '2'],
    ['run', '1', '0'],
    ['run', '1', '1'],
  ]);
  expect(await sql("select batch::text, cells->>'2' from annals.superseded order by 1, 2")).toEqual([
    ['2', '1.50'],
    ['2', '3.00'],
    ['4', '6'],
  ]);
  await annals('verify');
});

// The statements are those that dbt 1.11 sends.
it('lets dbt widen and add columns, and not drop one of history', async () => {
  const { annals, sql } = await testProject({
    files: {
      ...snapshotOf('items', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
      'macros/annals.sql': macro,
      'models/log.sql': `{{ config(materialized='incremental', full_refresh=false, on_schema_change='sync_all_columns') }}
        select * from {{ source('app', 'items') }}`,
    },
  });
  await sql("create table app.items as select 'a'::varchar(1) as id, 'kept' as note");
  await annals('build');
  for (const column of ['note', 'annals_opened_by']) {
    const sync = sql(`alter table analytics.log drop column ${column}; insert into analytics.log (id) values ('b')`);
    await expect(sync).rejects.toThrow(`dropped its columns ${column}`);
  }

  const widen = (table) => `
    alter table ${table} add column id__dbt_alter varchar(9); update ${table} set id__dbt_alter = id;
    alter table ${table} drop column id cascade; alter table ${table} rename column id__dbt_alter to id;
    alter table ${table} add column size integer;`;
  await sql(`
    alter table app.items alter id type varchar(9), add size integer; insert into app.items values ('longer', null, 1);
    select annals.keep_replaced_rows('analytics.log');
    ${widen('analytics.log')} insert into analytics.log (id, size) values ('longer', 1);
    ${widen('analytics.items_snapshot')}
    insert into analytics.items_snapshot (id, size, dbt_scd_id, dbt_updated_at, dbt_valid_from)
    values ('longer', 1, md5('longer'), now(), now())`);
  expect((await annals('snapshot')).nodes).toMatchObject([{ opened: 0, closed: 0, warnings: [] }]);
  await annals('run');
  expect(await sql('select count(*), count(note) from analytics.log')).toEqual([['4', '2']]);
  await annals('verify');
});

it.each([
  ['annals 0.1.0', 'alter table analytics.copy add annals_opened_by integer, add annals_closed_by integer'],
  ['dbt', ''],
])('continues an incremental copy of a snapshot that %s began', async (_, asBegun) => {
  const { annals, sql } = await testProject({
    files: {
      ...snapshotOf('items', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
      'models/copy.sql': `{{ config(materialized='incremental', on_schema_change='fail', unique_key='dbt_scd_id') }}
        select * from {{ ref('items_snapshot') }}`,
    },
  });
  await sql('create table app.items as select 1 as id');
  await annals('build');
  await sql(`insert into app.items values (2); ${asBegun}`);
  await annals('build');
  expect(await sql('select id::text from analytics.copy order by id')).toEqual([['1'], ['2']]);
});
