import { expect, it, onTestFinished } from 'vitest';
import { describeWithServer } from '../../support/databases.js';
import { testProject } from '../../support/project.js';
import { captured, ITEMS, LOGS, set, snapshotFile, TRIGGERS } from './captured.js';

const LEFT = `select count(*) from pg_class where relname ~ '^(log|failures)_[0-9a-f]{32}$'
  union all select count(*) from pg_proc where proname ~ '^capture_[0-9a-f]{32}$' union all ${TRIGGERS}`;
const NOTHING = [['0'], ['0'], ['0']];

it('records the backlog and removes the trigger when capture is turned off', async () => {
  const { run, history, write, sql, cli } = await captured();
  write(snapshotFile({ annals: { capture: false } }));
  expect((await cli('doctor')).output).toContain('no longer captures');
  await run(set('b'), set('c'));
  expect(await sql(LEFT)).toEqual(NOTHING);
  await run(set('d'), set('e'));
  write(snapshotFile());
  await run(set('f'), set('g'));
  await run(set('h'), set('i'));
  expect(await history()).toEqual({ 1: 'a b c e g h i', 2: 'a' });
});

it('removes the trigger of a snapshot that has left the project, and keeps its backlog until it is retired', async () => {
  const { run, history, write, sql, annals, commit } = await captured();
  write({ 'snapshots/snap.sql': null });
  expect(await run(set('b'))).toMatch(/left the project.*1 change/);
  expect(await sql(TRIGGERS)).toEqual([['0']]);

  write(snapshotFile({ name: 'renamed', config: { alias: 'snap' } }));
  expect(await run(set('c'), set('d'))).toContain('gap');
  expect(await history()).toEqual({ 1: 'a b d', 2: 'a' });

  await commit(set('e'));
  const { nodes } = await annals('retire', 'renamed', '--reason', 'done', '--yes');
  expect(nodes[0].warnings.join()).toContain('not recorded');
  expect(await sql(LEFT)).toEqual(NOTHING);
});

it('puts no trigger on the source in a dry run, under --empty or in a disposable target', async () => {
  const { sql, cli, annals, write } = await testProject({ files: snapshotFile() });
  await sql(ITEMS);
  expect((await cli('snapshot', '--dry-run')).output).toContain('would put a trigger on app.items');
  expect((await cli('doctor')).output).toContain('next run puts the trigger');
  await annals('build', '--empty');
  write({
    'dbt_project.yml': 'name: shop\nprofile: shop',
    'annals.yml': 'disposable: dev',
    'profiles.yml': 'shop: {target: dev, outputs: {dev: {type: postgres, schema: dev}}}',
  });
  await annals('snapshot');
  expect(await sql(LEFT)).toEqual(NOTHING);
  expect(await sql('select count(*) from dev.snap')).toEqual([['2']]);
});

it('refuses a query or a configuration that cannot be captured', async () => {
  const { sql, cli, write } = await testProject({ files: snapshotFile({ query: 'select *, now() from $items' }) });
  await sql(ITEMS);
  for (const command of ['snapshot', 'doctor']) {
    expect(await cli(command)).toMatchObject({ status: 1, output: expect.stringMatching(/cannot capture.*now\(\)/) });
  }
  write(snapshotFile({ config: { strategy: 'timestamp', updated_at: 'id' }, annals: { watermark: '1h' } }));
  expect((await cli('snapshot')).output).toContain('both capture and a watermark');
  write(snapshotFile({ config: { updated_at: 'id' }, annals: { on_duplicate_key: 'latest' } }));
  expect((await cli('snapshot')).output).toContain('both capture and on_duplicate_key');
});

it("takes an erased key out of the log, and keeps the others' changes", async () => {
  const { commit, run, history, sql, annals } = await captured({
    source: `${ITEMS}; insert into app.items values (3, 'a')`,
    query: "select * from $items where v <> 'Ada hidden'",
  });
  const logged = async () => (await sql(`select old_row, new_row from ${(await sql(LOGS))[0][0]}`)).join();
  await commit(set('Ada'), set('b', 2), set('Ada hidden'), set('Ada again'), set('c', 2));
  await annals('erase', 'snap', '1', '--reason', 'asked', '--yes');
  expect(await logged()).toBe('(2,a),(2,b),(2,b),(2,c)');
  await run(set('Ada still'), set('Ada yet'));
  expect(await history()).toEqual({ 2: 'a b c', 3: 'a' });

  // Without a query that runs, nothing tells whose a row is.
  await commit(set('Bob', 3), set('d', 2), 'alter table app.items rename v to w');
  await annals('erase', 'snap', '3', '--reason', 'asked', '--yes');
  expect(await logged()).toBe('');
  expect(await run('alter table app.items rename w to v')).toContain('gap');
  expect(await history()).toEqual({ 2: 'a b c d' });
});

describeWithServer("another role's table", () => {
  it('may have a column whose type is in a schema that the login may not use', async () => {
    const files = {
      ...snapshotFile({ query: 'select id, v from $items' }),
      ...snapshotFile({
        name: 'plain',
        query: "select id, v from $items where kind = 'x'",
        annals: { capture: false },
      }),
    };
    const { asSuperuser, annals, sql } = await testProject({ driver: 'pg', files });
    await sql(ITEMS);
    await asSuperuser(`
      create schema closed; create type closed.kind as enum ('x'); alter table app.items add kind closed.kind default 'x'`);
    await annals('snapshot');
    await sql(set('b'));
    await asSuperuser("alter table app.items add later closed.kind default 'x'");
    await sql(set('c'));
    await annals('snapshot');
    await annals('snapshot');
    const values = async (table: string) =>
      (await sql(`select v from analytics.${table} where id = 1 order by dbt_valid_from`)).join();
    expect([await values('snap'), await values('plain')]).toEqual(['a,b,c', 'a,c']);
  });

  it('needs the right to make a trigger, and its writers need none', async () => {
    const project = await testProject({ driver: 'pg', files: snapshotFile() });
    const { name, asSuperuser, cli, annals, sql, write } = project;
    const owner = `${name}_app`;
    const asOwner = (script: string) => asSuperuser(`set local role ${owner}; ${script}`);
    await asSuperuser(`create role ${owner}; grant all on schema app to ${owner}`);
    onTestFinished(() => asSuperuser(`drop owned by ${owner} cascade; drop role ${owner}`));
    await asOwner(`
      create table app.items (id int primary key, v text) partition by range (id);
      create table app.low partition of app.items for values from (0) to (10);
      insert into app.items values (1, 'a'); grant select on app.items to ${name}`);
    await sql(
      `alter default privileges grant select on tables to ${owner}; alter default privileges revoke all on functions from public`,
    );

    for (const command of ['doctor', 'snapshot']) {
      expect(await cli(command)).toMatchObject({
        status: 1,
        output: expect.stringContaining('grant trigger on app.items, app.low'),
      });
    }
    await asOwner(`grant trigger on app.items, app.low to ${name}`);
    await annals('snapshot');
    await asOwner(set('b'));
    await asOwner(set('c'));
    await asSuperuser(`set local session_replication_role = replica; ${set('d')}`);
    expect((await cli('doctor')).output).toMatch(new RegExp(`grant ${owner} to[^]*backlog is 2 changes`));
    expect(await sql(`select has_table_privilege('${owner}', '${(await sql(LOGS))[0][0]}', 'select')`)).toEqual([
      ['false'],
    ]);
    await annals('snapshot');

    await asOwner('create table app.high partition of app.items for values from (10) to (20)');
    await asOwner(`alter table app.items disable trigger user; ${set('e')}`);
    expect((await annals('snapshot')).nodes[0].warnings.join()).toContain('grant trigger on app.high');
    expect((await sql('select v from analytics.snap order by dbt_valid_from')).join()).toBe('a,b,c,d,e');

    write(snapshotFile({ annals: { capture: false } }));
    await annals('snapshot');
    expect(await sql(LEFT)).toEqual(NOTHING);
  });
});
