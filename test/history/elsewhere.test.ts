import { expect, it } from 'vitest';
import { snapshotOf, testProject } from '../support/project.js';

it("starts no new history while dbt's, or the project's own, is in another schema", async () => {
  const { cli, sql, write } = await testProject({
    driver: 'data-api',
    files: snapshotOf('people', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
  });
  const refusal = (status: number, text: string) => ({ status, output: expect.stringContaining(text) });
  await sql(`
    create table app.people as select 1 as id;
    create schema prod;
    create table prod.people_snapshot as
    select 1 as id, 'of dbt' as dbt_scd_id, at as dbt_updated_at, at as dbt_valid_from, null::timestamp as dbt_valid_to
    from (select timestamp '2020-01-01') as times (at)`);
  expect(await cli('build')).toMatchObject(refusal(2, 'in analytics, and the database has prod.people_snapshot'));

  write({ 'annals.yml': 'schema: prod', 'dbt_project.yml': 'name: shop\nsnapshots: {+target_schema: kept}' });
  expect(await cli('build')).toMatchObject(refusal(1, "prod.people_snapshot looks like dbt's history"));
  await sql('create schema if not exists kept; alter table prod.people_snapshot set schema kept');
  expect(await cli('build')).toMatchObject({ status: 0 });
  expect(await sql('select dbt_scd_id from kept.people_snapshot')).toEqual([['of dbt']]);

  write({ 'annals.yml': '' });
  expect(await cli('build')).toMatchObject(refusal(2, 'runs of shop with the target schema prod'));

  // Another project may have a snapshot of the same name.
  write({ 'dbt_project.yml': 'name: other' });
  expect(await cli('build')).toMatchObject({ status: 0 });
  write({ 'dbt_project.yml': 'name: third\nsnapshots: {+alias: of_third}' });
  expect(await cli('build')).toMatchObject({ status: 0 });
});

it("lets the CLI start a history beside dbt's", async () => {
  const { annals, sql } = await testProject({
    files: snapshotOf('people', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
  });
  await sql(`
    create table app.people as select 1 as id;
    create schema dbt;
    create table dbt.people_snapshot as select 1 as id, 'of dbt' as dbt_scd_id`);
  expect((await annals('build')).nodes).toMatchObject([{ status: 'success', opened: 1 }]);
});
