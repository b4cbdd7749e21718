import { existsSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { bareCli } from '../support/bare-cli.js';
import { type Driver, describeWithServer, SERVER_URL } from '../support/databases.js';
import { snapshotOf, testProject } from '../support/project.js';

const CHECK = { strategy: 'check', unique_key: 'id', check_cols: 'all' };
const SETTINGS = `
reports: {total: {model: m}}
transfers: {land: {from: rows.csv, to: landed.rows}}
`;

function profile(devSchema: string) {
  const outputs = { dev: { type: 'postgres', schema: devSchema }, prod: { type: 'postgres', schema: 'analytics' } };
  return { 'profiles.yml': JSON.stringify({ shop: { target: 'dev', outputs } }) };
}

async function teamProject(driver?: Driver) {
  const project = await testProject({
    driver,
    files: {
      'dbt_project.yml': 'name: shop\nprofile: shop',
      'annals.yml': 'disposable: dev\nreports: {total: {model: m}}',
      'models/m.sql': "select count(*) as n from {{ ref('t_snapshot') }}",
      'seeds/s.csv': 'note\nsee annals.runs',
      ...profile('dev'),
      ...snapshotOf('t', CHECK),
    },
  });
  await project.sql('create table app.t as select 1 as id, 1 as v');
  return project;
}

it('rebuilds and forgets its history, in a ledger of its own and without an archive', async () => {
  const { annals, sql, root, write } = await teamProject('data-api');
  write({ 'annals.yml': `disposable: dev${SETTINGS}`, 'rows.csv': 'id\n1' });
  await annals('build');
  await annals('approve', 'total', '1');
  await sql('update app.t set v = 2');
  await annals('snapshot');
  expect(await sql('select v from dev.t_snapshot order by v')).toEqual([['1'], ['2']]);

  await annals('build', '--full-refresh');
  expect(await sql('select v from dev.t_snapshot')).toEqual([['2']]);
  expect(await sql('select n, version, correct_version from dev_history.total')).toEqual([['1', '1', 'false']]);
  await sql('drop schema dev cascade');
  await annals('build');
  expect(await sql("select note, to_regnamespace('annals') from dev.s")).toEqual([['see annals.runs', null]]);
  expect(existsSync(join(root, '.annals/archive'))).toBe(false);
});

it("keeps users' text that names the ledger, and replays after a rebuild", async () => {
  const { annals, sql, write } = await teamProject();
  const hook =
    "do $$ begin update {{ this }} set hooked = 'annals.runs' || count from (select count(*) from annals.tables) as t; end $$";
  write({
    'annals.yml': `disposable: dev${SETTINGS}`,
    'rows.csv': 'id,note\n1,annals.runs',
    'models/m.sql': `select count(*) as n, 'it''s annals.runs' as plain, $$annals.runs$$ as "annals.runs" from {{ ref('t_snapshot') }}`,
    'models/own.sql': `{{ config(materialized='table', post_hook="${hook}") }} select '' as hooked, count(*) > 0 as ran from annals.runs, {{ ref('t_snapshot') }}`,
  });
  await annals('build');
  await annals('build', '--full-refresh');
  await annals('approve', 'total', '1', '--comment', 'see annals.runs');
  expect(await sql('select plain, "annals.runs", note from dev_history.total, landed.rows')).toEqual([
    ["it's annals.runs", 'annals.runs', 'annals.runs'],
  ]);
  expect(await sql('select hooked, ran from dev.own')).toEqual([[expect.stringMatching(/^annals\.runs\d$/), 'true']]);
  expect((await annals('replay', 'total', '--logic-of', '1', '--data-of', '1')).rows).toEqual([
    { n: '1', plain: "it's annals.runs", 'annals.runs': 'annals.runs' },
  ]);
});

it("leaves production's history alone, whatever is listed or shared", async () => {
  const { annals, cli, sql, write } = await teamProject();
  const refusal = async (...argv: string[]) => (await cli('snapshot', '--full-refresh', ...argv)).output;
  write(snapshotOf('t', { ...CHECK, target_schema: 'shared' }));
  await annals('snapshot');
  expect(await refusal('--target', 'prod')).toContain('holds the rows of a disposable target');
  await sql('drop table shared.t_snapshot');
  await annals('snapshot', '--target', 'prod');
  await sql('update app.t set v = 2');

  expect(await refusal()).toContain('was not made by this disposable target');
  write(snapshotOf('t', { ...CHECK, target_schema: 'shared', alias: 'new' }));
  expect(await refusal()).toContain('The schema shared holds lasting history');
  write(profile('analytics'));
  expect(await refusal()).toContain('its schema analytics has lasting history');
  write({ 'annals.yml': 'disposable: [dev, prod]' });
  expect(await refusal('--target', 'prod')).toContain('has lasting history');
  expect(await sql('select v, annals_opened_by from shared.t_snapshot')).toEqual([['1', '1']]);

  write({ 'annals.yml': '', ...snapshotOf('t', { ...CHECK, target_schema: 'shared' }) });
  await annals('retire', '--scope', '--target', 'prod', '--reason', 'given up', '--yes');
  write({ 'annals.yml': 'disposable: prod' });
  await annals('snapshot', '--target', 'prod');
});

describeWithServer("a developer's role", () => {
  it('works in its own schemas, before production and after it', async () => {
    const developer = `annals_test_developer_${process.pid}`;
    onTestFinished(async () => {
      const client = new pg.Client(SERVER_URL);
      await client.connect();
      await client.query(`drop role ${developer}`).finally(() => client.end());
    });
    const { annals, sql, root, url = '' } = await teamProject('pg');
    await sql(`
      create role ${developer} login password 'trial';
      grant ${developer} to current_user;
      create schema dev authorization ${developer};
      create schema dev_history authorization ${developer};
      grant usage on schema app to ${developer};
      grant select on app.t to ${developer}`);
    const ANNALS_DB = Object.assign(new URL(url), { username: developer, password: 'trial' }).href;
    const cli = bareCli({ cwd: root, env: { HOME: root, ANNALS_DB } });
    const works = async (line: string) => {
      const { status, output } = await cli(...line.split(' '));
      expect(status, `${line}\n${output}`).toBe(0);
    };

    await works('build');
    await annals('build', '--target', 'prod');
    await sql('update app.t set v = 2');
    const lines = [
      'doctor',
      'compile',
      'build --dry-run',
      'build',
      'as-of t_snapshot 2099-01-01',
      'replay total --logic-of 1 --data-of 1',
    ];
    for (const line of [...lines, 'undo t_snapshot', 'site', 'runs', 'verify', 'build --full-refresh'])
      await works(line);
    expect((await cli('sql', 'select * from annals.runs')).output).toContain('permission denied');
    expect(await sql('select count(*) from annals.runs')).toEqual([['1']]);
    await annals('verify', '--target', 'prod');
  });
});
