import { expect, it } from 'vitest';
import { snapshotOf, testProject } from '../support/project.js';

async function projectIn(zone: string) {
  const project = await testProject({
    files: snapshotOf('t', { strategy: 'check', unique_key: 'id', check_cols: 'all' }),
  });
  const setZone = (to: string) => project.sql(`alter database ${project.name} set timezone = '${to}'`);
  await project.sql('create table app.t as select 1 as id');
  await setZone(zone);
  const zoneNow = async () => Object.values((await project.annals('sql', 'show timezone')).rows[0])[0];
  return { ...project, setZone, zoneNow };
}

it("keeps the database's first zone through a change of it and a restore", async () => {
  const { annals, sql, setZone, zoneNow } = await projectIn('America/New_York');
  await annals('build', '--at', '2026-01-31T21:00');
  await setZone('Asia/Tokyo');
  await sql('drop schema annals, analytics cascade');
  await annals('restore');
  await sql('insert into app.t values (2)');
  await annals('build', '--at', '2026-02-01T21:00');
  expect(await sql('select dbt_valid_from from analytics.t_snapshot order by id')).toEqual([
    ['2026-01-31 21:00:00'],
    ['2026-02-01 21:00:00'],
  ]);
  expect(await sql('select max(clock) from annals.runs')).toEqual([['2026-02-02 02:00:00+00']]);
  expect(await zoneNow()).toBe('America/New_York');

  // As 0.1.0 left them.
  await sql('update annals.runs set request = jsonb_build_object()');
  expect(await zoneNow()).toBe('UTC');
});

it('gives a zone its IANA name, and asks for one where there is none', async () => {
  const { cli, setZone, zoneNow } = await projectIn('UTC+3');
  expect(await zoneNow()).toBe('Etc/GMT+3');
  await setZone('CET');
  expect(await zoneNow()).toBe('Europe/Brussels');
  await setZone('<+0530>-5:30');
  expect(await cli('build')).toMatchObject({
    status: 2,
    output: expect.stringContaining('Set timezone in annals.yml'),
  });
});
