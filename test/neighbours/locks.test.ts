import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { lockPolicy } from '../../lib/database/lock-policy.js';
import { ledgerApprovals, loadProject, openArchive, runProject } from '../../lib/index.js';
import { describeWithServer } from '../support/databases.js';
import { neighbour, SERVER_DRIVERS, untilNobodyWaits, untilWaited, waiters, withLocks } from '../support/neighbours.js';
import { snapshotOf, sources, type TestProject, testProject } from '../support/project.js';

const QUICK = { lockTimeoutSeconds: 0.1 };
const IMPATIENT = { ...QUICK, lockBudgetSeconds: 0 };
const ORDERS = 'create table app.orders as select generate_series(1, 3) as id, 1 as amount';
const SNAPSHOT = snapshotOf('orders', { unique_key: 'id', strategy: 'check', check_cols: 'all' });

/** A model that cannot end while a neighbour holds advisory lock 7. */
const GATED = "{{ config(materialized='table') }} select 1 as id from pg_advisory_xact_lock_shared(7)";
const AT_THE_GATE = "locktype = 'advisory' and objid = 7";

async function libraryRun({ root }: TestProject, database: TestProject['database']) {
  const stores = {
    database,
    approvals: ledgerApprovals(database),
    archive: await openArchive('.annals/archive', root),
  };
  const project = await loadProject(root, { env: {} });
  return (handOver?: AbortSignal) => runProject(project, stores, { command: 'run', runKey: 'night' }, { handOver });
}

it('refuses a time-out that is no number of seconds', () => {
  expect(lockPolicy({}, { ANNALS_LOCK_BUDGET: '0.5' })).toEqual({ timeoutMs: 2000, budgetMs: 500 });
  expect(() => lockPolicy({}, { ANNALS_LOCK_TIMEOUT: '2s' })).toThrow('ANNALS_LOCK_TIMEOUT is "2s". Give seconds');
});

describeWithServer('beside other sessions', () => {
  describe.each(SERVER_DRIVERS)('on %s', (driver) => {
    it('a node lets go of all its locks, runs its hooks once, and at last names who is in its way', async () => {
      const model = (columns: string) => `
        {{ config(materialized='table', pre_hook=[
          {'sql': 'insert into app.calls values (1)', 'transaction': false}, "select nextval('app.counter')"
        ]) }}
        select ${columns} from {{ source('app', 'orders') }}`;
      const project = await testProject({ driver, files: { ...sources('orders'), 'models/m.sql': model('id') } });
      await project.sql(`${ORDERS}; create table app.calls (n int); create sequence app.counter`);
      await project.annals('run');
      project.write({ 'models/m.sql': model('amount, id') });
      const reader = await neighbour(project, 'begin; select from analytics.m');

      const running = withLocks(project, QUICK).cli('run');
      await untilWaited(project, 3);
      const application = await neighbour(project, 'alter table app.orders add note text');
      expect(await application('select * from analytics.m order by id')).toEqual([[1], [2], [3]]);
      await reader('commit');
      expect((await running).status).toBe(0);
      expect(await project.sql('select count(*), (select last_value from app.counter) from app.calls')).toEqual([
        ['2', '2'],
      ]);

      project.write({ 'models/m.sql': model('id, amount') });
      await reader('begin; select from analytics.m');
      const { status, stdout } = await withLocks(project, IMPATIENT).cli('run', '--json');
      expect(status).toBe(1);
      expect(JSON.parse(stdout).nodes[0].error).toMatchObject({
        code: 'lock_timeout',
        message: expect.stringMatching(/lock on analytics\.m, held by process \d+ .*application neighbour/),
      });
    });

    it('a node changes a column under a view that someone makes again meanwhile', async () => {
      const project = await testProject({ driver, files: SNAPSHOT });
      await project.sql(ORDERS);
      await project.annals('snapshot');
      const view = 'create view app.amounts as select amount from analytics.orders_snapshot';
      await project.sql(`${view}; alter table app.orders alter amount type bigint`);
      const other = await neighbour(project, 'begin; drop view app.amounts');

      const running = project.cli('snapshot');
      await untilWaited(project, 1);
      await other(`${view}; commit`);
      expect(await running).toMatchObject({ status: 0 });
      expect(await project.sql('select distinct pg_typeof(amount)::text from app.amounts')).toEqual([['bigint']]);
    });

    it('a restore and a read give up as a node does', async () => {
      const project = await testProject({ driver, files: SNAPSHOT });
      await project.sql(ORDERS);
      await project.annals('snapshot');
      const { cli } = withLocks(project, IMPATIENT);
      const other = await neighbour(project, 'begin; lock analytics.orders_snapshot');
      expect((await cli('as-of', 'orders_snapshot', 'now')).output).toContain('application neighbour');
      await other('drop table analytics.orders_snapshot; commit; begin; lock annals.superseded in share mode');
      expect((await cli('restore')).output).toContain('a lock on annals.superseded, held by');
      await other('commit');
      expect((await cli('restore')).status).toBe(0);
    });

    it('a dry run gives way to a reader, an alter table and a real run, and then counts', async () => {
      const project = await testProject({ driver, files: { ...SNAPSHOT, 'models/a.sql': 'select 1 as id' } });
      await project.sql(ORDERS);
      await project.annals('build');
      await project.sql('insert into app.orders values (4, 1)');
      project.write({
        'models/a.sql': 'select generate_series(1, 2) as id',
        'models/b.sql': `${GATED}, {{ ref('a') }}, {{ ref('orders_snapshot') }}`,
      });
      const gate = await neighbour(project, 'select pg_advisory_lock(7)');
      const other = await neighbour(project);

      const dry = withLocks(project, { lockTimeoutSeconds: 0.4 }).cli('build', '--dry-run', '--json');
      await untilWaited(project, 1, AT_THE_GATE);
      expect(await other('select id from analytics.a')).toEqual([[1]]);
      // From now on it builds the view under another name.
      await untilWaited(project, 1, AT_THE_GATE);
      await other('begin; lock analytics.a in access share mode nowait; commit');
      await other('alter table app.orders alter amount set default 1');
      await untilWaited(project, 1, AT_THE_GATE);
      await project.annals('snapshot');
      await gate('select pg_advisory_unlock(7)');

      const { stdout, output } = await dry;
      expect(output).toMatch(/gave way to process \d+ .*which needs analytics\.a/);
      expect(JSON.parse(stdout).nodes.at(-1)).toMatchObject({ name: 'b', opened: 8 });
      expect(await project.sql("select to_regclass('analytics.b')")).toEqual([[null]]);
    });

    it.each(['repeatable read', 'serializable'])('two runs at once write one history at %s', async (level) => {
      const project = await testProject({ driver, files: SNAPSHOT });
      await project.sql(`${ORDERS}; alter database ${project.name} set default_transaction_isolation = '${level}'`);
      await neighbour(
        project,
        `select pg_terminate_backend(pid) from pg_stat_activity where pid <> pg_backend_pid() and usename = current_user`,
      );
      const { cli } = withLocks(project, { lockTimeoutSeconds: 60 });
      expect((await cli('snapshot')).status).toBe(0);
      const writer = await neighbour(project, 'update app.orders set amount = 2');
      await writer('begin; lock analytics.orders_snapshot in share mode');
      const first = cli('snapshot');
      await untilWaited(project);
      const second = cli('snapshot');
      await untilWaited(project, 1, "locktype = 'advisory'");
      await (await neighbour(project))('update app.orders set amount = 3 where id = 1');
      await writer('commit');

      expect([(await first).output, (await second).output].join()).not.toMatch(/error/i);
      const current = 'select amount from analytics.orders_snapshot where dbt_valid_to is null order by id';
      expect(await project.sql(current)).toEqual([['3'], ['2'], ['2']]);
      await project.sql('drop table analytics.orders_snapshot');
      expect([(await cli('restore')).status, (await cli('verify')).status]).toEqual([0, 0]);
    });
  });

  it('a migration leaves the queue of a table of the ledger', async () => {
    const project = await testProject({ files: { 'models/m.sql': 'select 1' } });
    await project.annals('run');
    await project.sql('delete from annals.migrations where version > 12');
    await neighbour(project, 'begin; lock annals.migrations in share mode; lock annals.restores in access share mode');
    expect((await withLocks(project, IMPATIENT).cli('run')).output).toMatch(/lock on annals\.\w+, held by/);
  });

  it('hands over a statement that runs on pg, and the next process finds its entry', async () => {
    const project = await testProject({ files: { 'models/m.sql': GATED } });
    const gate = await neighbour(project, 'select pg_advisory_lock(7)');
    const { database } = withLocks(project, { lockTimeoutSeconds: 600 });
    const handOver = new AbortController();
    const first = (await libraryRun(project, database))(handOver.signal);
    await untilWaited(project);
    const waiting = await waiters(project);
    handOver.abort();
    expect(await first).toMatchObject({ status: 'running', nodes: [] });
    await database.close();
    expect(await waiters(project)).toEqual(waiting);

    await gate('select pg_advisory_unlock(7)');
    await expect.poll(() => project.sql('select status from annals.entries')).toEqual([['success']]);
    expect(await (await libraryRun(project, project.database))()).toMatchObject({ status: 'success' });
  });

  it('hands over a node that waits for a lock, and the next process does not repeat its hook', async () => {
    const hook = `{{ config(pre_hook={'sql': 'insert into app.calls values (1)', 'transaction': false}) }}`;
    const project = await testProject({ files: { 'models/m.sql': `${hook} select * from app.orders` } });
    await project.sql(`${ORDERS}; create table app.calls (n int)`);
    const application = await neighbour(project, 'begin; lock app.orders');
    const run = await libraryRun(project, withLocks(project, QUICK).database);
    const handOver = new AbortController();
    const first = run(handOver.signal);
    await untilWaited(project);
    handOver.abort();
    expect(await first).toMatchObject({ status: 'running', nodes: [] });

    await application('commit');
    expect(await run()).toMatchObject({ status: 'success' });
    expect(await project.sql('select count(*) from app.calls')).toEqual([['1']]);
  });

  it("ends a killed client's statement", async () => {
    const project = await testProject();
    await neighbour(project, 'select pg_advisory_lock(7)');
    const lib = join(import.meta.dirname, '../../lib/database');
    const script = `
      const { openPg } = await import(${JSON.stringify(join(lib, 'pg/database.ts'))});
      const { raw } = await import(${JSON.stringify(join(lib, 'sql.ts'))});
      const database = openPg({ url: process.argv[1] }, { lockTimeoutSeconds: 600 });
      const wait = 'select pg_advisory_xact_lock(7)::text';
      await Promise.all([database.submit(raw(wait)), database.execute([wait], { settings: {} })]);`;
    const client = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script, project.url ?? '']);
    onTestFinished(() => void client.kill());
    await untilWaited(project, 2);
    client.kill('SIGKILL');
    await untilNobodyWaits(project);
  });
});
