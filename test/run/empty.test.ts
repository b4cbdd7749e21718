import { describe, expect, it } from 'vitest';
import { sources, testProject } from '../support/project.js';

const FILES = {
  ...sources('orders'),
  'annals.yml': 'reports: {sales: {model: totals, period: id, approvals: sales_approvals}}',
  'models/staged.sql': "{{ config(materialized='table') }} select * from {{ source('app', 'orders') }}",
  'models/passed_on.sql': "{{ config(materialized='table') }} select * from {{ ref('staged') }}",
  'models/totals.sql': "select id, amount from {{ ref('kept') }} where dbt_valid_to is null",
  'models/approved.sql': "select id, correct_version, approved_at from {{ ref('sales_approvals') }}",
  'models/log.sql': `{{ config(materialized='incremental', full_refresh=false) }} select id from {{ ref('staged') }}
    {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}`,
  'models/of_log.sql': "select * from {{ ref('log') }}",
  'snapshots/kept.yml': `snapshots: [{name: kept, relation: "ref('passed_on')", config: {unique_key: id, strategy: check,
    check_cols: all, hard_deletes: invalidate}}]`,
};

describe('--empty', () => {
  it('builds models without rows, and never lets history record that', async () => {
    const { sql, cli, annals } = await testProject({ files: FILES });
    const counts = async () =>
      (
        await sql(`select (select count(*) from analytics.staged), (select count(*) from analytics.of_log),
          (select count(*) from analytics.kept where dbt_valid_to is null), (select count(*) from annals.batches)`)
      )[0];
    await sql('create table app.orders as select id, 5 as amount from generate_series(1, 2) as id');

    await annals('build', '--empty');
    await annals('build', '--empty');
    expect(await counts()).toEqual(['0', '0', '0', '0']);
    await annals('build');
    expect(await counts()).toEqual(['2', '2', '2', '3']);
    await annals('build', '--empty', '--allow-mass-delete');
    expect(await counts()).toEqual(['0', '0', '2', '3']);

    await annals('run', '--select', 'passed_on');
    for (const command of [['snapshot'], ['run', '--select', 'totals', '--empty'], ['run', '--select', 'sales']]) {
      const { output } = await cli(...command, '--allow-mass-delete');
      expect(output).toContain(command.includes('--empty') ? 'Left as it is' : 'last built under --empty');
    }
    await annals('build');
    expect(await counts()).toEqual(['2', '2', '2', '3']);
    expect(await sql("select obj_description('analytics.sales_approvals'::regclass)")).toEqual([[null]]);
  });

  it('builds an incremental model whole after it, and keeps history from one that took wrong rows', async () => {
    const { sql, cli, annals } = await testProject({
      files: {
        'models/sources.yml': `sources: [{name: app, tables: [{name: orders}]},
          {name: built, schema: analytics, tables: [{name: names}]}]`,
        'models/names.sql':
          "{{ config(materialized='table') }} select id, 'n' as name from {{ source('app', 'orders') }}",
        'models/grown.sql': `{{ config(materialized='incremental') }}
          select id, name from {{ source('app', 'orders') }} left join {{ ref('names') }} using (id)
          {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}`,
        'snapshots/kept.yml': `snapshots:
          - {name: kept, relation: "ref('grown')", config: &how {unique_key: id, strategy: check, check_cols: all}}
          - {name: of_source, relation: "source('built', 'names')", config: *how}`,
      },
    });
    const kept = () => sql('select id, name from analytics.kept order by id');
    const named = (...ids: string[]) => ids.map((id) => [id, 'n']);
    await sql('create table app.orders as select 1 as id');
    await annals('run', '--empty');
    expect((await cli('snapshot', '--select', 'of_source')).output).toContain('names was last built under --empty');
    await annals('build', '--select', '+kept');
    expect(await kept()).toEqual(named('1'));

    await annals('run', '--empty');
    await annals('snapshot', '--select', 'kept');
    await sql('insert into app.orders values (2)');
    await annals('run', '--select', 'grown');
    expect((await cli('build', '--select', '+kept')).output).toContain('and with --full-refresh');
    await annals('build', '--full-refresh');
    expect(await kept()).toEqual(named('1', '2'));
  });

  it('keeps history from the batches of a run that read an emptied model and then failed', async () => {
    const { sql, cli, annals } = await testProject({
      files: {
        'models/sources.yml': 'sources: [{name: app, tables: [{name: orders, config: {event_time: at}}]}]',
        'models/names.sql':
          "{{ config(materialized='table') }} select id, 'n' as name from {{ source('app', 'orders') }}",
        'models/daily.sql': `{{ config(materialized='incremental', incremental_strategy='microbatch', unique_key='id',
            event_time='at', begin='2020-01-01', batch_size='year') }}
          select id, name, 1 / n as share from {{ source('app', 'orders') }} left join {{ ref('names') }} using (id)`,
        'snapshots/kept.yml': `snapshots: [{name: kept, relation: "ref('daily')",
          config: {unique_key: id, strategy: check, check_cols: all}}]`,
      },
    });
    const span = ['--event-time-start', '2020-01-01', '--event-time-end', '2022-01-01'];
    const failThenRetry = async (flags: string[], between: () => Promise<unknown>) => {
      await sql('update app.orders set n = 2 - id');
      expect((await cli('run', '--select', 'daily', ...span, ...flags)).status).toBe(1);
      await between();
      await sql('update app.orders set n = 1');
      await annals('retry');
    };
    const expectRefusal = async () =>
      expect((await cli('snapshot', '--no-write-json')).output).toContain('daily was last built under --empty');
    await sql("create table app.orders (id, at, n) as values (1, date '2020-06-01', 1), (2, '2021-06-01', 1)");
    await annals('run', '--empty', '--select', 'names');
    await failThenRetry([], async () => {
      await expectRefusal();
      await annals('run', '--select', 'names', '--no-write-json');
    });
    await expectRefusal();
    await failThenRetry(['--full-refresh'], expectRefusal);
    await annals('snapshot');
    expect(await sql('select name from analytics.kept')).toEqual([['n'], ['n']]);
  });

  it('leaves no materialized view that reads as empty, on the Data API too', async () => {
    const { sql, cli, annals } = await testProject({
      driver: 'data-api',
      files: {
        'seeds/orders.csv': 'id\n1\n',
        'models/staged.sql': `{{ config(materialized='table') }} select {{ var('more', '') }} id from {{ ref('orders') }}`,
        'models/held.sql': "{{ config(materialized='materialized_view') }} select id from {{ ref('staged') }}",
        'snapshots/kept.yml': `snapshots: [{name: kept, relation: "ref('held')", config: {unique_key: id, strategy: check,
          check_cols: all, hard_deletes: invalidate}}]`,
      },
    });
    await annals('build');
    await annals('run', '--empty', '--select', 'staged', '--vars', "{more: '0 as first,'}");
    expect(await cli('snapshot')).toMatchObject({ status: 1, output: expect.stringContaining('not been populated') });
    await annals('build', '--empty');
    await annals('build');
    expect(await sql('select id, dbt_valid_to from analytics.kept')).toEqual([['1', null]]);
  });

  it('says why a ref takes no alias', async () => {
    const { cli } = await testProject({
      files: { 'models/a.sql': 'select 1 as id', 'models/b.sql': "select mine.id from {{ ref('a') }} as mine" },
    });
    expect((await cli('run', '--empty')).output).toContain('has an alias already');
  });

  it("lets dbt's macros alter the table of a ref", async () => {
    const { sql, annals } = await testProject({
      files: {
        'seeds/a.csv': 'id\n1\n',
        'models/b.sql': "{{ alter_column_type(ref('a'), 'id', 'text') }} select id from {{ ref('a') }}",
      },
    });
    await annals('build', '--empty');
    expect(await sql('select pg_typeof(id)::text from analytics.a')).toEqual([['text']]);
  });

  it('gives unit tests their rows', async () => {
    const { sql, annals } = await testProject({
      files: {
        ...sources('orders'),
        'models/totals.sql': "select id from {{ source('app', 'orders') }}",
        'models/totals.yml': `unit_tests: [{name: passes_on, model: totals,
          given: [{input: "source('app', 'orders')", rows: [{id: 1}]}], expect: {rows: [{id: 1}]}}]`,
      },
    });
    await sql('create table app.orders (id int)');
    expect((await annals('build', '--empty')).nodes).toMatchObject([{ status: 'pass' }, { status: 'success' }]);
  });

  it('tracks no input', async () => {
    const { sql, annals } = await testProject({
      files: {
        ...sources('orders'),
        'annals.yml': 'reports: {sales: {model: totals, period: id, track: true}}',
        'models/totals.sql': "select id from {{ source('app', 'orders') }}",
      },
    });
    await sql('create table app.orders as select 1 as id');
    await annals('build', '--empty');
    expect(await sql('select count(*) from annals.batches')).toEqual([['0']]);
    await annals('build');
    const batches = await sql('select count(*) from annals.batches');
    await annals('build', '--empty');
    expect(await sql('select count(*) from annals.batches')).toEqual(batches);
    expect(await sql('select id from analytics_history.sales')).toEqual([['1']]);
  });
});
