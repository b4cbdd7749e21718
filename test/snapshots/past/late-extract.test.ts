import { expect, it } from 'vitest';
import { snapshotOf, type TestProject, testProject } from '../../support/project.js';

const CHECK = { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' };

/** Runs on 1 and 20 January, between which key 1 changes and key 2 does not. */
async function twoRuns(config: Record<string, unknown>, files = {}) {
  const project = await testProject({ files: { ...snapshotOf('items', config), ...files } });
  await project.sql(`
    create table app.items (id int, v text, updated_at timestamp);
    insert into app.items values (1, 'a', '2025-12-01'), (2, 'a', '2025-12-01')`);
  await project.annals('snapshot', '--at', '2026-01-01');
  await project.sql("update app.items set v = 'b', updated_at = '2026-01-18' where id = 1");
  await project.annals('snapshot', '--at', '2026-01-20');
  return project;
}

const versions = async (project: TestProject, columns = 'v') =>
  (
    await project.sql(`
      select concat_ws(' ', id, ${columns}, to_char(dbt_valid_from, 'MM-DD'), to_char(dbt_valid_to, 'MM-DD'))
      from analytics.items_snapshot order by id, dbt_valid_from`)
  ).flat();

async function backfill(project: TestProject, content: string, file = '2026-01-10.csv') {
  project.write({ [file]: content });
  return project.cli('backfill', 'items_snapshot', file);
}

it("places a row by its own time under dbt's defaults", async () => {
  const project = await twoRuns({ unique_key: 'id', strategy: 'timestamp', updated_at: 'updated_at' });
  expect(await backfill(project, 'id,v,updated_at\n1,x,2026-01-05\n2,a,2025-12-01\n')).toMatchObject({ status: 0 });
  expect(await versions(project)).toEqual(['1 a 12-01 01-05', '1 x 01-05 01-18', '1 b 01-18', '2 a 12-01']);
  expect((await project.annals('snapshot')).nodes).toMatchObject([{ opened: 0, closed: 0, warnings: [] }]);
});

it.each([
  [{ hard_deletes: 'ignore' }, 'hard_deletes: ignore'],
  [{ check_cols: ['v'] }, 'unchecked columns (updated_at)'],
  [
    {
      strategy: 'timestamp',
      updated_at: 'updated_at',
      check_cols: undefined,
      meta: { annals: { watermark: '1h', full_scan_every: '90d', also_check: 'all' } },
    },
    'past its watermark',
  ],
])('refuses to guess what the next run saw, under %j', async (config, reason) => {
  const project = await twoRuns({ ...CHECK, ...config });
  const before = await versions(project);
  const { status, output } = await backfill(project, 'id,v,updated_at\n1,a,2025-12-01\n2,x,2026-01-05\n');
  expect([status, output]).toEqual([1, expect.stringContaining(reason)]);
  expect(output).toContain('it changes the keys 2,');
  expect(await versions(project)).toEqual(before);
});

it('keeps what a read by watermark missed through a restore and a change of configuration', async () => {
  const config = { ...CHECK, strategy: 'timestamp', updated_at: 'updated_at', check_cols: undefined };
  const original = await twoRuns({ ...config, meta: { annals: { watermark: '1h', full_scan_every: '90d' } } });
  const project = await testProject({
    files: { ...snapshotOf('items', config), '2026-01-10.csv': 'id,v,updated_at\n1,a,2025-12-01\n' },
  });
  const archive = ['--archive', `${original.root}/.annals/archive`];
  await project.annals('restore', ...archive);
  expect((await project.cli('backfill', 'items_snapshot', '2026-01-10.csv', ...archive)).output).toContain(
    'past its watermark',
  );
});

it("places a row in dbt's history only by its own time", async () => {
  const project = await testProject({
    files: snapshotOf('items', { unique_key: 'id', strategy: 'timestamp', updated_at: 'updated_at' }),
  });
  await project.sql(`
    create table app.items as select 1 as id, 'b' as v, timestamp '2026-01-18' as updated_at;
    create schema analytics;
    create table analytics.items_snapshot as
    select 1 as id, v, at as updated_at, md5('1|' || at) as dbt_scd_id, at as dbt_updated_at, at as dbt_valid_from, until as dbt_valid_to
    from (values ('a', timestamp '2025-12-01', timestamp '2026-01-18'), ('b', '2026-01-18', null)) as rows (v, at, until)`);
  const extract = 'id,v,updated_at\n1,x,2026-01-05\n';
  expect((await backfill(project, extract)).output).toContain('Run annals snapshot first');
  await project.annals('snapshot');
  expect(await backfill(project, extract)).toMatchObject({ status: 0 });
  expect(await versions(project)).toEqual(['1 a 12-01 01-05', '1 x 01-05 01-18', '1 b 01-18']);
});

it("refuses to change dbt's history where the clock dates it", async () => {
  const project = await testProject({ files: snapshotOf('items', CHECK) });
  await project.sql(`
    create table app.items as select 1 as id, 'a' as v;
    create schema analytics;
    create table analytics.items_snapshot as
    select *, md5('1') as dbt_scd_id, at as dbt_updated_at, at as dbt_valid_from, null::timestamp as dbt_valid_to
    from app.items, cast('2026-01-01' as timestamp) as at;
    alter table analytics.items_snapshot drop at`);
  await project.annals('snapshot');
  expect((await backfill(project, 'id,v\n1,x\n')).output).toContain('dbt wrote later history');
  expect(await versions(project)).toEqual(['1 a 01-01']);
});

it('takes an extract with other columns as date order would have', async () => {
  const files = {
    '2026-01-01.csv': 'id,v,old\n1,a,p\n2,a,p\n',
    '2026-01-05.csv': 'id,v,old\n1,a,q\n2,b,p\n',
    '2026-01-10.csv': 'id,v\n1,a\n2,b\n3,c\n',
    '2026-01-15.csv': 'id,v,new\n1,a,m\n2,b,n\n3,c,o\n',
    '2026-01-20.csv': 'id,v,new\n1,a,z\n2,c,n\n3,c,o\n',
  };
  const tables = [];
  for (const order of [
    [0, 1, 2, 3, 4],
    [4, 0, 2, 3, 1],
    [2, 4, 3, 1, 0],
  ]) {
    const project = await testProject({ files: { ...snapshotOf('items', CHECK), ...files } });
    for (const at of order) await project.annals('backfill', 'items_snapshot', Object.keys(files)[at]);
    await project.annals('verify');
    tables.push(await versions(project, "v, coalesce(old, '-'), coalesce(new, '-'), dbt_scd_id"));
  }
  expect(tables.slice(1)).toEqual([tables[0], tables[0]]);
});

it('names a column that was renamed since, and takes any column name', async () => {
  const names = ['key', 'row', 'value', 'turn', 'at', 'place', 'clock', 'stored', 'position', 'start', 'gone'];
  const cells = (value: string) => names.map(() => value).join();
  const project = await testProject({
    files: { ...snapshotOf('items', CHECK), '2026-01-20.csv': `id,v,${names}\n1,a,${cells('p')}\n` },
  });
  await project.annals('backfill', 'items_snapshot', '2026-01-20.csv');
  expect((await backfill(project, `id,w,${names}\n1,a,${cells('q')}\n`)).output).toContain('renamed: {w: v}');
  await project.annals('backfill', 'items_snapshot', '2026-01-10.csv', '--rename', 'w=v');
  expect(await versions(project, 'v, key')).toEqual(['1 a q 01-10 01-20', '1 a p 01-20']);
  await project.annals('undo', 'items_snapshot', '--batch', '1');
  expect(await versions(project, 'v, key')).toEqual(['1 a q 01-10']);
});

it('plays a late extract once, again after its undo, and refuses another of its time', async () => {
  const project = await twoRuns(CHECK);
  const before = await versions(project);
  const extract = 'id,v,updated_at\n1,x,2026-01-05\n2,a,2025-12-01\n';
  await backfill(project, extract);
  const after = await versions(project);
  expect((await backfill(project, extract)).output).toContain('after 1 played before');
  expect((await backfill(project, extract.replace('x', 'y'))).output).toContain('which has the same time');
  await project.annals('undo', 'items_snapshot');
  expect(await versions(project)).toEqual(before);
  await backfill(project, extract);
  expect(await versions(project)).toEqual(after);
});

it('does not bring an erased key back', async () => {
  const project = await twoRuns({ ...CHECK, strategy: 'timestamp', updated_at: 'updated_at', check_cols: undefined });
  await backfill(project, 'id,v,updated_at\n1,b,2026-01-18\n2,a,2025-12-01\n', '2026-01-19.csv');
  await project.annals('erase', 'items_snapshot', '1', '--reason', 'asked', '--yes');
  await backfill(project, 'id,v,updated_at\n1,x,2026-01-05\n2,a,2025-12-01\n');
  expect(await versions(project)).toEqual(['2 a 12-01']);
  await project.annals('verify');
});

it("gives a log's late rows their place, and leaves out those that repeat the one before", async () => {
  const config = {
    ...CHECK,
    check_cols: ['v'],
    updated_at: 'updated_at',
    meta: { annals: { on_duplicate_key: 'history' } },
  };
  const project = await twoRuns(config);
  await project.sql(`
    insert into app.items values
      (1, 'z', '2025-11-01'), (1, 'a', '2025-12-05'), (1, 'x', '2025-12-10'), (1, 'a', '2025-12-15'), (1, 'b', '2026-01-10')`);
  const { run, nodes } = await project.annals('snapshot', '--at', '2026-01-21');
  expect(nodes[0].warnings).toEqual([expect.stringContaining('arrived late')]);
  const placed = ['1 z 11-01 12-01', '1 a 12-01 12-10', '1 x 12-10 12-15', '1 a 12-15 01-10', '1 b 01-10', '2 a 12-01'];
  expect(await versions(project)).toEqual(placed);
  expect((await project.annals('history', 'items_snapshot', '1', '--known-at', '2026-01-20')).rows).toHaveLength(2);
  expect((await project.annals('snapshot')).nodes).toMatchObject([{ opened: 0, closed: 0, warnings: [] }]);
  await project.annals('verify');

  await project.annals('undo', '--run', run);
  expect(await versions(project)).toEqual(['1 a 12-01 01-18', '1 b 01-18', '2 a 12-01']);
  await project.annals('snapshot');
  expect(await versions(project)).toEqual(placed);
});

it('takes a bad row of a log back from the middle, and a late extract of the log', async () => {
  const config = { unique_key: 'id', strategy: 'timestamp', updated_at: 'updated_at' };
  const project = await twoRuns({ ...config, meta: { annals: { on_duplicate_key: 'history' } } });
  await project.sql("update app.items set v = 'c', updated_at = '2026-01-21' where id = 1");
  await project.annals('snapshot', '--at', '2026-01-22');
  await project.annals('undo', 'items_snapshot', '--batch', '2');
  await backfill(project, 'id,v,updated_at\n1,a,2025-12-01\n1,x,2026-01-03\n1,y,2026-01-04\n');
  expect(await versions(project)).toEqual([
    '1 a 12-01 01-03',
    '1 x 01-03 01-04',
    '1 y 01-04 01-21',
    '1 c 01-21',
    '2 a 12-01',
  ]);
});

it("does not pass an extract's values off as a run's, where both had the same updated_at", async () => {
  const project = await twoRuns({ ...CHECK, strategy: 'timestamp', updated_at: 'updated_at', check_cols: undefined });
  const { output } = await backfill(project, 'id,v,updated_at\n1,odd,2026-01-18\n2,a,2025-12-01\n', '2026-01-19.csv');
  expect(output).toContain('with the same updated_at, for these keys: 1.');
  await project.sql("update app.items set v = 'c', updated_at = '2026-01-21' where id = 2");
  await project.annals('snapshot');
  expect((await project.cli('undo', 'items_snapshot', '--batch', '3')).output).toContain('may have passed over rows');
});
