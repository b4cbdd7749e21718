import { describe, expect, it } from 'vitest';
import { snapshotOf, testProject } from '../support/project.js';

const CHECK = { unique_key: 'id', strategy: 'check', check_cols: 'all' };
const TIMESTAMP = { unique_key: 'id', strategy: 'timestamp', updated_at: 'updated_at' };
const TABLE = 'analytics.orders_snapshot';

async function snapshotted(config: Record<string, unknown>, setup: string) {
  const project = await testProject({ files: snapshotOf('orders', config) });
  await project.sql(setup);
  await project.annals('snapshot', '--at', '2025-01-01');
  return project;
}

it('names the duplicate and the missing keys', async () => {
  const project = await testProject({ files: snapshotOf('orders', CHECK) });
  await project.sql("create table app.orders as select id % 12 as id, 'x' as note from generate_series(1, 24) as id");
  expect((await project.cli('snapshot')).output).toMatch(
    /key id: 0 \(2 rows\), 1 \(2 rows\).* and 2 more\. Make unique_key unique/,
  );
  await project.sql("insert into app.orders values (null, 'lost')");
  expect((await project.cli('snapshot')).output).toContain('whose key id is null: (,lost)');
  expect(await project.sql(`select to_regclass('${TABLE}')::text`)).toEqual([[null]]);
});

it('leaves the columns of the snapshot that it reads out of its own history', async () => {
  const project = await snapshotted(CHECK, 'create table app.orders as select 1 as id');
  const names = "{'dbt_scd_id': 'v', 'dbt_updated_at': 'u', 'dbt_valid_from': 'f', 'dbt_valid_to': 't'}";
  project.write({
    'snapshots/again.sql': `{{ config(unique_key='dbt_scd_id', strategy='check', check_cols='all', snapshot_meta_column_names=${names}) }}
      select * from {{ ref('orders_snapshot') }}`,
  });
  await project.annals('snapshot');
  expect(await project.sql('select id, annals_opened_by from analytics.again')).toEqual([['1', '1']]);
});

it.each([
  ['real', 'double precision', '0.5', 'double precision'],
  ['real', 'numeric', '0.1', 'numeric'],
  ['bigint', 'double precision', '12345', 'numeric'],
  ['numeric(5,2)', 'numeric(9,4)', '1.25', 'numeric'],
  ['numeric(5,2)', 'text', '1.20', 'text'],
  ['date', 'timestamp', '2024-02-29', 'timestamp without time zone'],
  ['timestamp', 'timestamptz', '2024-02-29 10:00:00.123456', 'timestamp with time zone'],
  ['timestamptz', 'text', '2024-02-29 10:00:00+00', 'text'],
  ['integer[]', 'bigint[]', '{1,NULL}', 'bigint[]'],
  ['jsonb', 'json', '{"a": 1}', 'json'],
  ['boolean', 'text', 'true', 'text'],
  ['bigint', 'integer', '7', 'bigint'],
])(
  'makes no version when a column goes from %s to %s, and still knows its old spelling',
  async (from, to, value, stored) => {
    const project = await snapshotted(CHECK, `create table app.orders as select 1 as id, '${value}'::${from} as v`);
    const before = await project.annals('history', 'orders_snapshot', '1');
    await project.sql(`alter table app.orders alter v type ${to} using v::${to}`);

    for (const at of ['2025-01-02', '2025-01-03'])
      expect((await project.annals('snapshot', '--at', at)).nodes[0].opened).toBe(0);
    expect(await project.sql(`select pg_typeof(v)::text from ${TABLE}`)).toEqual([[stored]]);
    expect(await project.annals('history', 'orders_snapshot', '1', '--known-at', '2025-01-01')).toEqual(before);
    await project.annals('verify');
  },
);

it('lets rows learn a new part of the key without new versions', async () => {
  const project = await snapshotted(
    { ...CHECK, hard_deletes: 'invalidate' },
    "create table app.orders as select 1 as id, 'new' as status",
  );
  await project.sql("alter table app.orders add region text default 'eu'");
  project.write(snapshotOf('orders', { ...CHECK, hard_deletes: 'invalidate', unique_key: ['id', 'region'] }));
  await project.annals('snapshot', '--at', '2025-01-02');
  await project.sql("insert into app.orders values (1, 'new', 'us')");
  await project.annals('snapshot', '--at', '2025-01-03');

  expect(await project.sql(`select region, dbt_valid_from::date, dbt_valid_to from ${TABLE} order by 1`)).toEqual([
    ['eu', '2025-01-01', null],
    ['us', '2025-01-03', null],
  ]);
});

it('records each change of configuration in the ledger, and warns of it', async () => {
  const project = await snapshotted(CHECK, 'create table app.orders as select 1 as id');
  project.write(snapshotOf('orders', { ...CHECK, hard_deletes: 'invalidate', dbt_valid_to_current: "'9999-12-31'" }));

  expect((await project.annals('snapshot')).nodes[0].warnings).toEqual([
    expect.stringContaining('hard_deletes of orders_snapshot changed from ignore to invalidate'),
  ]);
  expect(JSON.parse((await project.sql('select operations from annals.batches where number = 2'))[0][0])).toEqual([
    { op: 'marker', from: null, to: '9999-12-31' },
    { op: 'configure', setting: 'hardDeletes', from: 'ignore', to: 'invalidate' },
  ]);
});

it.each([
  [2, 3, false],
  [2, 2, true],
  ['20%', 3, false],
  ['20%', 2, true],
])('with max_deleted %s, %i deletions of 10 pass: %s', async (limit, deleted, passes) => {
  const config = { ...CHECK, hard_deletes: 'new_record', meta: { annals: { max_deleted: limit } } };
  const project = await snapshotted(config, 'create table app.orders as select generate_series(1, 10) as id');
  await project.sql(`delete from app.orders where id <= ${deleted}`);
  expect((await project.cli('snapshot')).status === 0).toBe(passes);
});

it.each([
  ['dropped', `drop table ${TABLE}`, 'annals restore'],
  ['emptied', `truncate ${TABLE}`, 'annals restore'],
  ['robbed of a column', `alter table ${TABLE} drop status`, 'no longer has the column status'],
])('does not start history anew in a table that was %s', async (_, damage, advice) => {
  const project = await snapshotted(CHECK, "create table app.orders as select 1 as id, 'new' as status");
  await project.tamper(damage);
  expect(await project.cli('snapshot')).toMatchObject({ status: 1, output: expect.stringContaining(advice) });
});

describe('a table that dbt also writes', () => {
  const ORDERS = "create table app.orders as select 1 as id, 'new' as status, timestamp '2024-12-01' as updated_at";

  it('adopts what dbt did between two runs as a batch of its own', async () => {
    const project = await snapshotted(TIMESTAMP, ORDERS);
    await project.sql(`
      alter table app.orders add note text; update app.orders set status = 'paid', updated_at = '2025-01-02';
      alter table ${TABLE} add note text;
      update ${TABLE} set dbt_valid_to = '2025-01-02';
      insert into ${TABLE} (id, status, updated_at, dbt_scd_id, dbt_updated_at, dbt_valid_from)
      select id, status, updated_at, md5(id || '|' || updated_at), updated_at, updated_at from app.orders`);

    expect((await project.annals('snapshot', '--at', '2025-01-03')).nodes[0].opened).toBe(0);
    expect(await project.sql('select kind, opened, closed from annals.batches order by number')).toEqual([
      ['run', '1', '0'],
      ['adopted', '1', '1'],
    ]);
    expect(
      (await project.annals('as-of', 'orders_snapshot', '2025-02-01', '--known-at', '2025-01-02')).rows[0][1],
    ).toBe('new');
    await project.annals('verify');
  });

  it.each([
    [
      'two current versions',
      "('a', '2024-01-01', null), ('b', '2024-02-01', null)",
      [
        ['01-01', '02-01'],
        ['02-01', null],
      ],
    ],
    [
      'a return with an old time',
      "('a', '2024-01-01', '2024-03-01'), ('a', '2024-01-01', null)",
      [
        ['01-01', '03-01'],
        ['03-01', null],
      ],
    ],
    [
      'a version that runs backwards',
      "('a', '2024-05-01', '2024-02-01'), ('b', '2024-02-01', null)",
      [
        ['05-01', '05-01'],
        ['05-01', null],
      ],
    ],
    ['a marker that was turned off', "('a', '2024-01-01', '9999-12-31'), ('a', '2024-01-01', null)", [['01-01', null]]],
    ['no start', "('a', null, null)", [['01-01', null]]],
  ])('repairs %s, keeping the originals', async (_, versions, mended) => {
    const project = await testProject({ files: snapshotOf('orders', TIMESTAMP) });
    await project.sql(`${ORDERS}; create schema analytics;
      create table ${TABLE} as
      select 1 as id, status, starts::timestamp as updated_at, md5(concat('1|', starts)) as dbt_scd_id,
        starts::timestamp as dbt_updated_at, starts::timestamp as dbt_valid_from, ends::timestamp as dbt_valid_to
      from (values ${versions}) as version (status, starts, ends)`);
    expect((await project.cli('snapshot', '--at', '2025-01-01')).output).toContain('annals repair orders_snapshot');

    await project.annals('repair', 'orders_snapshot', '--at', '2025-01-01');
    expect(
      await project.sql(
        `select to_char(dbt_valid_from, 'MM-DD'), to_char(dbt_valid_to, 'MM-DD') from ${TABLE} order by dbt_valid_from, dbt_valid_to`,
      ),
    ).toEqual(mended);
    expect(
      await project.sql(`select count(*) = count(distinct dbt_scd_id), exists (table annals.superseded) from ${TABLE}`),
    ).toEqual([['true', 'true']]);
    await project.annals('snapshot', '--at', '2025-01-02');
    await project.annals('verify');
  });
});

describe('reading a snapshot', () => {
  it('gives the versions of a key, the rows at a time, and the differences between two', async () => {
    const config = { ...CHECK, unique_key: ['id', 'bin'], hard_deletes: 'new_record' };
    const project = await snapshotted(
      config,
      "create table app.orders (id int, bin text, qty numeric); insert into app.orders values (1, null, 1), (2, 'x', 2)",
    );
    await project.sql(
      "update app.orders set qty = 9007199254740993.10 where id = 1; delete from app.orders where id = 2; insert into app.orders values (3, '=x', null)",
    );
    await project.annals('snapshot', '--at', '2025-01-05');
    const values = async (...argv: string[]) => (await project.annals(...argv)).rows.map((row) => row.slice(0, 3));

    expect(await values('history', 'orders_snapshot', '1', 'null')).toEqual([
      ['1', null, '1'],
      ['1', null, '9007199254740993.10'],
    ]);
    expect(await values('as-of', 'orders_snapshot', '2025-01-04T23:59:59Z')).toEqual([
      ['1', null, '1'],
      ['2', 'x', '2'],
    ]);
    expect((await values('as-of', 'orders_snapshot', '2025-01-05')).map(([id]) => id)).toEqual(['1', '3']);
    expect(await project.annals('diff', 'orders_snapshot', '2025-01-01', '2025-01-06')).toEqual({
      columns: ['id', 'bin', 'change', 'column', 'from', 'to'],
      rows: [
        ['1', null, 'changed', 'qty', '1', '9007199254740993.10'],
        ['2', 'x', 'removed', 'qty', '2', null],
        ['3', '=x', 'added', null, null, null],
      ],
    });
    expect((await project.cli('as-of', 'orders_snapshot', '2025-01-05', '--csv')).stdout).toContain("'=x");
    expect((await project.cli('history', 'orders_snapshot', '1')).stderr).toContain('has 2 parts');
    expect((await project.cli('history', 'order_snapshot', '1')).stderr).toContain('Did you mean orders_snapshot');
  });
});

it('warns of the report versions that read a batch that is undone', async () => {
  const project = await testProject({
    files: {
      ...snapshotOf('orders', CHECK),
      'models/totals.sql':
        "select 'January' as month, sum(qty) as qty from {{ ref('orders_snapshot') }} where dbt_valid_to is null",
      'annals.yml': 'reports: {monthly: {model: totals, period: month}}',
    },
  });
  await project.sql('create table app.orders as select 1 as id, 1 as qty');
  await project.annals('build', '--at', '2025-01-01');
  await project.sql('update app.orders set qty = 2');
  await project.annals('build', '--at', '2025-01-02');

  const { nodes } = await project.annals('undo', 'orders_snapshot');
  expect(nodes[0].warnings.at(-1)).toMatch(/recorded: monthly January version 2\.$/);
});
