import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { describeWithServer } from '../support/databases.js';
import { snapshotOf, type TestProject, testProject } from '../support/project.js';
import { salesProject } from '../support/reports.js';

const CHECK = { unique_key: 'id', strategy: 'check', check_cols: 'all' };

async function timeIn(project: Pick<TestProject, 'sql'>, interval = '0'): Promise<string> {
  return (await project.sql(`select annals.iso(clock_timestamp() + interval '${interval}')`))[0]?.[0] ?? '';
}

async function knownAt(project: TestProject, time: string): Promise<string[]> {
  const { rows } = await project.annals('history', 'items_snapshot', '1', '--known-at', time);
  return rows.map((row: string[]) => row[1]);
}

it('refuses a clock or an extract that is hours ahead', async () => {
  const project = await salesProject({ 'sales_2099-01-01.csv': 'id\n1\n' });
  await project.build();
  const refused = { status: 2, stderr: expect.stringContaining('is in the future') };
  expect(await project.cli('build', '--at', await timeIn(project, '2 hours'))).toMatchObject(refused);
  expect(await project.cli('backfill', 'sales_snapshot', 'sales_2099-01-01.csv')).toMatchObject(refused);
  expect(await project.sql('select count(*) from annals.runs')).toEqual([['1']]);
});

it('goes on, with true dates, after a run that an earlier release pinned ahead', async () => {
  const project = await salesProject();
  await project.build();
  await project.sql('update app.sales set amount = 11 where id = 1');
  const ahead = await timeIn(project, '12 hours');
  // As the release did it: the run's record has the clock, and the same key takes the run up.
  await project.sql(`
    insert into annals.runs (id, scope_id, key, command, request, clock, pinned, caller)
    select gen_random_uuid(), scope_id, 'ahead', command, request, '${ahead}', true, caller from annals.runs`);
  await project.annals('build', '--run-key', 'ahead');
  const between = await timeIn(project);
  await project.sql('update app.sales set amount = 12 where id = 1');
  await project.annals('build');
  await project.annals('build');

  expect(await project.versions()).toEqual(['feb 1', 'jan 1', 'jan 2 data', 'jan 3 data']);
  const amountAt = async (time: string) => (await project.annals('as-of', 'sales_snapshot', time)).rows[0][3];
  expect([await amountAt(between), await amountAt('now')]).toEqual(['11', '12']);
  await project.annals('approve', 'sales', 'jan', '2');
  await project.annals('verify');
});

it('knows an extract from when it was played, also after a restore', async () => {
  const project = await testProject({
    files: { ...snapshotOf('items', CHECK), 'i_2024-01-10.csv': 'id,v\n1,b\n', 'i_2024-01-20.csv': 'id,v\n1,c\n' },
  });
  await project.sql("create table app.items as select 1 as id, 'a' as v");
  await project.annals('snapshot', '--at', '2024-01-01');
  await project.annals('backfill', 'items_snapshot', 'i_2024-01-10.csv', '--at', '2024-03-01');
  const before = await timeIn(project);
  await project.annals('backfill', 'items_snapshot', 'i_2024-01-20.csv');
  const times = ['2024-02-01', '2024-03-01', before, await timeIn(project)];
  const answers = async () => {
    const found = [];
    for (const time of times) found.push((await knownAt(project, time)).join(''));
    return found;
  };
  expect(await answers()).toEqual(['a', 'ab', 'ab', 'abc']);
  await project.sql('drop schema analytics, annals cascade');
  await project.annals('restore');
  expect(await answers()).toEqual(['a', 'ab', 'ab', 'abc']);
});

describeWithServer('a run that is under way', () => {
  it('is not known at that time, then or later', async () => {
    const hook = { post_hook: 'select pg_advisory_xact_lock_shared(7)' };
    const project = await testProject({ driver: 'pg', files: snapshotOf('items', { ...CHECK, ...hook }) });
    await project.sql("create table app.items as select 1 as id, 'a' as v");
    await project.annals('snapshot');
    await project.sql("update app.items set v = 'b'");
    const holder = new pg.Client(project.url);
    await holder.connect();
    onTestFinished(() => holder.end());
    await holder.query('select pg_advisory_lock(7)');
    const running = project.annals('snapshot');
    const waiting = "select from pg_locks where locktype = 'advisory' and objid = 7 and not granted";
    while ((await holder.query(waiting)).rowCount === 0) await sleep(20);

    const during = await timeIn(project);
    expect(await knownAt(project, during)).toEqual(['a']);
    await holder.query('select pg_advisory_unlock(7)');
    await running;
    expect(await knownAt(project, during)).toEqual(['a']);
    expect(await knownAt(project, await timeIn(project))).toEqual(['a', 'b']);
  });
});

it('dates a decision between its version and now', async () => {
  const project = await salesProject({ 'late.csv': 'month,correct_version\nfeb,1\njan,2\n' });
  await project.build();
  await project.sql('update app.sales set amount = 11 where id = 1');
  await project.annals('build', '--at', '2024-03-05T12:00:00.5Z');
  const refusal = async (words: string, ...argv: string[]) =>
    expect(await project.cli(...argv)).toMatchObject({ stderr: expect.stringContaining(words) });

  await refusal(
    'before version 2 of sales for jan was recorded',
    'approve',
    'sales',
    'jan',
    '2',
    '--at',
    '2024-03-05T00:00Z',
  );
  await refusal('in the future', 'approve', 'sales', 'jan', '2', '--at', await timeIn(project, '1 hour'));
  await refusal('late.csv:3: An approval cannot', 'approvals', 'import', 'sales', 'late.csv', '--at', '2024-03-04');
  expect(await project.sql('select count(*) from annals.approvals')).toEqual([['0']]);

  await project.annals('approvals', 'import', 'sales', 'late.csv', '--at', '2024-03-05');
  expect(await project.sql("select body::jsonb->>'at' from annals.approvals order by sequence")).toEqual([
    ['2024-03-05T00:00:00.000000Z'],
    ['2024-03-05T12:00:00.500000Z'],
  ]);
  await refusal('for feb was approved', 'revoke', 'sales', 'feb', '--at', '2024-03-04');
  await project.annals('revoke', 'sales', 'jan', '--at', '2024-03-05T12:00:00Z');
});
