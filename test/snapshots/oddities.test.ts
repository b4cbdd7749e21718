import { describe, expect, it } from 'vitest';
import { type Files, snapshotOf, testProject } from '../support/project.js';

const CHECK = { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' };
const TIMESTAMP = { unique_key: 'id', strategy: 'timestamp', updated_at: 'at', hard_deletes: 'invalidate' };
const TABLE = 'analytics.orders_snapshot';

/** A snapshot after its first run. `next` changes the source and runs it a day later, giving [opened, closed]. */
async function snapshotted(config: Record<string, unknown>, setup: string, files: Files = {}) {
  const project = await testProject({ files: { ...snapshotOf('orders', config), ...files } });
  let day = 0;
  const next = async (change = 'select') => {
    await project.sql(change);
    const [node] = (await project.annals('snapshot', '--at', `2025-01-0${++day}`)).nodes;
    return [node.opened, node.closed];
  };
  await next(setup);
  const firstKnown = async () =>
    (await project.annals('as-of', 'orders_snapshot', '2025-01-01', '--known-at', '2025-01-01')).rows;
  return { ...project, next, firstKnown };
}

const retype = (column: string, type: string) =>
  `alter table app.orders alter ${column} type ${type} using ${column}::${type}`;

describe('a retype that respells values', () => {
  it.each([
    ['5::integer', ['numeric(8,2)', 'text'], '5.00'],
    ['0.1::real', ['double precision'], '0.10000000149011612'],
    ["timestamptz '2024-06-01 10:00Z'", ['text'], '2024-06-01 12:00:00+02'],
    ["timestamptz 'infinity'", ['text'], 'infinity'],
    ["'007'::text", ['integer'], '7'],
    ["'2024-06-01T10:00'::text", ['timestamp'], '2024-06-01 10:00:00'],
    [`'{"b":1,"a":2}'::text`, ['jsonb'], '{"a": 2, "b": 1}'],
    ['true', ['integer'], '1'],
  ])('makes no version of %s as %j', async (value, types, spelling) => {
    const project = await snapshotted(CHECK, `create table app.orders as select 1 as id, ${value} as v`, {
      'annals.yml': 'timezone: Europe/Berlin',
    });
    const known = await project.firstKnown();
    for (const type of types) {
      expect(await project.next(`set local timezone = 'Europe/Berlin'; ${retype('v', type)}`)).toEqual([0, 0]);
    }
    expect(await project.next()).toEqual([0, 0]);
    expect(await project.sql(`select v::text from ${TABLE}`)).toEqual([[spelling]]);
    expect(await project.firstKnown()).toEqual(known);
  });

  it('still sees the values that changed with it, and after it', async () => {
    const project = await snapshotted(
      CHECK,
      'create table app.orders as select id, 5::numeric as v, 0 as other from generate_series(1, 4) as id',
    );
    const change = `${retype('v', 'text')};
      update app.orders set v = (array['5.0', '5.01', 'five', '5.0'])[id], other = id / 4`;
    expect(await project.next(change)).toEqual([3, 3]);
    await project.annals('undo', 'orders_snapshot', '--at', '2025-01-02');
    expect(await project.next()).toEqual([3, 3]);
    expect(await project.next("update app.orders set v = '5.00' where id = 1")).toEqual([1, 1]);
    await project.annals('verify');
  });

  it('is refused where it would take a key for another', async () => {
    const project = await snapshotted(CHECK, "create table app.orders as select unnest(array['007', '8']) as id");
    await expect(project.next(retype('id', 'integer'))).rejects.toThrow(/7 \(was 007\)\. /);
    expect(await project.sql(`select id from ${TABLE} where dbt_valid_to is null order by id`)).toEqual([
      ['007'],
      ['8'],
    ]);
  });

  it('is refused where a time that the clocks skipped would become another', async () => {
    const project = await snapshotted(
      CHECK,
      "create table app.orders as select 1 as id, timestamp '2024-03-31 02:30' as v",
      {
        'annals.yml': 'timezone: Europe/Berlin',
      },
    );
    await expect(project.next(retype('v', 'timestamptz'))).rejects.toThrow(/holds 2024-03-31 02:30:00, a time that/);
  });

  it('is refused where it would turn the times into text', async () => {
    const project = await snapshotted(
      { ...TIMESTAMP, hard_deletes: 'ignore' },
      'create table app.orders as select 1 as id, 1700000000 as at',
    );
    const change = 'alter table app.orders alter at type timestamptz using to_timestamp(at)';
    await expect(project.next(change)).rejects.toThrow(/time_retyped/);
  });
});

describe("a user's own types", () => {
  it('may be renamed and dropped without taking the past along', async () => {
    const project = await snapshotted(
      CHECK,
      "create type app.state as enum ('new', 'paid'); create table app.orders as select 1 as id, 'new'::app.state as state",
    );
    const known = await project.firstKnown();
    await project.next('alter table app.orders add extra integer default 1');
    expect(await project.next(`alter type app.state rename to state_old; ${retype('state', 'text')}`)).toEqual([0, 0]);
    await project.sql('drop type app.state_old');
    expect(await project.firstKnown()).toEqual(known);
    await project.annals('verify');
  });

  it('may be domains that refuse null', async () => {
    const project = await snapshotted(
      TIMESTAMP,
      `create domain app.moment as timestamp(3) not null; create domain app.count as integer not null;
       create table app.orders (id app.count, at app.moment, old app.count);
       insert into app.orders values (1, '2024-01-01', 1), (2, '2024-01-01', 2)`,
    );
    const change = `alter table app.orders drop old, add new app.count default 3;
      delete from app.orders where id = 2; update app.orders set at = '2024-02-01'`;
    expect(await project.next(change)).toEqual([1, 2]);
    expect(await project.next(retype('id', 'bigint'))).toEqual([0, 0]);
    expect(await project.sql(`select pg_typeof(id)::text, old, new from ${TABLE} order by id, at`)).toEqual([
      ['bigint', '1', null],
      ['bigint', null, '3'],
      ['bigint', '2', null],
    ]);
    await project.annals('verify');
  });
});

it.each([[['id']], [['id', 'part']]])('follows the key %j through changes of collation', async (key) => {
  const project = await snapshotted(
    { ...CHECK, unique_key: key },
    `create table app.orders as select 'a' collate "C" as id, 1 as part, 'x' collate "C" as v`,
  );
  const change = `alter table app.orders alter id type text collate "POSIX", alter v type text collate "POSIX"`;
  expect(await project.next(`${change}; insert into app.orders values ('b', 1, 'y')`)).toEqual([1, 0]);
  expect(await project.sql(`select distinct pg_collation_for(id) from ${TABLE}`)).toEqual([['"C"']]);
});

it.each(['claims', 'change'])('takes a table called %s, and columns named like anything', async (alias) => {
  const names = ['copies', 'source', 'stored', 'version', 'item', 'claim', 'clock', 'batch', 'n'.repeat(63), '"a ""b"'];
  const columns = [...names, ...Array.from({ length: 120 }, (_, index) => `c${index}`)];
  const project = await snapshotted(
    { ...CHECK, alias, unique_key: ['id', 'part'], hard_deletes: 'new_record' },
    `create table app.orders as select 1 as id, null::text as part, ${columns.map((name) => `0 as ${name}`).join()};
     create unique index on app.orders (id, part)`,
  );
  expect(await project.next('update app.orders set copies = 1')).toEqual([1, 1]);
  expect(await project.next('alter table app.orders add extra integer default 1')).toEqual([0, 0]);
  expect(await project.next('delete from app.orders')).toEqual([1, 1]);
});

it('shows a key that is an array in a diff', async () => {
  const project = await snapshotted(CHECK, 'create table app.orders as select array[1, 2] as id, 1 as v');
  await project.next('update app.orders set v = 2');
  expect((await project.annals('diff', 'orders_snapshot', '2025-01-01', '2025-01-02')).rows).toEqual([
    ['{1,2}', 'changed', 'v', '1', '2'],
  ]);
});

it('refuses renames that swap two columns', async () => {
  const project = await snapshotted(CHECK, 'create table app.orders as select 1 as id, 2 as a, 3 as b');
  project.write(snapshotOf('orders', { ...CHECK, meta: { annals: { renamed: { a: 'b', b: 'a' } } } }));
  await expect(project.next('update app.orders set a = b, b = a')).rejects.toThrow(/rename_conflict/);
});

describe('a table that dbt wrote', () => {
  const written = (key: string) => `
    create schema analytics;
    create table ${TABLE} as
    select 1 as ${key}, timestamp '2024-06-01' as at, 'x' as dbt_scd_id, timestamp '2024-01-01' as dbt_updated_at,
      timestamp '2024-01-01' as dbt_valid_from, null::timestamp as dbt_valid_to;
    create table app.orders as select 1 as id, timestamp '2024-06-01' as at`;

  it('is readable at every time when its key is renamed as it is adopted', async () => {
    const project = await snapshotted({ ...CHECK, meta: { annals: { renamed: { old: 'id' } } } }, written('old'));
    const before = await project.annals('history', 'orders_snapshot', '1', '--known-at', '2024-01-01');
    expect(before).toMatchObject({ columns: expect.arrayContaining(['old']), rows: [] });
  });

  it('gets no version from a change of strategy after a repair and a quiet run', async () => {
    const project = await testProject({ files: snapshotOf('orders', CHECK) });
    await project.sql(written('id'));
    await project.annals('repair', 'orders_snapshot');
    await project.annals('snapshot');
    project.write(snapshotOf('orders', TIMESTAMP));
    expect((await project.annals('snapshot')).nodes).toMatchObject([{ opened: 0, closed: 0 }]);
  });
});

it('lets a chain whose newest row is no version learn a new column', async () => {
  const project = await snapshotted(
    { ...CHECK, updated_at: 'at', meta: { annals: { on_duplicate_key: 'history', check_except: ['at'] } } },
    "create table app.orders as select 1 as id, date '2024-01-01' + days as at from generate_series(1, 3) as days",
  );
  expect(await project.next('alter table app.orders add extra integer default 1')).toEqual([0, 0]);
  expect(await project.next()).toEqual([0, 0]);
});

describe('a hook', () => {
  const setup = 'create table app.orders as select generate_series(1, 2) as id, 0 as v';

  it.each([
    ['post_hook', 'delete from {{ this }} where dbt_valid_to is not null'],
    ['post_hook', 'truncate {{ this }}'],
    ['pre_hook', 'delete from {{ this }} where id = 2'],
  ])('may not remove history: %s %s', async (moment, hook) => {
    const project = await snapshotted(CHECK, setup);
    project.write(snapshotOf('orders', { ...CHECK, [moment]: hook }));
    await expect(project.next('update app.orders set v = 1')).rejects.toThrow(/history_protected/);
    expect(await project.sql(`select count(*) from ${TABLE}`)).toEqual([['2']]);
  });

  it('may delete nothing, also in the first run', async () => {
    const project = await snapshotted({ ...CHECK, post_hook: 'delete from {{ this }} where id is null' }, setup);
    expect(await project.next('update app.orders set v = 1')).toEqual([2, 2]);
  });
});
