import { expect, it } from 'vitest';
import { snapshotOf, type TestProject, testProject } from './project.js';

const files = snapshotOf('orders', { unique_key: 'id', strategy: 'check', check_cols: 'all' });

const STATE = `
  select (select count(*) from annals.runs), (select count(*) from annals.migrations),
    (select count(*) from pg_roles), (select count(*) from pg_default_acl),
    (select count(*) from pg_trigger where tgenabled = 'O' and tgrelid = 'annals.approvals'::regclass),
    (select count(*) from pg_proc where pronamespace = 'annals'::regnamespace),
    (select relacl from pg_class where oid = 'annals.runs'::regclass)`;

async function afterOneRun(): Promise<TestProject> {
  const project = await testProject({ driver: 'pglite', files });
  expect(await project.sql("select to_regnamespace('annals'), to_regclass('app.orders')")).toEqual([[null, null]]);
  await project.sql('create table app.orders as select 1 as id');
  await project.annals('snapshot');
  return project;
}

it.each([
  'delete from annals.migrations',
  'alter table annals.approvals disable trigger user',
  'create function annals.extra() returns int return 1',
  'grant select on annals.runs to public',
  'create role left_behind',
  'alter default privileges grant select on tables to public',
])('gives the next test a fresh database after: %s', async (change) => {
  const first = await afterOneRun();
  const fresh = await first.sql(STATE);
  await first.sql(change);
  await first.close();

  expect(await (await afterOneRun()).sql(STATE)).toEqual(fresh);
});
