import { cpSync, rmSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { archiveFolder, expectRestorable, expectSound, historyOf } from '../support/archives.js';
import { DRIVERS } from '../support/databases.js';
import { type ProjectOptions, snapshotOf, sources, testProject } from '../support/project.js';
import { killingStores } from './killing.js';
import { traces } from './traces.js';

const ADA = ['Ada Example', 'ada@example.com'];
const ERASE = ['erase', 'customers_snapshot', '1', '--reason', 'request 17'];
const DELETE = [...ERASE, '--delete-rows', '--yes'];
const CHECK = { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' };
const APPROVED = 'select id, amount from analytics_history.debts_approved order by 1';
const current = (table: string) => `(select * from {{ ref('${table}_snapshot') }} where dbt_valid_to is null)`;
const captured = { meta: { annals: { capture: true } } };

async function shop({ files, ...options }: ProjectOptions = {}, config = {}) {
  const project = await testProject({
    ...options,
    files: {
      ...snapshotOf('customers', { ...CHECK, ...config }),
      ...snapshotOf('invoices', { ...CHECK, ...config }),
      ...sources('customers', 'invoices'),
      'seeds/terms.csv': 'customer_id,email,days\n1,ada@example.com,30\n2,bo@example.com,60\n',
      'models/log.sql': `{{ config(materialized='incremental', full_refresh=false, unique_key='id') }}
        select id, name from {{ source('app', 'customers') }}`,
      'models/owed.sql': `{{ config(materialized='table') }}
        select c.id, c.email, days, sum(i.amount) as amount from ${current('customers')} as c
        join ${current('invoices')} as i on i.customer_id = c.id left join {{ ref('terms') }} using (customer_id) group by 1, 2, 3`,
      'annals.yml': 'reports:\n  debts: {model: owed, key: [id]}\n',
      ...files,
    },
  });
  await project.sql(`
    create table app.customers (id int primary key, name text, email text);
    insert into app.customers values (1, 'Ada Example', 'ada@example.com'), (2, 'Bo Other', 'bo@example.com');
    create table app.invoices (id int primary key, customer_id int, sent_to text, amount int);
    insert into app.invoices values (2, 1, 'ada@example.com', 100)`);
  await project.annals('build');
  await project.sql(`insert into app.invoices values (1, 2, 'bo@example.com', 200)`);
  await project.annals('build');
  await project.annals('approve', 'debts', '2', '--by', 'finance');
  return project;
}

describe('erase without a way', () => {
  it('refuses where other history has the values, and --only-here leaves them there', async () => {
    const project = await shop();
    const before = await historyOf(project);
    const { status, output } = await project.cli(...ERASE, '--yes');
    expect(status).toBe(1);
    expect(output).toMatch(
      /debts, a report.*invoices_snapshot, a snapshot: sent_to in 1 row.*log, a history model.*terms, a stored seed/s,
    );
    expect(output).toMatch(/--columns name,email.*--delete-rows.*--only-here/s);
    for (const value of ADA) expect(output).not.toContain(value);
    expect((await project.cli(...DELETE, '--only-here')).status).toBe(2);
    expect((await project.cli(...ERASE, '--delete-rows')).output).toMatch(
      /^This deletes .*invoices_snapshot +snapshot +1.*Add --yes/s,
    );
    expect(await historyOf(project)).toEqual(before);

    await project.annals(...ERASE, '--only-here', '--yes');
    expect(await project.sql('select id from analytics.customers_snapshot')).toEqual([['2']]);
    expect(await project.sql(APPROVED)).toHaveLength(2);
  });
});

describe('erase --delete-rows', () => {
  it.each(DRIVERS)('takes the rows from all history for good, and leaves it sound, on %s', async (driver) => {
    const project = await shop({ driver });
    expect(await project.annals(...DELETE)).toMatchObject({
      keys: 1,
      replayed: 2,
      unreplayable: [],
      approvalEvents: 1,
    });
    expect(await traces(project, ADA)).toEqual([]);
    expect(await project.sql(APPROVED)).toEqual([['2', '200']]);
    const { versions } = await project.annals('versions', 'debts');
    expect(versions.map(({ rows }) => rows).sort()).toEqual([0, 1]);
    await expectSound(project);
    expect(await project.annals(...DELETE)).toMatchObject({ run: null, approvalEvents: 0, filesRemoved: 0 });
    if (driver !== DRIVERS[0]) return;

    await project.sql(`insert into app.invoices values (3, 1, 'ada@example.com', 7)`);
    await project.annals('build');
    expect(await project.sql('select max(version) from analytics_history.debts')).toEqual([['2']]);
    expect(await traces(project, ADA)).toEqual([]);
    const copy = await expectRestorable(project);
    expect(await copy.sql(APPROVED)).toEqual([['2', '200']]);
  });

  it("keeps someone else's rows and versions, and names those that quote the person", async () => {
    const project = await shop({}, captured);
    await project.sql(`
      update app.invoices set customer_id = 2, sent_to = 'bo@example.com' where id = 2;
      insert into app.invoices values (4, 2, 'ada@example.com', 1)`);
    await project.annals('build');
    const { mentions } = await project.annals(...DELETE);
    expect(mentions).toEqual([{ table: 'invoices_snapshot', kind: 'snapshot', rows: 1 }]);
    await project.sql(`update app.invoices set amount = 9 where id = 2; update app.customers set name = name || '!'`);
    await project.annals('build');
    expect(
      await project.sql('select customer_id, amount from analytics.invoices_snapshot where id = 2 order by 2'),
    ).toEqual([
      ['2', '9'],
      ['2', '100'],
    ]);
    expect(await project.sql('select distinct id from analytics.customers_snapshot')).toEqual([['2']]);
    await expectSound(project);
  });

  it('follows an erasure with tokens', async () => {
    const project = await shop();
    await project.annals(...ERASE, '--columns', 'name,email', '--yes');
    await project.annals(...DELETE);
    await project.annals('build');
    expect(await traces(project, [...ADA, 'erased-'])).toEqual(
      expect.not.arrayContaining([expect.stringMatching(/^analytics/)]),
    );
    await expectSound(project);
  });

  it('is played onto an older backup', async () => {
    const project = await shop();
    const backup = await testProject({ from: project.root });
    await backup.annals('restore');
    await project.annals(...DELETE);
    rmSync(archiveFolder(backup), { recursive: true });
    cpSync(archiveFolder(project), archiveFolder(backup), { recursive: true });
    await backup.annals('restore', '--accept-other-database');
    expect(await traces(backup, ADA)).toEqual([]);
    expect(await historyOf(backup)).toEqual(await historyOf(project));
  });

  it('is finished by the same command, wherever it is killed', async () => {
    const { stores, folder, untilDone } = killingStores();
    const project = await shop({ stores });
    const writes = await untilDone(project.database, 3, () => project.cli(...DELETE));
    expect(writes).toEqual(expect.arrayContaining(['annals.apply', 'insert into annals.approvals', 'vacuum']));
    expect(await traces(project, ADA, folder)).toEqual([]);
    expect(await project.sql(APPROVED)).toEqual([['2', '200']]);
    expect(await project.sql('select count(*) from annals.approvals')).toEqual([['2']]);
    await expectSound(project);
  });

  it('keeps the person out of a report that tracks its source', async () => {
    const project = await testProject({
      files: {
        ...snapshotOf('customers', CHECK),
        'models/listed.sql': "select id, email from {{ source('app', 'customers') }}",
        'annals.yml': 'reports:\n  members: {model: listed, key: [id], track: true}\n',
      },
    });
    await project.sql(`
      create table app.customers (id int, email text);
      insert into app.customers values (1, 'ada@example.com'), (2, 'bo@example.com')`);
    await project.annals('build');
    await project.annals(...DELETE);
    await project.sql(`update app.customers set email = upper(email)`);
    await project.annals('build');
    expect(await traces(project, ADA)).toEqual([]);
    expect((await project.annals('replay', 'members', '--logic-of', '2', '--data-of', '2')).reproduces).toBe(2);
  });
});
