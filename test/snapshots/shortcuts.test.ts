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

it('has a long history vacuumed sooner, unless the user has set that, and drops indexes that it no longer needs', async () => {
  const config = { unique_key: 'id', strategy: 'check', check_cols: ['note'] };
  const project = await testProject({ files: snapshotOf('orders', config) });
  await project.sql("create table app.orders as select 1 as id, 'small' as note");
  await project.annals('snapshot');
  await project.sql(`
    insert into ${TABLE}
    select -n, null, md5(n::text), '2020-01-01', '2020-01-01', '2020-01-02', 1, 1 from generate_series(1, 110000) as n;
    create index annals_0123456789ab_values on ${TABLE} (id) include (note) where dbt_valid_to is null;
    analyze ${TABLE}`);
  await project.annals('snapshot');
  expect(await project.sql("select count(*) from pg_indexes where indexname ~ '^annals_.*_values$'")).toEqual([['0']]);
  const options = `select reloptions from pg_class where oid = '${TABLE}'::regclass`;
  expect(await project.sql(options)).toEqual([['{autovacuum_vacuum_scale_factor=0.005}']]);

  await project.sql(`alter table ${TABLE} set (autovacuum_vacuum_scale_factor = 0.1)`);
  await project.annals('snapshot');
  expect(await project.sql(options)).toEqual([['{autovacuum_vacuum_scale_factor=0.1}']]);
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
