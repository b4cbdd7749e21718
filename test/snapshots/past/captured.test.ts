import { expect, it } from 'vitest';
import { snapshotOf, type TestProject, testProject } from '../../support/project.js';

/** A run on each of 1, 3 and 5 January. A pinned run dates the transactions just before its clock, on the day before. */
async function threeRuns(config: Record<string, unknown>) {
  const files = snapshotOf('items', {
    unique_key: 'id',
    hard_deletes: 'invalidate',
    meta: { annals: { capture: true } },
    ...config,
  });
  const project = await testProject({ files });
  const write = (id: number, value: string, day: string) =>
    project.sql(`update app.items set v = '${value}', updated_at = '2026-01-${day}' where id = ${id}`);
  await project.sql(`
    create table app.items (id int primary key, v text, updated_at timestamp);
    insert into app.items select id, 'a', '2026-01-01' from generate_series(1, 3) as id`);
  await project.annals('snapshot', '--at', '2026-01-01');
  await write(1, 'bad', '02 01:00');
  await write(1, 'worse', '02 02:00');
  await write(2, 'stays', '02 03:00');
  await write(3, 'bad', '02 04:00');
  await project.annals('snapshot', '--at', '2026-01-03');
  await write(1, 'b', '04 01:00');
  await write(1, 'c', '04 02:00');
  await project.sql('delete from app.items where id = 3');
  await project.annals('snapshot', '--at', '2026-01-05');
  return project;
}

const versions = async (project: TestProject) =>
  (
    await project.sql(`
      select concat_ws(' ', id, v, to_char(dbt_valid_from, 'DD'), to_char(dbt_valid_to, 'DD'))
      from analytics.items_snapshot order by id, dbt_valid_from`)
  ).flat();

const CHECK = { strategy: 'check', check_cols: 'all' };
const TIMESTAMP = { strategy: 'timestamp', updated_at: 'updated_at' };

it.each([
  [CHECK, ['2 a 01 05', '2 stays 05']],
  [TIMESTAMP, ['2 a 01 02', '2 stays 02']],
])(
  'takes a run back with the transactions that it captured, and keeps the later ones, under %j',
  async (config, second) => {
    const project = await threeRuns(config);
    await project.annals('undo', 'items_snapshot', '--batch', '2');
    expect(await versions(project)).toEqual(['1 a 01 04', '1 b 04 04', '1 c 04', ...second, '3 a 01 04']);

    // The log is empty, so only a read of the whole source finds these again.
    await project.annals('undo', 'items_snapshot', '--batch', '3');
    await project.annals('snapshot', '--at', '2026-01-07');
    const current = 'select v from analytics.items_snapshot where dbt_valid_to is null order by id';
    expect(await project.sql(current)).toEqual([['c'], ['stays']]);
    await project.annals('verify');
  },
);

it.each([CHECK, TIMESTAMP])('places an extract among captured transactions, under %j', async (config) => {
  const project = await threeRuns(config);
  const before = await versions(project);
  project.write({ '2026-01-02T0030.csv': 'id,v,updated_at\n1,x,2026-01-02 00:10\n2,a,2026-01-01\n3,a,2026-01-01\n' });
  await project.annals('backfill', 'items_snapshot', '2026-01-02T0030.csv');
  expect(await versions(project)).toEqual([before[0], '1 x 02 02', ...before.slice(1)]);
});
