import { expect, it } from 'vitest';
import type { Database } from '../../lib/database/database.js';
import { AnnalsError, ledgerApprovals, loadProject, runProject } from '../../lib/index.js';
import { noArchive } from '../../lib/stores/objects/no-archive.js';
import { testProject } from '../support/project.js';

const model = (...hooks: string[]) => `{{ config(materialized='table', post_hook=${JSON.stringify(hooks)}) }}
  select generate_series(1, {{ var('rows', 2) }}) as id`;

it('lets a post-hook query the table that was just written, after the hooks before it', async () => {
  const { annals, cli, sql } = await testProject({
    files: {
      'models/orders.sql': model(
        'insert into {{ this }} values (0)',
        '{{ audit(this) }}',
        "insert into app.audit values ('last')",
      ),
      'macros/audit.sql': `{% macro audit(table) %}{% if execute %}
        {{ log('auditing', info=true) }}
        {% set names = adapter.get_columns_in_relation(table) | map(attribute='name') | join %}
        insert into app.audit values ('{{ names }} {{ run_query("select count(*) from " ~ table)[0][0] }}')
      {% endif %}{% endmacro %}`,
    },
  });
  await sql('create table app.audit (line text)');
  expect((await cli('run')).output.match(/auditing/g)).toHaveLength(1);
  await annals('run', '--vars', '{rows: 5}');
  await annals('compile');
  await annals('run', '--dry-run');
  expect((await sql('table app.audit')).flat()).toEqual(['id 3', 'last', 'id 6', 'last']);
});

it('fails the run when such a hook fails, and says that the table stands', async () => {
  const check =
    "{{ exceptions.raise_compiler_error('Too few') if execute and run_query('table ' ~ this) | length < 3 }}";
  const { annals, cli, sql } = await testProject({ files: { 'models/orders.sql': model(check) } });
  const { status, output } = await cli('run');
  expect([status, output]).toEqual([1, expect.stringMatching(/Too few[\s\S]*after orders had committed/)]);
  expect(await sql('select error_code from annals.entries')).toEqual([['hook_failed']]);
  await annals('run', '--vars', '{rows: 3}');
});

it('keeps a post-hook that only looks at other tables inside the transaction', async () => {
  const hook = "select 1 / {{ adapter.get_columns_in_relation(api.Relation.create('', 'app', 'absent')) | length }}";
  const { cli, sql } = await testProject({ files: { 'models/orders.sql': model(hook) } });
  expect((await cli('run')).output).toContain('division by zero');
  expect(await sql("select to_regclass('analytics.orders')::text")).toEqual([[null]]);
});

it('lets a post-hook drop what the query read', async () => {
  const config =
    "materialized='table', pre_hook='create temp table scratch as select 3 as n', post_hook='drop table scratch'";
  const { annals, sql } = await testProject({ files: { 'models/m.sql': `{{ config(${config}) }} table scratch` } });
  await annals('run');
  expect(await sql('table analytics.m')).toEqual([['3']]);
});

const outside = (...hooks: string[]) => ({
  'models/pay.sql': `{{ config(materialized='table', post_hook=[${hooks.map((hook) => `after_commit("${hook}")`)}]) }}
    select 1 as id`,
  'models/below.sql': "{{ config(materialized='table') }} select * from {{ ref('pay') }}",
});

it('fails the node when a hook outside its transaction fails, and holds back what is below', async () => {
  const { cli, sql } = await testProject({ files: outside('select 1 / 0', 'create table app.later ()') });
  for (const _ of ['first', 'repeated']) {
    const { status, stdout } = await cli('run', '--run-key', 'k', '--json');
    expect([status, JSON.parse(stdout).nodes]).toMatchObject([
      1,
      [
        { name: 'pay', status: 'error', error: { code: 'hook_failed' } },
        { name: 'below', status: 'skipped' },
      ],
    ]);
  }
  expect(await sql("select to_regclass('app.later')::text")).toEqual([[null]]);
});

it('runs the post-hooks that an interrupted run still owes, before what is below', async () => {
  const files = outside('insert into app.calls values (1)', 'insert into app.calls values (2)', 'select 1 / 0');
  const project = await testProject({ files });
  await project.sql('create table app.calls (n int)');
  const loaded = await loadProject(project.root);
  const run = (database: Database) =>
    runProject(
      loaded,
      { database, archive: noArchive, approvals: ledgerApprovals(database) },
      { command: 'run', runKey: 'k' },
    );
  const { database } = project;
  const lost = new AnnalsError('database_unreachable', 'The connection was lost.');
  const execute: Database['execute'] = (scripts, options) =>
    scripts.join().includes('values (2)') ? Promise.reject(lost) : database.execute(scripts, options);

  await expect(run({ ...database, execute })).rejects.toBe(lost);
  expect((await run(database)).nodes.map(({ status }) => status)).toEqual(['error', 'skipped']);
  expect(await project.sql('table app.calls')).toEqual([['1'], ['2']]);
});

it("names a worker's thread in a node's hook, as dbt does", async () => {
  const hook = "create table app.seen as select '{{ thread_id }}'::text";
  const { annals, sql } = await testProject({ files: { 'models/m.sql': model(hook) } });
  await annals('run');
  expect(await sql('table app.seen')).toEqual([['Thread-1 (worker)']]);
});
