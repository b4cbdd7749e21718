import { join } from 'node:path';
import { expect, it } from 'vitest';
import { COMMANDS } from '../../lib/cli/commands/index.js';
import { bareCli } from '../support/bare-cli.js';
import { DRIVERS } from '../support/databases.js';
import { snapshotOf, testProject } from '../support/project.js';
import { salesProject } from '../support/reports.js';
import { scratchFolder } from '../support/scratch-folder.js';

it('has help for each command that fits a terminal, with an example whose options it lists', async () => {
  const cli = bareCli({ cwd: scratchFolder() });
  for (const name of ['', ...COMMANDS.map(({ usage }) => usage.split(' ')[0])]) {
    const { status, stdout } = await cli('help', ...(name ? [name] : []));
    const [text, example = ''] = stdout.split('\nExample:\n');
    expect(status).toBe(0);
    expect(text.split('\n').filter((line) => line.length > 80)).toEqual([]);
    expect(name ? example : text).toMatch(name ? `  annals ${name}` : /Reports:\n +versions /);
    const flags = example.match(/(?<= )--[a-z-]+/g) ?? [];
    expect(flags.filter((flag) => !new RegExp(`^  (-\\w, )?${flag} `, 'm').test(text))).toEqual([]);
  }
});

it.each([
  [['biuld'], 'Did you mean build'],
  [['build', '--selct', 'x'], 'Did you mean --select'],
  [['build', '--threads', '0'], '--threads: must be a whole number from 1'],
  [['build', '--vars', 'a:1'], 'Mind the space after the colon'],
  [['build', '--project', 'nowhere'], 'dbt_project.yml'],
  [['approve'], 'Usage:   annals approve <report> <period> [version]\nExample: annals approve income'],
  [['versions', 'income', 'January', '2022'], 'Put quotes around an argument that has spaces'],
  [['run', 'orders'], 'To choose by name, write --select NAME'],
  [['plan', '--select', 'income'], 'income'],
  [['sql', 'select 1', '--bom'], '--bom: goes with --csv'],
  [['ls', '--resource-type', 'snapshots'], 'Did you mean snapshot?'],
  [['init', 'dbt_project.yml'], 'is a file. Name a folder'],
  [['runs'], 'pass its --target. Run annals build first'],
  [['undo', 'orders'], 'The project has no snapshot orders'],
])('exits with 2 and no stack trace for %j', async (argv, advice) => {
  const project = await testProject({ files: { 'models/a.sql': 'select 1' } });
  const { status, stdout, stderr } = await project.cli(...argv, '--json');

  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining(advice) });
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(JSON.parse(stdout)).toMatchObject({ status: 'error', error: { code: expect.any(String) } });
});

it('answers SQL with exact text, read-only unless asked, and shows control characters without obeying them', async () => {
  const project = await testProject();
  expect(await project.annals('sql', "select 9007199254740993 as n, null as n, '' as e, true as b")).toEqual({
    columns: ['n', 'n', 'e', 'b'],
    rows: [['9007199254740993', null, '', 'true']],
  });
  expect(await project.cli('sql', 'create table app.t ()')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('--write'),
  });
  await project.annals('sql', '--write', 'create table app.t as select chr(27) as escape');
  expect((await project.cli('sql', 'table app.t')).stdout).toContain('\\x1b');
});

it.each(DRIVERS)('counts the rows that SQL changes, and changes none if a statement fails (%s)', async (driver) => {
  const { cli, annals, sql } = await testProject({ driver, files: { 'models/a.sql': 'select 1' } });
  const script = `create table app.t (n int, note text); insert into app.t select generate_series(1, 3), 'it''s $$ \\';
    with one as (select 1 as n) update app.t set n = 0 from one where t.n = one.n; delete from app.t where n = 9 -- none`;
  expect((await cli('sql', '--write', script)).stdout).toBe('Inserted 3 rows.\nUpdated 1 row.\nDeleted 0 rows.\n');
  expect(await cli('sql', '--write', 'delete from app.t; select 1 / 0')).toMatchObject({ status: 1, stdout: '' });
  expect((await annals('sql', '--write', 'delete from app.t where n = 0 returning note')).rows).toEqual([
    ["it's $$ \\"],
  ]);
  expect(await sql('select count(*) from app.t')).toEqual([['2']]);

  expect((await cli('sql', 'table a')).stderr).toContain('Name its schema too: analytics.a');
  expect((await cli('sql', "table {{ ref('a') }}")).stderr).toContain('annals show --inline');
});

it("ends a dry run with its nodes' counts, and a long run with its failures", async () => {
  const { cli, write } = await testProject({ files: { 'seeds/a.csv': 'n\n1\n2\n', 'seeds/b.csv': 'n\n1\n' } });
  expect((await cli('seed', '--dry-run', '--show', '--threads', '1')).stdout).toMatch(
    /\nThe run would give:\nok +seed +a +2 opened.*\nok +seed +b +1 opened.*\n\nDry run, nothing written: 2 success.\n$/,
  );
  const readers = Array.from({ length: 20 }, (_, index) => [`models/m${index}.sql`, "table {{ ref('bad') }}"]);
  write({ 'models/bad.sql': 'select nothing', ...Object.fromEntries(readers) });
  expect((await cli('run')).stdout).toMatch(/\nThese failed:\nERROR +model +bad .*\n.*"nothing".*\n\nRun /);
});

it('lists, compiles and calls macros', async () => {
  const project = await testProject({
    files: {
      'models/a.sql': "select {{ var('n') }} as n",
      'models/b.sql': "select * from {{ ref('a') }}",
      'macros/make.sql':
        "{% macro make(name) %}{% do run_query('create table app.' ~ name ~ ' ()') %}made{% endmacro %}",
    },
  });
  const vars = ['--vars', '{n: 1.0}'];
  expect((await project.cli('ls', '-s', 'a+', ...vars)).stdout).toBe('model.shop.a\nmodel.shop.b\n');
  expect((await project.annals('compile', '-s', 'a', ...vars)).nodes).toMatchObject([{ sql: 'select 1.0 as n' }]);
  expect(await project.annals('run-operation', 'make', '--args', '{name: made}', ...vars)).toMatchObject({
    output: 'made',
  });
  expect(await project.sql('table app.made')).toEqual([]);
});

it('lists each run with its key, and the rows that it opened and closed', async () => {
  const { annals, cli, sql } = await testProject({
    files: snapshotOf('t', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
  });
  await sql('create table app.t as select generate_series(1, 3) as id, 0 as n');
  await annals('snapshot');
  await sql('update app.t set n = 1 where id = 1; insert into app.t values (4, 0)');
  await annals('snapshot', '--run-key', 'second night');
  await annals('snapshot');

  expect((await annals('runs')).runs).toMatchObject([
    { opened: 0, closed: 0 },
    { opened: 2, closed: 1, key: 'second night' },
    { opened: 3, closed: 0 },
  ]);
  expect((await cli('runs')).stdout).toMatch(/ key\n.*\n.*\n\w+ +snapshot +success +2 +1 .* second night\n/);
});

it('finds the project from a folder inside it, but starts a new one where it is told to', async () => {
  const root = scratchFolder({ 'dbt_project.yml': 'name: shop', 'models/marts/a.sql': 'select 1' });
  const inside = bareCli({ cwd: join(root, 'models', 'marts') });
  expect((await inside('ls', '--resource-type', 'all')).stdout).toBe('model.shop.a\n');
  expect((await bareCli({ cwd: scratchFolder(), env: { DBT_PROJECT_DIR: root } })('ls')).stdout).toBe('model.shop.a\n');
  expect((await bareCli({ cwd: root, env: { DBT_PROJECT_DIR: 'another' } })('ls')).stdout).toBe('model.shop.a\n');
  expect(JSON.parse((await inside('init', '--json')).stdout).project).toBe(join(root, 'models', 'marts'));
});

it("reads a snapshot as of now, and says what is wrong with a key or a snapshot's name", async () => {
  const project = await salesProject();
  await project.build();
  expect((await project.annals('as-of', 'sales_snapshot', 'now')).rows).toHaveLength(3);
  expect((await project.annals('as-of', 'sales_snapshot', 'now', '--at', '2020-01-01')).rows).toEqual([]);
  expect((await project.cli('history', 'sales', '1')).stderr).toContain('Did you mean sales_snapshot?');
  expect(await project.cli('history', 'sales_snapshot', 'tea')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('That is no key of sales_snapshot'),
  });
});
