import { describe, expect, it } from 'vitest';
import { type Database, OutcomeUnknownError } from '../../lib/database/database.js';
import { DRIVERS, describeWithServer } from '../support/databases.js';
import { snapshotOf, testProject } from '../support/project.js';

const files = {
  ...snapshotOf('orders', { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' }),
  'models/log.sql': `{{ config(materialized='incremental', full_refresh=false) }} select count(*) as n from {{ ref('orders_snapshot') }}`,
};
const ORDERS = "create table app.orders as select id, 'new' as status from generate_series(1, 3) as id";
const COUNTS = 'select (select count(*) from analytics.orders_snapshot), (select count(*) from analytics.log)';

/** Makes the nth statement that may write end as `fault` says. */
function breakSubmit(database: Database, nth: number, fault: (send: () => Promise<unknown>) => Promise<never>) {
  const submit = database.submit.bind(database);
  let calls = 0;
  database.submit = (statement) => (++calls === nth ? fault(() => submit(statement)) : submit(statement));
}

describe.each(DRIVERS)('a run on %s', (driver) => {
  it('changes nothing more when its key is delivered again, and gives the same result', async () => {
    const project = await testProject({ files, driver });
    await project.sql(ORDERS);
    const first = await project.annals('build', '--run-key', 'tonight');
    await project.sql("update app.orders set status = 'paid'");

    expect(await project.annals('build', '--run-key', 'tonight')).toEqual(first);
    expect(await project.sql(COUNTS)).toEqual([['3', '1']]);
    expect((await project.cli('snapshot', '--run-key', 'tonight')).stderr).toContain('already used');
  });

  it.each([
    ['lost before it was sent', async () => Promise.reject(new OutcomeUnknownError(null))],
    ['committed, with its reply lost', (send) => send().then(() => Promise.reject(new OutcomeUnknownError(null)))],
  ])('writes once when a statement is %s', async (_, fault) => {
    const project = await testProject({ files, driver });
    await project.sql(ORDERS);
    breakSubmit(project.database, 2, fault);

    expect((await project.annals('build')).nodes).toMatchObject([{ opened: 3 }, { opened: 1 }]);
    expect(await project.sql(COUNTS)).toEqual([['3', '1']]);
  });

  it('goes on where a dead process stopped, with the same clock', async () => {
    const project = await testProject({ files, driver });
    await project.sql(ORDERS);
    breakSubmit(project.database, 1, (send) => send().then(() => Promise.reject(new Error('killed'))));
    expect((await project.cli('build', '--run-key', 'tonight')).status).toBe(1);
    await project.sql("update app.orders set status = 'paid'");

    expect(await project.annals('build', '--run-key', 'tonight')).toMatchObject({ status: 'success' });
    expect(await project.sql(COUNTS)).toEqual([['3', '1']]);
    expect(await project.sql('select count(distinct clock) from annals.batches')).toEqual([['1']]);
  });

  it('skips the nodes that a later run has overtaken', async () => {
    const project = await testProject({ files, driver });
    await project.sql(ORDERS);
    breakSubmit(project.database, 1, () => Promise.reject(new Error('killed')));
    await project.cli('build', '--run-key', 'earlier');
    await project.annals('build', '--run-key', 'later');

    const late = await project.annals('build', '--run-key', 'earlier');
    expect(late.nodes.map(({ status }) => status)).toEqual(['skipped', 'skipped']);
    expect(await project.sql(COUNTS)).toEqual([['3', '1']]);
  });
});

it('refuses a clock that is no time, or in the future', async () => {
  const project = await testProject({ files });
  expect(await project.cli('build', '--at', '02/10/22')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('ISO 8601'),
  });
  expect(await project.cli('build', '--at', '2025-02-30')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('ISO 8601'),
  });
  expect(await project.cli('build', '--at', '2999-01-01')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('in the future'),
  });
  expect(await project.sql('select count(*) from annals.runs')).toEqual([['0']]);
});

describeWithServer('runs at once', () => {
  it('do each node once when they share a key, from an empty database', async () => {
    const project = await testProject({ files, driver: 'pg' });
    await project.sql(ORDERS);
    const results = await Promise.all([1, 2, 3, 4].map(() => project.annals('build', '--run-key', 'tonight')));

    expect(new Set(results.map(({ run }) => run)).size).toBe(1);
    expect(await project.sql(COUNTS)).toEqual([['3', '1']]);
    await project.annals('verify');
  });

  it('leave sound history, eight of them, while a writer changes the source', async () => {
    const project = await testProject({ files, driver: 'pg' });
    await project.sql("create table app.orders as select id, 'new' as status from generate_series(1, 200) as id");
    let isRunning = true;
    const writer = (async () => {
      for (let turn = 0; isRunning; turn++) {
        await project.sql(`
          update app.orders set status = '${turn}' where id % 7 = ${turn % 7};
          delete from app.orders where id in (${turn % 200}, ${(turn + 190) % 200});
          insert into app.orders values (${(turn + 190) % 200}, 'back')`);
      }
    })();
    try {
      for (let round = 0; round < 3; round++)
        await Promise.all(Array.from({ length: 8 }, () => project.annals('build')));
    } finally {
      isRunning = false;
      await writer;
    }

    const [[versions, ids, unsound]] = await project.sql(`
      select count(*), count(distinct dbt_scd_id), count(*) filter (where next_from < ends or ends < dbt_valid_from)
      from (
        select *, coalesce(dbt_valid_to, 'infinity') as ends,
          lead(dbt_valid_from) over (partition by id order by dbt_valid_from, dbt_valid_to) as next_from
        from analytics.orders_snapshot
      ) as versions`);
    expect(Number(versions)).toBeGreaterThan(200);
    expect([ids, unsound]).toEqual([versions, '0']);
    expect(await project.sql("select count(*) from annals.entries where name = 'log' and status = 'success'")).toEqual(
      await project.sql('select count(*) from analytics.log'),
    );
    await project.annals('verify');
  });

  it('leave a node untouched when its backend is killed, and the run does it again', async () => {
    const hook = "select pg_terminate_backend(pg_backend_pid()) where nextval('app.attempts') = 1";
    const project = await testProject({
      files: snapshotOf('orders', { unique_key: 'id', strategy: 'check', check_cols: 'all', post_hook: hook }),
      driver: 'pg',
    });
    await project.sql(`${ORDERS}; create sequence app.attempts`);

    expect((await project.annals('snapshot')).nodes).toMatchObject([{ status: 'success', opened: 3 }]);
    expect(await project.sql("select nextval('app.attempts'), count(*) from annals.batches")).toEqual([['3', '1']]);
  });
});
