import { join } from 'node:path';
import { expect, it } from 'vitest';
import { snapshotOf, testProject } from '../support/project.js';

const WHY = ['--reason', 'replaced', '--by', 'ann', '--yes'];

async function builtProject() {
  const project = await testProject({
    files: {
      'annals.yml': 'reports: {total: {model: m}}',
      'models/m.sql': "select count(*) as n from {{ ref('t_snapshot') }}",
      ...snapshotOf('t', { strategy: 'check', unique_key: 'id', check_cols: 'all' }),
    },
  });
  await project.sql('create table app.t as select generate_series(1, 2) as id, 1 as v');
  await project.annals('build', '--at', '2026-02-01');
  const isVerified = async (...argv: string[]) =>
    expect(await project.annals('verify', ...argv)).toMatchObject({ problems: [], warnings: [] });
  return { ...project, isVerified };
}

it('keeps the rows under another name, and lets the names start anew, also after a restore', async () => {
  const { annals, cli, sql, isVerified } = await builtProject();
  await annals('approve', 'total', '1');
  expect((await cli('retire', '--scope', '--reason', 'x')).output).toContain('with 1 approval revoked');
  const { retired } = await annals('retire', 't_snapshot', 'total', ...WHY);
  await isVerified();

  await sql('update app.t set v = 2');
  await annals('build', '--at', '2026-01-01');
  const state = `
    select distinct old.v, new.v, version, correct_version,
      (select string_agg(operations#>>'{1,by}', ' ') from annals.batches where kind = 'retire')
    from ${retired[0].relation} as old, analytics.t_snapshot as new, analytics_history.total`;
  expect(await sql(state)).toEqual([['1', '2', '1', 'false', 'ann ann']]);
  await annals('replay', retired[1].retiredAs, '--logic-of', '1', '--data-of', '1');

  await sql('drop schema annals, analytics, analytics_history cascade');
  await annals('restore');
  expect(await sql(state)).toEqual([['1', '2', '1', 'false', 'ann ann']]);
  await isVerified();
});

it('keeps erased keys out of the next history, also under another key, unless that has them already', async () => {
  const { annals, cli, sql, write } = await builtProject();
  const erase = (name: string, key: string) => annals('erase', name, key, '--reason', 'request', '--yes');
  const rows = 'select id, v, dbt_valid_to is null from analytics.t_snapshot order by id, v';
  await erase('t_snapshot', '1');
  const [{ retiredAs }] = (await annals('retire', 't_snapshot', ...WHY)).retired;
  await annals('snapshot');
  await erase(retiredAs, '2');
  await sql('update app.t set v = id + 1');
  await annals('snapshot');
  expect(await sql(rows)).toEqual([
    ['2', '1', 'false'],
    ['2', '3', 'true'],
  ]);

  await annals('retire', 't_snapshot', ...WHY);
  write(snapshotOf('t', { strategy: 'check', unique_key: 'v', check_cols: 'all' }));
  await sql('insert into app.t values (3, 9)');
  await annals('snapshot');
  expect(await sql(rows)).toEqual([['3', '9', 'true']]);

  await annals('retire', 't_snapshot', ...WHY);
  await sql('alter table app.t rename id to number');
  expect((await cli('snapshot')).output).toContain('must be erased again');
});

it('is the way on after a table was dropped on purpose, or when a model needs its name', async () => {
  const { annals, cli, sql, write, root, isVerified } = await builtProject();
  await sql('drop table analytics.t_snapshot cascade');
  expect((await cli('snapshot')).output).toContain('annals retire t_snapshot');
  const [{ retiredAs, relation }] = (await annals('retire', 't_snapshot', ...WHY)).retired;
  expect(relation).toBeNull();
  await annals('snapshot');
  await isVerified();
  expect((await cli('restore')).output).toContain('lacks nothing');
  await annals('restore', '--select', retiredAs);
  const { remains } = await annals('erase', 't_snapshot', '1', '--only-here', '--reason', 'request', '--yes');
  expect(remains).toContainEqual({ name: retiredAs, kind: 'retired' });
  await annals('erase', retiredAs, '1', '--reason', 'request', '--yes');
  await isVerified();

  write({ 'snapshots/t.yml': null, 'models/t_snapshot.sql': 'select 1 as id' });
  expect((await cli('run')).output).toContain('annals retire t_snapshot');
  await sql(`drop table ${(await annals('retire', 't_snapshot', ...WHY)).retired[0].relation}`);
  await annals('run');
  await annals('restore', '--new-archive', '--archive', join(root, 'new'));
  await isVerified('--archive', join(root, 'new'));
});
