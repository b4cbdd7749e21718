import { expect, it } from 'vitest';
import { describeWithServer } from '../../support/databases.js';
import { snapshotOf, sources, type TestProject, testProject } from '../../support/project.js';

const CHECK = { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' };

/** Builds once a day from 1 January on, with each of these values in the one row of both sources. Gives the runs' ids. */
async function buildDays(project: TestProject, ...values: number[]) {
  await project.sql('create table app.items as select 1 as id, 0 as v; create view app.twins as table app.items');
  const runs: string[] = [];
  for (const [day, value] of values.entries()) {
    await project.sql(`update app.items set v = ${value}`);
    runs.push((await project.annals('build', '--at', `2026-01-0${day + 1}`)).run);
  }
  return runs;
}

const versions = async (project: TestProject, table = 'items') =>
  (
    await project.sql(`
      select concat_ws(' ', v, to_char(dbt_valid_from, 'DD'), to_char(dbt_valid_to, 'DD'))
      from analytics.${table}_snapshot order by dbt_valid_from`)
  ).flat();

it('keeps what a later run saw again, and says how to take that back too', async () => {
  const project = await testProject({ files: snapshotOf('items', CHECK) });
  const runs = await buildDays(project, 1, 99, 99, 2);
  const { output } = await project.cli('undo', 'items_snapshot', '--batch', '2');
  expect(output).toContain(`annals undo items_snapshot --run ${runs[2].slice(0, 8)}`);
  expect(await versions(project)).toEqual(['1 01 03', '99 03 04', '2 04']);
  await project.annals('undo', 'items_snapshot', '--run', runs[2].slice(0, 8));
  expect(await versions(project)).toEqual(['1 01 04', '2 04']);
  await project.annals('undo', 'items_snapshot');
  expect(await versions(project)).toEqual(['1 01']);

  // The source's row is older than the last read, which a read by row age would pass over.
  await project.annals('snapshot', '--at', '2026-01-09');
  expect(await versions(project)).toEqual(['1 01 09', '2 09']);
  await project.annals('verify');
});

it('says why it cannot do what was asked', async () => {
  const project = await testProject({ files: snapshotOf('items', CHECK) });
  const runs = await buildDays(project, 1, 2, 3);
  await project.annals('undo', '--run', runs[1]);
  for (const [argv, message] of [
    [[], 'Name a snapshot, or a run'],
    [['items_snapshot', '--batch', '9'], 'has no batch 9'],
    [['items_snapshot', '--batch', 'x'], "must be a batch's number"],
    [['items_snapshot', '--batch', '2'], 'taken back already'],
    [['items_snapshot', '--batch', '4'], '(undo) cannot be taken back'],
    [['items_snapshot', '--batch', '1', '--run', runs[0]], 'cannot be used with'],
    [['--run', runs[1]], 'taken back already'],
    [['--run', 'nonsense'], 'No run has'],
  ] as const) {
    const { status, output } = await project.cli('undo', ...argv);
    expect([status > 0, output]).toEqual([true, expect.stringContaining(message)]);
  }
  expect(await versions(project)).toEqual(['1 01 03', '3 03']);
});

it('takes a run back in all its snapshots, or in none', async () => {
  const files = {
    ...snapshotOf('items', CHECK),
    ...snapshotOf('twins', { ...CHECK, hard_deletes: 'ignore' }),
    ...sources('items', 'twins'),
  };
  const project = await testProject({ files, driver: 'data-api' });
  const runs = await buildDays(project, 1, 99, 2, 3, 3);
  await project.annals('undo', '--run', runs[1]);
  const without = ['1 01 03', '2 03 04', '3 04'];
  expect([await versions(project), await versions(project, 'twins')]).toEqual([without, without]);

  const { status, output } = await project.cli('undo', '--run', runs[3]);
  expect([status, output]).toEqual([
    1,
    expect.stringMatching(/twins_snapshot.*hard_deletes: ignore.*No snapshot was changed/s),
  ]);
  expect([await versions(project), await versions(project, 'twins')]).toEqual([without, without]);
});

it('fails the incremental models that took in the rows, however far down, until each is rebuilt', async () => {
  const incremental = (from: string, more = '') =>
    `{{ config(materialized='incremental'${more}) }} select id, v from {{ ref('${from}') }}`;
  const project = await testProject({
    files: {
      ...snapshotOf('items', CHECK),
      'models/current.sql': "select * from {{ ref('items_snapshot') }} where dbt_valid_to is null",
      'models/copied.sql': "{{ config(materialized='table') }} select * from {{ ref('current') }}",
      'models/near.sql': incremental('copied'),
      'models/far.sql': incremental('near'),
      'models/kept.sql': incremental('current', ', full_refresh=false'),
      'models/of_kept.sql': incremental('kept'),
      'models/idle.sql': incremental('current'),
    },
  });
  await buildDays(project, 1);
  for (const value of [99, 2]) {
    await project.sql(`update app.items set v = ${value}`);
    await project.annals('build', '--exclude', 'idle');
  }
  const { nodes } = await project.annals('undo', 'items_snapshot', '--batch', '2');
  expect(nodes[0].warnings.join('\n')).toMatch(/incremental models.*: far, near\. .*history models.*: kept\./s);

  const failures = async () =>
    JSON.parse((await project.cli('build', '--json')).stdout).nodes.flatMap(({ name, error }) =>
      error ? `${name} ${error.code}` : [],
    );
  expect(await failures()).toEqual(['near rows_taken_back', 'far upstream_failed']);
  await project.annals('run', '--select', 'near', '--full-refresh');
  expect(await failures()).toEqual(['far rows_taken_back']);
  await project.annals('run', '--select', 'far', '--full-refresh');
  expect(await failures()).toEqual([]);

  project.write({ '2026-01-05.csv': 'id,v\n1,7\n' });
  expect((await project.cli('backfill', 'items_snapshot', '2026-01-05.csv')).output).toContain('far, idle, near.');
  expect((await failures()).sort()).toEqual(['far upstream_failed', 'idle rows_taken_back', 'near rows_taken_back']);
});

it('goes by all runs of an incremental model since its last rebuild, also those that nothing checked', async () => {
  const incremental = (query: string) => `{{ config(materialized='incremental') }} ${query}`;
  const ofSnapshot = incremental("select id, v from {{ ref('items_snapshot') }}");
  const project = await testProject({
    files: {
      ...snapshotOf('items', CHECK),
      'models/moved.sql': ofSnapshot,
      'models/below.sql': incremental("select id, v from {{ ref('moved') }}"),
      'models/rebuilt.sql': ofSnapshot,
    },
  });
  await buildDays(project, 1, 99);
  project.write({
    'models/moved.sql': incremental('select 1 as id, 2 as v'),
    'models/rebuilt.sql': incremental('select 1 as id, 2 as v'),
  });
  await project.annals('run', '--select', 'rebuilt', '--full-refresh');
  await project.annals('run');
  expect((await project.cli('undo', 'items_snapshot')).output).toContain('no longer has: below, moved.');

  const failures = async () =>
    JSON.parse((await project.cli('run', '--json')).stdout).nodes.flatMap(({ name, error }) =>
      error?.code === 'rows_taken_back' ? name : [],
    );
  expect(await failures()).toEqual(['moved']);
  // As release 0.1.0 left them.
  await project.sql("update annals.entries set details = details - '{keptRows, takeBacksChecked}'::text[]");
  expect(await failures()).toEqual(['moved']);
  await project.annals('run', '--select', 'moved', '--full-refresh');
  expect(await failures()).toEqual(['below']);
});

it('fails a microbatch model that took in the rows, also when it is retried', async () => {
  const project = await testProject({
    files: {
      ...snapshotOf('items', CHECK),
      'models/daily.sql': `
        {{ config(materialized='incremental', incremental_strategy='microbatch', unique_key='id', event_time='at',
          begin='2026-01-01', batch_size='day') }}
        select id, v, date '2026-01-01' as at from {{ ref('items_snapshot') }} where dbt_valid_to is null`,
    },
  });
  await buildDays(project, 1, 99);
  await project.annals('undo', 'items_snapshot');
  for (const command of [['run', '--at', '2026-01-03'], ['retry']]) {
    expect(await project.cli(...command)).toMatchObject({ status: 1, output: expect.stringContaining('took in rows') });
  }
  await project.annals('run', '--full-refresh', '--at', '2026-01-04');
});

describeWithServer('a splice whose backend is killed', () => {
  it.each([
    [
      ['undo', 'items_snapshot', '--batch', '2'],
      ['1 01 03', '2 03'],
    ],
    [
      ['backfill', 'items_snapshot', '2026-01-01T1200.csv'],
      ['1 01 01', '7 01 02', '99 02 03', '2 03'],
    ],
  ])('is done whole and once: %j', async (command, expected) => {
    const project = await testProject({ driver: 'pg', files: snapshotOf('items', CHECK) });
    await buildDays(project, 1, 99, 2);
    project.write({ '2026-01-01T1200.csv': 'id,v\n1,7\n' });
    // By its first insert it has superseded and deleted the old versions.
    await project.sql(`
      create sequence app.attempts;
      create function app.die() returns trigger language plpgsql as $$
        begin perform pg_terminate_backend(pg_backend_pid()) where nextval('app.attempts') = 1; return null; end $$;
      create trigger die after insert on analytics.items_snapshot execute function app.die()`);

    await project.annals(...command);
    expect(await versions(project)).toEqual(expected);
    expect(await project.sql('select last_value, (select count(*) from annals.batches) from app.attempts')).toEqual([
      ['2', '4'],
    ]);
    await project.annals('verify');
  });
});

it("still replays a report's versions after an undo in the middle and a late extract", async () => {
  const project = await testProject({
    files: {
      ...snapshotOf('items', CHECK),
      'models/total.sql': "select '2026' as period, sum(v) as total from {{ ref('items_snapshot') }}",
      'annals.yml': 'reports: {totals: {model: total, period: period}}',
      '2026-01-01T1200.csv': 'id,v\n1,5\n',
    },
  });
  await buildDays(project, 1, 99, 2);
  expect((await project.cli('undo', 'items_snapshot', '--batch', '2')).output).toContain('totals 2026 version 2');
  await project.annals('backfill', 'items_snapshot', '2026-01-01T1200.csv');
  await project.annals('build');
  for (const [at, total] of ['1', '100', '102', '8'].entries()) {
    expect(await project.annals('replay', 'totals', '2026', String(at + 1))).toMatchObject({
      reproduces: at + 1,
      rows: [{ total }],
    });
  }
  await project.annals('verify');
});
