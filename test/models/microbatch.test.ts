import { describe, expect, it } from 'vitest';
import { readProject } from '../../lib/contracts/read-project.js';
import { ledgerApprovals } from '../../lib/ledger/approvals.js';
import { batchEnd, batchStart, splitSpan } from '../../lib/project/event-time.js';
import { runProject } from '../../lib/run/run-project.js';
import { noArchive } from '../../lib/stores/objects/no-archive.js';
import { testProject } from '../support/project.js';

async function parcels(config = '') {
  const project = await testProject({
    files: {
      'models/sources.yml': 'sources: [{name: app, tables: [{name: parcels, config: {event_time: at}}]}]',
      'models/daily.sql': `
        {{ config(materialized='incremental', incremental_strategy='microbatch', unique_key='id', event_time='at',
          begin=modules.datetime.datetime(2026, 1, 1), batch_size='day', ${config}) }}
        select id, 60 / kg as price, '{{ model.batch.id if model.batch }}'::text as batch,
          (select count(*) from {{ source('app', 'parcels').render() }}) as total
        from {{ source('app', 'parcels') }}`,
      'models/below.sql': "select id from {{ ref('daily') }}",
    },
  });
  await project.sql(`
    create table app.log (what text);
    create table app.parcels as
    select id, 1 as kg, '2025-12-31 12:00'::timestamp + id * interval '1 day' as at from generate_series(1, 4) as id`);
  const prices = async () => (await project.sql('select price from analytics.daily order by id')).flat();
  return { ...project, prices };
}

const NOW = ['--at', '2026-01-04T18:00:00Z'];

describe('microbatch', () => {
  it('cuts time as dbt does', () => {
    expect(batchStart('2024-03-31T23:59:59Z', 'month', -1)).toBe('2024-02-01T00:00:00Z');
    expect(batchEnd('2024-01-01T00:00:00.000000Z', 'year')).toBe('2024-01-01T00:00:00Z');
    expect(splitSpan(['2024-01-01T22:30:00Z', '2024-01-02T00:00:00Z'], 'hour')).toEqual([
      ['2024-01-01T22:00:00Z', '2024-01-01T23:00:00Z'],
      ['2024-01-01T23:00:00Z', '2024-01-02T00:00:00Z'],
    ]);
  });

  it('loads from begin, then looks back, or covers the given time, with each hook once', async () => {
    const { sql, cli, annals, prices } = await parcels(
      `pre_hook="insert into app.log values ('pre')", post_hook="insert into app.log values ('post')"`,
    );
    expect((await annals('run', ...NOW)).nodes).toMatchObject([{ name: 'daily', opened: 4 }, { name: 'below' }]);
    expect(await sql('select batch, total from analytics.daily where id = 2')).toEqual([['20260102', '4']]);
    expect(await sql('table app.log')).toEqual([['pre'], ['post']]);

    await sql('update app.parcels set kg = 2');
    await annals('run', ...NOW);
    expect(await prices()).toEqual(['60', '60', '30', '30']);
    await annals('run', '--event-time-start', '2026-01-01 06:00:00', '--event-time-end', '2026-01-02');
    expect(await prices()).toEqual(['30', '60', '30', '30']);
    expect(await cli('run', '--event-time-start', '2026-01-01')).toMatchObject({ status: 2 });

    await sql('delete from app.parcels where id = 1');
    await annals('run', '--full-refresh', ...NOW);
    expect(await prices()).toEqual(['30', '30', '30']);
  });

  it('warns as dbt does of parents without an event_time, and of concurrent batches', async () => {
    const { write, cli } = await parcels('concurrent_batches=true');
    expect((await cli('parse', '--warn-error')).stderr).toContain('InvalidConcurrentBatchesConfig');
    write({ 'models/sources.yml': 'sources: [{name: app, tables: [{name: parcels}]}]' });
    expect(await cli('parse')).toMatchObject({ status: 0, stdout: expect.stringContaining('No parent of daily') });
  });

  it('keeps the batches beside a failed one, and fails', async () => {
    const { sql, cli, prices } = await parcels();
    await sql('update app.parcels set kg = 0 where id = 2');
    const { status, stdout } = await cli('run', '--json', ...NOW);
    expect(status).toBe(1);
    expect(JSON.parse(stdout).nodes).toMatchObject([
      { status: 'error', opened: 3, error: { message: expect.stringMatching(/1 of 4 .*daily 2026-01-02.*by zero/s) } },
      { status: 'skipped' },
    ]);
    expect(await prices()).toEqual(['60', '60', '60']);
  });

  it('goes on after a hand-over between batches, and is history under full_refresh: false', async () => {
    const { root, database, sql, annals, prices } = await parcels(
      `full_refresh=false, post_hook=after_commit("insert into app.log values ('done')")`,
    );
    const project = await readProject(root, { env: {} });
    const stores = { database, archive: noArchive, approvals: ledgerApprovals(database) };
    const request = { command: 'run', runKey: 'night', at: '2026-01-04T18:00:00Z' } as const;
    const handOver = new AbortController();
    const controls = { handOver: handOver.signal, onPlan: () => handOver.abort() };
    expect(await runProject(project, stores, request, controls)).toMatchObject({ status: 'running', nodes: [] });
    expect(await runProject(project, stores, request)).toMatchObject({ status: 'success', nodes: [{ opened: 4 }, {}] });
    expect(await sql('table app.log')).toEqual([['done']]);

    await sql('update app.parcels set kg = 2');
    await annals('run', '--archive', 'none', '--full-refresh', ...NOW);
    expect(await prices()).toEqual(['60', '60', '30', '30']);
    expect(await sql('select count(*) from annals.superseded')).toEqual([['2']]);
  });
});
