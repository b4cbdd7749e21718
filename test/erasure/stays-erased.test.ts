import { rmSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { provideLogins } from '../../lib/aws/logins.js';
import { migrate } from '../../lib/ledger/migrate.js';
import { archiveFiles, expectSound } from '../support/archives.js';
import { DRIVERS, openTestDatabase } from '../support/databases.js';
import { dailyClock } from '../support/days.js';
import { snapshotOf, testProject } from '../support/project.js';
import { playScenario } from '../support/scenario.js';
import { traces } from './traces.js';

const CHECK = { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' };
const NAMES = 'select distinct name from analytics.people_snapshot order by 1';
const inZone = (zone: string) => ({ 'annals.yml': `timezone: ${zone}\n` });
const keyedBy = (unique_key, more = {}) => snapshotOf('people', { ...CHECK, unique_key, ...more });

/** Ada has the first id and Bo the second. She is erased, and the source still has her. */
async function withoutAda({ type = 'int', ids = ['1', '2'], key = [ids[0]], files = {}, way = [] } = {}) {
  const project = await testProject({ files: { ...keyedBy('id'), ...files } });
  const nextDay = dailyClock();
  const at = () => ['--at', nextDay()];
  const build = async (change?: string, changedFiles = {}) => {
    if (change) await project.sql(change);
    project.write(changedFiles);
    return project.annals('build', ...at());
  };
  await build(`
    create table app.people (id ${type}, name text, code text);
    insert into app.people values ('${ids[0]}', 'Ada Example', 'a'), ('${ids[1]}', 'Bo', 'b')`);
  const erase = () => project.annals('erase', 'people_snapshot', ...key, ...way, '--reason', 'asked', '--yes', ...at());
  await erase();
  const names = async () => (await project.sql(NAMES)).flat();
  return { ...project, build, erase, names, at };
}

describe('an erased key stays out', () => {
  it.each(DRIVERS)('in its scenario on %s', (driver) => playScenario('erasure/new-unique-key.json', { driver }));

  it('under another key, and when the old one has left the query', async () => {
    const { build, cli, sql, write, names, ...project } = await withoutAda();
    write(keyedBy('code'));
    await sql('alter table app.people rename id to gone');
    expect((await cli('build', ...project.at())).output).toContain('Run once with id in the query');
    const { nodes } = await build('alter table app.people rename gone to id');
    expect(nodes[0].warnings.join()).toContain('are left out: 1.');
    await build(`update app.people set code = 'z' where id = 1`);
    await build(`update app.people set code = 'a' where id = 1; alter table app.people drop id`);
    await build(`insert into app.people values ('Cy', 'c')`);
    expect(await names()).toEqual(['Bo', 'Cy']);
    await sql('drop schema annals, analytics cascade');
    await project.annals('restore');
    await build();
    expect(await names()).toEqual(['Bo', 'Cy']);
    await expectSound({ cli });
  });

  it('when a column of its expression is renamed', async () => {
    const { build, names } = await withoutAda({ key: ['1-a'], files: keyedBy(`id || '-' || code`) });
    const meta = { annals: { renamed: { id: 'number' } } };
    await build('alter table app.people rename id to number', keyedBy('number', { meta }));
    expect(await names()).toEqual(['Bo']);
  });

  const UUID = 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11';
  it.each([
    ['int', ['1', '2'], 'numeric(8,2)', '1.4'],
    ['int', ['1', '2'], 'text', '01'],
    ['numeric(6,2)', ['1', '2'], 'numeric(9,4)', '1.001'],
    ['numeric', ['1.0', '2'], 'int', '3'],
    ['text', ['007', '8'], 'int', '70'],
    ['text', [UUID, UUID.toLowerCase().replace('a', 'b')], 'uuid', UUID.replace('A', 'C')],
    ['date', ['2020-01-01', '2020-01-02'], 'timestamp', '2020-01-01 10:00'],
    ['timestamp', ['2020-01-01 10:00', '2020-01-02'], 'timestamptz', '2020-01-01 11:00'],
  ])('after a retype from %s %j to %s, and a value near it does not', async (type, ids, to, near) => {
    const { build, names, erase } = await withoutAda({ type, ids });
    await build(
      `alter table app.people alter id type ${to} using id::${to}; insert into app.people values ('${near}', 'Cy')`,
    );
    await build();
    expect(await names()).toEqual(['Bo', 'Cy']);
    expect(await erase()).toMatchObject({ run: null });
  });

  it.each([
    ['id', '2020-01-01 10:00+00', true],
    ['id', '2020-01-01 10:00+00', false],
    [`code || '-' || id`, 'a-2020-01-01 15:30:00+05:30', true],
    [`code || '-' || id`, 'a-2020-01-01 15:30:00+05:30', false],
  ])('in another zone, under the key %s (%s, its zone is on record: %s)', async (unique, key, isRecorded) => {
    const { build, names, sql } = await withoutAda({
      type: 'timestamptz',
      ids: ['2020-01-01 10:00+00', '2020-01-01 11:00+00'],
      key: [key],
      files: { ...keyedBy(unique), ...inZone('Asia/Kolkata') },
    });
    if (!isRecorded) await sql('delete from annals.erasure_details');
    await build(`insert into app.people values ('2020-01-01 15:30+00', 'Cy', 'a')`, inZone('America/New_York'));
    expect(await names()).toEqual(['Bo', 'Cy']);
  });

  it.each(['build', 'repair'])('when dbt has written it again, and %s adopts that', async (command) => {
    const { sql, annals, names, at, cli } = await withoutAda();
    await sql(`
      insert into app.people values (3, 'Cy', 'c');
      insert into analytics.people_snapshot (id, name, code, dbt_scd_id, dbt_updated_at, dbt_valid_from)
      select *, md5(name), '2024-03-02', '2024-03-02' from app.people where id <> 2`);
    const { nodes } = await annals(command, ...(command === 'repair' ? ['people_snapshot'] : []), ...at());
    expect(nodes[0].warnings.join()).toContain('are deleted again: 1.');
    expect(await names()).toEqual(['Bo', 'Cy']);
    expect(await sql('select count(*) from annals.superseded')).toEqual([['0']]);
    await expectSound({ cli });
  });

  it('after an undo of the change of key', async () => {
    const { build, annals, names, at } = await withoutAda();
    await build(`insert into app.people values (3, 'Cy', 'c')`, keyedBy(['code', 'name']));
    await annals('undo', 'people_snapshot', ...at());
    await build();
    expect(await names()).toEqual(['Bo', 'Cy']);
  });
});

const TOKENS = ['--columns', 'name'];
const ADA = ['Ada Example', 'Ada Married'];
const MARRY = `update app.people set name = 'Ada Married' where code = 'a'`;

describe('an erased value stays a token', () => {
  it.each([
    ['numeric(6,2)', ['1', '2'], 'text'],
    ['timestamp', ['2020-01-01 10:00', '2020-01-02 10:00'], 'timestamptz'],
  ])('after a retype of the key from %s %j to %s, and in another zone', async (type, ids, to) => {
    const project = await withoutAda({ type, ids, way: TOKENS, files: inZone('Asia/Kolkata') });
    await project.build(`set local timezone = 'Asia/Kolkata'; alter table app.people alter id type ${to}`);
    await project.build(MARRY, inZone('America/New_York'));
    expect(await traces(project, ADA)).toEqual([]);
    expect(await project.names()).toContain('Bo');
  });

  it('under another key, in what dbt wrote, and in the next history', async () => {
    const project = await withoutAda({ way: TOKENS });
    await project.build(undefined, keyedBy(['id', 'name']));
    await project.build(undefined, keyedBy('code'));
    await project.sql(`
      update analytics.people_snapshot set dbt_valid_to = '2024-03-04 12:00' where id = 1;
      insert into analytics.people_snapshot (id, name, code, dbt_scd_id, dbt_updated_at, dbt_valid_from)
      select *, 'by dbt', '2024-03-04 12:00', '2024-03-04 12:00' from app.people where id = 1`);
    await project.build();
    const names = await project.names();
    expect(names).toHaveLength(2);
    await project.annals('retire', 'people_snapshot', '--reason', 'anew', '--yes');
    await project.build('drop table app.people cascade; create table app.people (code text, name text, id int)');
    await project.build(`insert into app.people values ('a', 'Ada Example', 1), ('b', 'Bo', 2)`);
    expect(await project.names()).toEqual(names);
    expect(await traces(project, ADA)).toEqual([]);
    await expectSound(project);
  });
});

describe.each([
  ['a deleted key', [], 1],
  ['a token', TOKENS, 2],
])('%s', (_, way, keys) => {
  const expectErased = async (project) => {
    expect(await traces(project, ADA)).toEqual([]);
    expect(await project.sql('select count(distinct id) from analytics.people_snapshot')).toEqual([[String(keys)]]);
  };

  it('outlasts a late extract, its undo, and captured changes', async () => {
    const project = await withoutAda({ way, files: keyedBy('id', { meta: { annals: { capture: true } } }) });
    project.write({ 'extracts/2024-02-01.csv': 'id,name,code\n1,Ada Example,x\n2,Bo,y\n' });
    await project.annals('backfill', 'people_snapshot', 'extracts/2024-02-01.csv');
    await expectErased(project);
    await project.annals('undo', 'people_snapshot', ...project.at());
    await project.build();
    await project.sql(MARRY);
    await project.build(`update app.people set code = code || '!'`);
    await expectErased(project);
    await expectSound(project);
  });

  it.each([1, 3])('outlasts a restore that loses entry %i of its table, and an erasure after it', async (lost) => {
    const project = await withoutAda({ way });
    await project.build(`update app.people set code = 'c' where id = 2`);
    if (lost === 3)
      await project.annals('erase', 'people_snapshot', '2', '--columns', 'code', '--reason', 'asked', '--yes');
    await project.sql('drop schema annals, analytics cascade');
    rmSync(archiveFiles(project, /entries/)[lost - 1]);
    await project.annals('restore', '--accept-loss');
    // The reader's login may read the queue.
    await project.sql('select annals.queue_journal(id) from annals.scopes');
    const queued = `select bool_or(content::text like '%"salt"%') from annals.archive_queue where source = 'salvaged_erasures'`;
    if (lost === 1) expect(await project.sql(queued)).toEqual([['false']]);
    await project.annals('restore', '--new-archive', '--archive', 'second');
    await project.annals('build', '--archive', 'second');
    await expectErased(project);
    if (lost === 3)
      expect(await project.sql(`select from analytics.people_snapshot where code in ('b', 'c')`)).toEqual([]);
    await expectSound(project, '--archive', 'second');
  });
});

it('erases the versions that were the person’s under an earlier key', async () => {
  const { build, annals, sql, at } = await withoutAda();
  await build(`update app.people set code = 'b2' where id = 2; insert into app.people values (3, 'Cy', 'c')`);
  await build(undefined, keyedBy('code'));
  await build(`insert into app.people values (2, 'Di', 'd')`);
  const erased = await annals('erase', 'people_snapshot', 'b2', '--reason', 'asked', '--yes', ...at());
  expect(erased).toMatchObject({ keys: 1, versions: 2 });
  expect((await sql(NAMES)).flat()).toEqual(['Cy', 'Di']);
});

it('keeps the hashes from the reader’s login', async () => {
  const { database } = await openTestDatabase('pglite');
  const login = (name: string) => ({ username: `annals_${name}`, password: name });
  await provideLogins(database, { run: login('run'), loader: login('loader'), reader: login('reader') });
  const execute = async (script: string) => (await database.execute([script], { settings: {} })).rows;
  const asRun = {
    ...database,
    execute: (statements, options) => database.execute(['set local role annals_run', ...statements], options),
  };
  await migrate(asRun);
  const unreadable = `
    select relname::text from pg_class
    where relnamespace = 'annals'::regnamespace and relkind = 'r' and not has_table_privilege('annals_reader', oid, 'select')
    order by relname`;
  expect((await execute(unreadable)).flat()).toEqual([
    'erasure_details',
    'erasures',
    'salvaged_erasures',
    'sightings',
    'token_erasures',
    'verify_progress',
  ]);
});
