import { describe, expect, it } from 'vitest';
import { snapshotOf, testProject } from '../support/project.js';

const TABLE = 'analytics.orders_snapshot';

describe('a watermark', () => {
  async function watermarked() {
    const meta = { annals: { watermark: '1h' } };
    const config = { unique_key: 'id', strategy: 'timestamp', updated_at: 'at', hard_deletes: 'invalidate', meta };
    const project = await testProject({ files: snapshotOf('orders', config) });
    await project.sql(
      "create table app.orders as select generate_series(1, 3) as id, timestamp '2025-01-01 08:00' as at",
    );
    const run = async (at: string) => {
      const [{ opened, closed }] = (await project.annals('snapshot', '--at', `2025-01-${at}`)).nodes;
      return { opened, closed };
    };
    await run('01T09:00');
    return { project, run };
  }

  it('sees what is within its margin, and leaves late rows and deletions to the daily full pass', async () => {
    const { project, run } = await watermarked();
    await project.sql(`
      update app.orders set at = '2025-01-01 09:30' where id = 1; delete from app.orders where id = 2;
      insert into app.orders values (4, '2025-01-01 07:00'), (5, '2025-01-01 06:59')`);

    expect(await run('01T10:00')).toEqual({ opened: 2, closed: 1 });
    expect(await run('02T08:59')).toEqual({ opened: 0, closed: 0 });
    expect(await run('02T09:00')).toEqual({ opened: 1, closed: 1 });
    expect(await project.sql(`select dbt_valid_to from ${TABLE} where id = 2`)).toEqual([['2025-01-02 09:00:00']]);
  });

  it('is not blinded by a time in the future', async () => {
    const { project, run } = await watermarked();
    await project.sql("insert into app.orders values (4, '2030-01-01')");
    await run('01T10:00');
    await project.sql("insert into app.orders values (5, '2025-01-01 10:30')");
    expect(await run('01T11:00')).toEqual({ opened: 1, closed: 0 });
  });

  it('reads everything again after an undo', async () => {
    const { project, run } = await watermarked();
    await project.sql("insert into app.orders values (4, '2025-01-01 09:00'), (5, '2025-01-01 15:00')");
    await run('01T16:00');
    await project.annals('undo', 'orders_snapshot');
    expect(await run('01T17:00')).toEqual({ opened: 2, closed: 0 });
  });
});

describe('a source with a unique index', () => {
  const CHECK = { strategy: 'check', check_cols: 'all' };

  it('is not sorted to find duplicates, until the index goes', async () => {
    const project = await testProject({ files: snapshotOf('orders', { ...CHECK, unique_key: 'id' }) });
    await project.sql('create table app.orders (id int primary key); insert into app.orders values (1)');
    await project.annals('snapshot');
    expect((await project.cli('snapshot', '--dry-run')).stdout).toContain('1::bigint as annals_copies');

    await project.sql('alter table app.orders drop constraint orders_pkey; insert into app.orders values (1)');
    expect((await project.cli('snapshot')).output).toContain('duplicate values of the key id: 1 (2 rows)');
  });

  it('is still refused when the index lets a key with a NULL part repeat', async () => {
    const project = await testProject({ files: snapshotOf('orders', { ...CHECK, unique_key: ['id', 'bin'] }) });
    await project.sql(
      'create table app.orders (id int, bin text, unique (id, bin)); insert into app.orders values (1, null)',
    );
    await project.annals('snapshot');
    expect((await project.annals('snapshot')).nodes).toMatchObject([{ opened: 0, closed: 0 }]);

    await project.sql('insert into app.orders values (1, null)');
    expect((await project.cli('snapshot')).output).toContain('(1, null) (2 rows)');
  });
});

describe('a large source that lies in the order of its key', () => {
  it.each([
    { type: 'int', key: 'n', hard_deletes: 'invalidate', closed: 60_000 },
    { type: 'text', key: "'it''s ' || lpad(n::text, 6, '0')", hard_deletes: 'ignore', closed: 30_000 },
  ])('is merged in halves that miss no $type key and take none twice', async ({ type, key, hard_deletes, closed }) => {
    const config = { unique_key: 'id', strategy: 'timestamp', updated_at: 'at', hard_deletes };
    const project = await testProject({ files: snapshotOf('orders', config) });
    const fill = (from: number, to: number, at: string, step = 1) => `
      truncate app.orders;
      insert into app.orders select ${key}, '${at}' from generate_series(${from}, ${to}, ${step}) as n;
      analyze app.orders`;
    await project.sql(`create table app.orders (id ${type} unique, at timestamp); ${fill(1, 60_000, '2025-01-01')}`);
    await project.annals('snapshot');
    await project.sql(fill(1, 60_000, '2025-01-01'));
    expect((await project.cli('snapshot', '--dry-run')).stdout).toContain('where annals_key_1 >= ');
    expect((await project.annals('snapshot')).nodes).toMatchObject([{ opened: 0, closed: 0 }]);

    await project.sql(`${fill(1, 60_000, '2025-01-01')}; insert into app.orders values (null, '2025-01-01')`);
    expect((await project.cli('snapshot')).output).toContain('rows whose key id is null');

    await project.sql(fill(0, 60_002, '2025-01-02', 2));
    const { nodes } = await project.annals('snapshot', '--allow-mass-delete');
    expect(nodes).toMatchObject([{ opened: 30_002, closed }]);
    const differing = `
      select count(*) from app.orders left join (select * from ${TABLE} where dbt_valid_to is null) as stored using (id)
      where orders.at is distinct from stored.at`;
    expect(await project.sql(differing)).toEqual([['0']]);

    // Another table, because PostgreSQL 18 plans a table's join with itself as a plain scan.
    await project.sql(`
      alter table app.orders rename to raw;
      create table app.listed as select id from app.raw;
      alter table app.listed add unique (id);
      create view app.orders as select raw.* from app.raw join app.listed using (id)`);
    expect((await project.cli('snapshot', '--dry-run')).stdout).not.toContain('where annals_key_1 >= ');
  });
});

it('compares rows of any size once a long history has its current values indexed', async () => {
  const config = { unique_key: 'id', strategy: 'check', check_cols: ['note'], hard_deletes: 'invalidate' };
  const project = await testProject({ files: snapshotOf('orders', config) });
  const large = (seed: number) => `(select string_agg(md5((n + ${seed})::text), '') from generate_series(1, 500) as n)`;
  await project.sql(
    `create table app.orders (id int, note text); insert into app.orders values (1, 'small'), (2, ${large(0)}), (3, null)`,
  );
  await project.annals('snapshot');
  await project.sql(`
    insert into ${TABLE}
    select -n, null, md5(n::text), '2020-01-01', '2020-01-01', '2020-01-02', 1, 1 from generate_series(1, 110000) as n;
    analyze ${TABLE}`);
  await project.annals('snapshot');
  expect(await project.sql("select count(*) from pg_indexes where indexname ~ '^annals_.*_(values|large)$'")).toEqual([
    ['2'],
  ]);
  const options = `select reloptions from pg_class where oid = '${TABLE}'::regclass`;
  expect(await project.sql(options)).toEqual([['{autovacuum_vacuum_scale_factor=0.005}']]);
  await project.sql(`alter table ${TABLE} set (autovacuum_vacuum_scale_factor = 0.1)`);

  expect((await project.annals('snapshot')).nodes).toMatchObject([{ opened: 0, closed: 0 }]);
  await project.sql(`update app.orders set note = case id when 1 then ${large(1)} when 2 then 'small' end`);
  expect((await project.annals('snapshot')).nodes).toMatchObject([{ opened: 2, closed: 2 }]);
  expect((await project.annals('snapshot')).nodes).toMatchObject([{ opened: 0, closed: 0 }]);
  expect(await project.sql(options)).toEqual([['{autovacuum_vacuum_scale_factor=0.1}']]);
});

it('merges by the index of current values only while that has every row', async () => {
  const config = { unique_key: 'id', strategy: 'check', check_cols: ['note'], hard_deletes: 'invalidate' };
  const project = await testProject({ files: snapshotOf('orders', config) });
  // A table in a new file is read whole.
  const rewrite = 'cluster app.orders using orders_pkey';
  const changeNotes = async (note: string) => {
    await project.sql(`update app.orders set note = ${note} where id in (1, 20000); ${rewrite}`);
    const [{ opened, closed }] = (await project.annals('snapshot')).nodes;
    return [opened, closed];
  };
  await project.sql(`
    create table app.orders (id int primary key, note text);
    insert into app.orders select generate_series(1, 20000), 'small';
    analyze app.orders`);
  await project.annals('snapshot');
  await project.sql(`
    insert into ${TABLE}
    select n % 20000, null, md5(n::text), '2020-01-01', '2020-01-01', '2020-01-01', 1, 1 from generate_series(1, 90000) as n;
    analyze ${TABLE}`);
  await project.annals('snapshot');
  await project.sql(rewrite);
  expect((await project.cli('snapshot', '--dry-run')).stdout).toContain('where annals_key_1 >= ');

  expect(await changeNotes("'other'")).toEqual([2, 2]);
  expect(await changeNotes("repeat('large', 300)")).toEqual([2, 2]);
  expect(await changeNotes("repeat('large', 300)")).toEqual([0, 0]);
  expect(await changeNotes("'small'")).toEqual([2, 2]);
});

it('warns at the first load of the times that are null or far ahead, and of no others', async () => {
  const config = { unique_key: 'id', strategy: 'timestamp', updated_at: 'at' };
  const project = await testProject({ files: snapshotOf('orders', config) });
  await project.sql(`
    create table app.orders (id int, at date);
    insert into app.orders values (1, '2025-01-01'), (2, '2025-01-02'), (3, '2025-01-03'), (4, null)`);
  expect((await project.annals('snapshot', '--at', '2025-01-01T12:00')).nodes[0].warnings).toEqual([
    expect.stringContaining('ahead of the clock for these keys: 3.'),
    expect.stringContaining('null for these keys: 4.'),
  ]);
});

it('keeps ids apart when a new key spells one as the old key did', async () => {
  const config = { strategy: 'timestamp', updated_at: 'at' };
  const project = await testProject({ files: snapshotOf('orders', { ...config, unique_key: 'id' }) });
  await project.sql("create table app.orders as select 1 as id, 7 as code, timestamp '2025-01-01' as at");
  await project.annals('snapshot');
  project.write(snapshotOf('orders', { ...config, unique_key: 'code' }));
  await project.annals('snapshot');
  await project.sql("insert into app.orders values (9, 1, '2025-01-01')");
  await project.annals('snapshot');

  expect(await project.sql(`select count(*), count(distinct dbt_scd_id) from ${TABLE}`)).toEqual([['2', '2']]);
});
