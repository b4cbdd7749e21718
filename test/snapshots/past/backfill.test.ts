import { expect, it } from 'vitest';
import { snapshotOf, sources, testProject } from '../../support/project.js';

const CHECK = { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' };

it("plays extracts in date order through the snapshot's own query, in the live source's types", async () => {
  const project = await testProject({
    files: {
      ...sources('orders'),
      'snapshots/kept.sql': `{{ config(unique_key='id', strategy='check', check_cols='all', hard_deletes='invalidate') }}
        select orders.id, upper(status) as status, total from {{ source('app', 'orders') }}`,
      'b_20250201.csv': '\ufeffID;Status;total\r\n1;paid;1,50\r\n',
      'a_2025-01-01T0930.csv': 'id,state,total\n1,new,1.50\n2,new,2\n',
    },
  });
  await project.sql(
    "create table app.orders (id int, status text, total numeric(6,2)); insert into app.orders values (1, 'paid', 1.5)",
  );
  await project.annals('backfill', 'kept', 'b_20250201.csv', 'a_2025-01-01T0930.csv', '--rename', 'state=status');

  expect(
    await project.sql('select id, status, total, dbt_valid_from, dbt_valid_to from analytics.kept order by 1, 4'),
  ).toEqual([
    ['1', 'NEW', '1.50', '2025-01-01 09:30:00', '2025-02-01 00:00:00'],
    ['1', 'PAID', '1.50', '2025-02-01 00:00:00', null],
    ['2', 'NEW', '2.00', '2025-01-01 09:30:00', '2025-02-01 00:00:00'],
  ]);
  expect((await project.annals('snapshot')).nodes).toMatchObject([{ opened: 0, closed: 0, warnings: [] }]);
  expect(await project.sql('select count(*) from annals.uploads')).toEqual([['0']]);
});

it('stops at an extract that is refused, and goes on from there', async () => {
  const extracts = {
    '2025-01-01.csv': 'id,zip\n1,007\n',
    '2025-01-02.csv': 'id,zip\n1,008\n1,009\n',
    '2025-01-03.csv': 'id,zip\n1,010\n',
  };
  const project = await testProject({ files: { ...snapshotOf('orders', CHECK), ...extracts } });
  const backfill = ['backfill', 'orders_snapshot', ...Object.keys(extracts)];
  expect(await project.cli(...backfill)).toMatchObject({ status: 1, output: expect.stringContaining('Played 1 of 3') });

  project.write({ '2025-01-02.csv': 'id,zip\n1,008\n' });
  expect(await project.annals(...backfill)).toMatchObject({
    playedBefore: 1,
    extracts: [{ opened: 1 }, { opened: 1 }],
  });
  expect(await project.sql('select zip from analytics.orders_snapshot order by dbt_valid_from')).toEqual([
    ['007'],
    ['008'],
    ['010'],
  ]);
});

it.each([
  [{ 'orders.csv': 'id\n1\n' }, 'orders.csv: Its name has no date'],
  [{ 'a-2025-01-01.csv': 'id\n1\n', 'b-20250101.csv': 'id\n1\n' }, 'have the same date'],
  [{ '2025-01-01.csv': 'id,a\n1,x\n', '2025-01-02.csv': 'id,a\n1,x\n2,y\n3\n' }, '2025-01-02.csv:4'],
])('writes nothing when one of the files is unusable', async (extracts, message) => {
  const project = await testProject({ files: { ...snapshotOf('orders', CHECK), ...extracts } });
  expect((await project.cli('backfill', 'orders_snapshot', ...Object.keys(extracts))).stderr).toContain(message);
  expect(await project.sql("select to_regclass('analytics.orders_snapshot')::text")).toEqual([[null]]);
});
