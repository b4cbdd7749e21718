import { expect, it, onTestFinished, vi } from 'vitest';
import type { Database } from '../../lib/database/database.js';
import { AnnalsError, ledgerApprovals, loadProject, runProject } from '../../lib/index.js';
import { noArchive } from '../../lib/stores/objects/no-archive.js';
import { DRIVERS, describeWithServer } from '../support/databases.js';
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

const GATE = {
  'macros/gate.sql': `{% macro gate() %}{% if execute and run_query('select from ' ~ this ~ ' where amount < 0') | length %}
    {{ exceptions.raise_compiler_error('Negative amounts') }}{% endif %}{% endmacro %}`,
};

it.each(DRIVERS)('writes nothing of a node whose querying hook fails, on %s', async (driver) => {
  const hooks = ["{% do run_query('insert into app.calls values (1); commit') %}", '{{ gate() }}'];
  const node = (config: string) => `{{ config(${config}, post_hook=${JSON.stringify(hooks)}) }} table app.pay`;
  const { annals, cli, sql } = await testProject({
    driver,
    files: {
      ...GATE,
      'models/copy.sql': node("materialized='table'"),
      'models/kept.sql': node("materialized='incremental', full_refresh=false, unique_key='id'"),
      'snapshots/past.sql': `{% snapshot past %}${node("unique_key='id', strategy='check', check_cols='all'")}{% endsnapshot %}`,
    },
  });
  await sql('create table app.calls (n int); create table app.pay as select 1 as id, 5 as amount');
  const state = () =>
    sql(`select (select string_agg(amount::text, ' ') from (
        select amount from analytics.copy union all select amount from analytics.kept
        union all select amount from analytics.past) as amounts),
      (select count(*) from app.calls), (select count(*) from annals.batches)`);
  const built = await annals('build', '--run-key', 'first');
  expect(built.nodes.find(({ name }) => name === 'past')).toMatchObject({ status: 'success', opened: 1 });
  await annals('build', '--run-key', 'first');
  expect(await state()).toEqual([['5 5 5', '3', '2']]);

  await sql('update app.pay set amount = -1');
  const failed = { status: 'error', error: { code: 'hook_failed', message: expect.stringContaining('Negative') } };
  for (const more of [[], ['--dry-run']]) {
    expect(JSON.parse((await cli('build', '--json', ...more)).stdout).nodes).toMatchObject([failed, failed, failed]);
  }
  expect(await state()).toEqual([['5 5 5', '3', '2']]);
});

it('takes the node back when the SQL of such a hook fails, and runs after the commit what needs that', async () => {
  const hooks = [
    "{% do run_query('commit; vacuum ' ~ this) %}{{ log('rendered', info=true) }} insert into app.calls values (0)",
    "{% do run_query('create temp table seen as table ' ~ this) %}\ninsert into app.calls select 6 / (count(*) - 3) from seen",
  ];
  const { annals, cli, sql } = await testProject({ files: { 'models/orders.sql': model(...hooks) } });
  await sql('create table app.calls (n int)');
  expect((await cli('run')).output.match(/rendered/g)).toHaveLength(1);
  expect((await cli('run', '--vars', '{rows: 3}')).output).toMatch(/orders.sql.*division by zero/);
  expect(await sql('select count(*) from analytics.orders')).toEqual([['2']]);
  await annals('run', '--vars', '{rows: 4}');
  expect((await sql('table app.calls')).flat()).toEqual(['-6', '0', '6', '0']);
});

it("holds the rows that such a hook leaves to the node's contract", async () => {
  const schema = [{ name: 'orders', properties: [{ name: 'id', required: true }] }];
  const contract = { apiVersion: 'v3.1.0', kind: 'DataContract', id: 'c', version: '1.0.0', status: 'active', schema };
  const { cli, sql } = await testProject({
    files: {
      'models/orders.sql': model("{% do run_query('update ' ~ this ~ ' set id = null') %}"),
      'contracts/orders.yml': JSON.stringify(contract),
    },
  });
  expect((await cli('run')).status).toBe(1);
  expect(
    await sql("select to_regclass('analytics.orders')::text, error_code from annals.entries where kind = 'model'"),
  ).toEqual([[null, 'rule_failed']]);
});

it('keeps the rows of a history that such a hook replaces, and the time before it, though it resets all settings', async () => {
  const hook = "{% do run_query('update ' ~ this ~ ' set id = 2; reset all') %}";
  const { annals, sql } = await testProject({
    files: {
      'models/kept.sql': `{{ config(materialized='incremental', full_refresh=false, post_hook="${hook}") }}
        select 1 as id from pg_sleep(0.5)`,
    },
  });
  await annals('run');
  expect(
    await sql(`select id, annals_opened_by, (select cells->>'1' from annals.superseded),
      (select ms >= 500 from annals.entries where kind = 'model') from analytics.kept`),
  ).toEqual([['2', '2', '1', 'true']]);
});

describeWithServer('a node with such a hook, through the Data API', () => {
  const table = (hook: string, query = 'select 1 as amount') =>
    `{{ config(materialized='table', post_hook="${hook}") }} ${query}`;

  it('commits first if its own work outlasts the time-out, unless the hook can refuse its rows', async () => {
    const slow = "select 1 as amount from pg_sleep({{ var('s') }})";
    const index = 'create index on {{ this }} ({{ adapter.get_columns_in_relation(this)[0].name if execute }})';
    const files = {
      'dbt_packages/kit/dbt_project.yml': 'name: kit',
      'dbt_packages/kit/macros/gate.sql': `${GATE['macros/gate.sql'].replace('gate', 'default__gate')}
        {% macro gate() %}{{ adapter.dispatch('gate', 'kit')() }}{% endmacro %}`,
      'models/gated.sql': table('{{ kit.gate() }}', slow),
      'models/indexed.sql': table(index, slow),
      'models/slow_hook.sql': table("{% do run_query('select pg_sleep(' ~ var('s') ~ ')') %}"),
      'models/slow_sql.sql': table(`{% do run_query('select') %} ${slow}`),
    };
    const { annals, cli, sql, standIn } = await testProject({ driver: 'data-api', files });
    await annals('run', '--vars', '{s: 0}', '--select', 'gated');
    await sql('delete from analytics.gated');
    standIn.limits.timeoutMs = 1000;
    const timedOut = { status: 'error', error: { message: expect.stringContaining('ends a call after 45 seconds') } };
    const { nodes } = JSON.parse((await cli('run', '--vars', '{s: 1.1}', '--threads', '4', '--json')).stdout);
    expect(nodes.sort((one, other) => one.name.localeCompare(other.name))).toMatchObject([
      {
        name: 'gated',
        status: 'error',
        error: { message: expect.stringMatching(/45 seconds. Nothing was written/) },
      },
      { name: 'indexed', status: 'success', warnings: [expect.stringContaining('committed before the hook')] },
      timedOut,
      timedOut,
    ]);
    expect(
      await sql(`select (select count(*) from analytics.gated), (select count(*) from pg_indexes where tablename = 'indexed'),
        (select string_agg(tablename, ' ' order by tablename) from pg_tables where schemaname = 'analytics')`),
    ).toEqual([['0', '1', 'gated indexed']]);
  });

  it("does not take the wait for another run's node for its own work", async () => {
    vi.stubEnv('ANNALS_LOCK_TIMEOUT', '0.1');
    onTestFinished(() => void vi.unstubAllEnvs());
    const files = { ...GATE, 'models/gated.sql': table('{{ gate() }}') };
    const { annals, database, standIn } = await testProject({ driver: 'data-api', files });
    await annals('run');
    const isPlan = (call) => call.transactionId && call.sql?.includes('annals.apply');
    const [run] = await database.transact(
      async ({ execute }) => {
        await execute("select pg_advisory_xact_lock(1634626101, annals.relation_lock('analytics', 'gated'))::text");
        standIn.limits.timeoutMs = 3000;
        const answered = new Promise((fault) => standIn.inject({ at: 'after', match: isPlan, fault }));
        const started = annals('run');
        await answered;
        return [started];
      },
      { settings: {} },
    );
    expect((await run).nodes).toMatchObject([{ status: 'success', warnings: [] }]);
  });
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

it('runs the post-hooks that an interrupted run has not finished, before what is below', async () => {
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
