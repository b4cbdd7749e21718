import { expect, it } from 'vitest';
import { describeWithServer } from '../../support/databases.js';
import { neighbour, untilWaited } from '../../support/neighbours.js';
import { testProject } from '../../support/project.js';
import { captured, ITEMS, LOGS, set, snapshotFile } from './captured.js';

const WAITS = { post_hook: 'select pg_advisory_xact_lock(7)' };
const AT_THE_HOOK = "locktype = 'advisory' and objid = 7";

describeWithServer('a captured source with other sessions', () => {
  it('dates a transaction that was open during a run after that run', async () => {
    const project = await captured({ driver: 'pg' });
    const slow = await neighbour(project, `begin; ${set('slow')}`);
    await project.run(set('b', 2));
    await slow('commit');
    await project.run(set('c'));
    expect([await project.history(), await project.readWhole()]).toEqual([{ 1: 'a slow c', 2: 'a b' }, false]);
    const runsBefore =
      "select count(*) from annals.runs where clock < (select dbt_valid_from from analytics.snap where v = 'slow')";
    expect(await project.sql(runsBefore)).toEqual([['2']]);
  });

  it('misses no write that was open while the trigger was made, and holds up none during the first load', async () => {
    const project = await testProject({ driver: 'pg', files: snapshotFile({ config: WAITS }) });
    await project.sql(ITEMS);
    const writer = await neighbour(project, `select pg_advisory_lock(7); begin; ${set('open')}`);
    const first = project.annals('snapshot');
    await untilWaited(project, 1, "relation = 'app.items'::regclass");
    await writer('commit');
    await untilWaited(project, 1, AT_THE_HOOK);
    await writer(`set lock_timeout = 1; ${set('b')}`);
    await writer(`${set('c')}; select pg_advisory_unlock(7)`);
    await first;
    await project.annals('snapshot');
    expect((await project.sql('select v from analytics.snap where id = 1 order by dbt_valid_from')).join()).toBe(
      'open,b,c',
    );
  });

  it.each(['pg', 'data-api'] as const)(
    'loses and repeats nothing when a run on %s is killed, or several race',
    async (driver) => {
      const project = await captured({ driver, config: WAITS });
      await project.commit(set('b'), set('c'));
      const holder = await neighbour(project, 'select pg_advisory_lock(7)');
      const killed = project.cli('snapshot');
      await untilWaited(project, 1, AT_THE_HOOK);
      await project.commit(set('d'));
      await holder(`select pg_terminate_backend(pid, 5000) from pg_locks
      where not granted and ${AT_THE_HOOK} and database = (select oid from pg_database where datname = current_database())`);
      await holder('select pg_advisory_unlock(7)');
      await killed;

      const values = [...'efghijklmn'];
      await Promise.all([project.commit(...values.map((v) => set(v))), project.run(), project.run(), project.run()]);
      await project.run();
      expect(await project.history()).toEqual({ 1: `a b c d ${values.join(' ')}`, 2: 'a' });
    },
  );

  it('lets writers go on while the ledger is locked, and finds what one commits only after the next run', async () => {
    const project = await captured({ driver: 'pg' });
    const tables = await project.sql(
      "select oid::regclass from pg_class where relnamespace = 'annals'::regnamespace and relkind = 'r'",
    );
    const migration = await neighbour(project, `begin; lock ${tables.join()}`);
    const writer = await neighbour(project, `begin; ${set('b')}`);
    await migration('commit');
    expect(await project.run()).toContain('could not write');
    await writer('commit');
    expect(await project.run()).toContain('could not write');
    expect([await project.run(), await project.history()]).toEqual(['', { 1: 'a b', 2: 'a' }]);
  });

  it('gives way to a writer that holds one partition and then needs the table', async () => {
    const project = await testProject({ driver: 'pg', files: snapshotFile() });
    await project.sql(`
      create table app.items (id int primary key, v text) partition by list (id);
      create table app.one partition of app.items for values in (1);
      create table app.two partition of app.items for values in (2);
      insert into app.items values (1, 'a'), (2, 'a')`);
    const early = await neighbour(project, "begin; update app.one set v = 'b'");
    const late = await neighbour(project, "begin; update app.two set v = 'b'");
    const first = project.annals('snapshot');
    await untilWaited(project, 1, "relation = 'app.one'::regclass");
    const waiting = late(`${set('c', 2)}; commit`);
    await early('select pg_sleep(0.1); commit');
    await Promise.all([waiting, first]);
    expect((await project.sql('select v from analytics.snap order by id')).join()).toBe('b,c');
  });

  it('ends at the moment of the other snapshots, and gives a transaction one time in all of them', async () => {
    const plain = { annals: { capture: false }, query: 'select * from $others' };
    const project = await captured({
      driver: 'pg',
      source: `create table app.items (id int primary key, v int); insert into app.items values (1, 100);
        create table app.others (like app.items including all); insert into app.others values (1, 0)`,
      files: { ...snapshotFile({ name: 'twin', query: plain.query }), ...snapshotFile({ name: 'plain', ...plain }) },
    });
    const writer = await neighbour(project);
    let isRunning = true;
    const moving = (async () => {
      while (isRunning)
        await writer('update app.items set v = v - 1; update app.others set v = v + 1; select pg_sleep(0.005)');
    })();
    try {
      for (let round = 0; round < 3; round++) {
        // One round has the cut stage the whole source.
        if (round === 1) await project.sql('alter table app.items alter v type bigint');
        await project.run();
        const current = (table: string) => `(select v from analytics.${table} where dbt_valid_to is null)`;
        expect(await project.sql(`select ${current('snap')} + ${current('plain')}`)).toEqual([['100']]);
      }
    } finally {
      isRunning = false;
      await moving;
    }
    const [[torn, versions]] = await project.sql(`
      select count(*) filter (where snap.v + twin.v is distinct from 100), count(*)
      from analytics.snap full join analytics.twin using (dbt_valid_from)`);
    expect(torn).toBe('0');
    expect(Number(versions)).toBeGreaterThan(4);
    expect(await project.sql(LOGS)).toHaveLength(2);
  });
});
