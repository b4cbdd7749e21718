import { describe, expect, it } from 'vitest';
import { expectSound } from '../support/archives.js';
import { sources, testProject } from '../support/project.js';
import { traces } from './traces.js';

const ERASE = ['erase', 'customers_snapshot', '1', '--reason', 'request 17', '--yes'];
const TOKEN = expect.stringMatching(/^erased-/i);
const CURRENT = "{{ ref('customers_snapshot') }} where dbt_valid_to is null";
const CUSTOMERS = `
  create table app.customers (id int primary key, name text, email text, country text);
  insert into app.customers values (1, 'Ada Example', 'ada@example.com', 'Peru');
  insert into app.customers
  select id, 'Bo Number' || id, id || '@example.com', case when id = 2 then 'Chad' else 'Peru' end from generate_series(2, 20) as id`;

function snapshotsOf(...tables: string[]) {
  const snapshots = tables.map((table) => ({
    name: `${table}_snapshot`,
    relation: `source('app', '${table}')`,
    config: { unique_key: 'id', strategy: 'check', check_cols: 'all' },
  }));
  return { ...sources(...tables), 'snapshots/all.yml': JSON.stringify({ snapshots }) };
}

describe('runs after an erasure', () => {
  it('leave those who get the same name or address, or have the same id', async () => {
    const project = await testProject({
      files: {
        ...snapshotsOf('customers', 'invoices', 'staff', 'charges'),
        'models/listed.sql': `select id, name, email from ${CURRENT}`,
        'annals.yml': 'reports: {members: {model: listed, key: [id]}}',
      },
    });
    await project.sql(`${CUSTOMERS};
      create table app.invoices (id int primary key, customer_id int, billed text, sent_to text, note text);
      insert into app.invoices values (1, 1, 'Ada Example', 'ada@example.com', 'Dear Ada Example');
      create table app.staff (id int primary key, name text, email text);
      create table app.accounts (id int primary key);
      insert into app.accounts values (1), (2);
      create table app.charges (id int primary key, customer_id int references app.accounts, country text);
      insert into app.charges values (1, 1, 'Peru'), (2, 2, 'Peru')`);
    await project.annals('build');
    await project.annals(...ERASE, '--columns', 'name,email,country');

    await project.sql(`
      insert into app.customers values (21, 'Ada Example', 'other@example.com'), (22, 'Dr Ada Example', 'ada@example.com');
      insert into app.invoices values (2, 21, 'Ada Example', null, null), (3, 1, 'Ada Example', 'ada@example.com', 'For Ada Example');
      insert into app.staff values (1, 'Ada Example', 'ada@firm.example');
      insert into app.charges values (3, 1, 'Peru')`);
    await project.annals('snapshot', '--exclude', 'customers_snapshot');
    project.write({
      'models/placed.sql': `select 21 - id as id, country from ${CURRENT} and id between 2 and 20
        union all select 20, 'Peru'`,
      'annals.yml': 'reports: {members: {model: listed, key: [id]}, orders: {model: placed, key: [id]}}',
    });
    await project.annals('build');
    await project.sql(
      `insert into app.invoices values (4, 22, 'Dr Ada Example', 'ada@example.com', 'Dear Dr Ada Example')`,
    );
    await project.annals('build');

    const rows = (query: string) => project.sql(`${query} order by id`);
    expect.soft(await rows('select billed, sent_to, note from analytics.invoices_snapshot')).toEqual([
      [TOKEN, TOKEN, expect.stringMatching(/^Dear Erased-/)],
      ['Ada Example', null, null],
      [TOKEN, TOKEN, expect.stringMatching(/^For Erased-/)],
      ['Dr Ada Example', 'ada@example.com', 'Dear Dr Ada Example'],
    ]);
    expect.soft(await rows('select name from analytics.staff_snapshot')).toEqual([['Ada Example']]);
    expect
      .soft((await rows('select country from analytics.charges_snapshot')).flat())
      .toEqual(['Peru', 'Peru', 'Peru']);
    expect.soft(await rows('select country from analytics_history.orders_rows where id = 1')).toEqual([['Peru']]);
    expect.soft(await rows('select name, email from analytics_history.members_rows where id > 20')).toEqual([
      ['Ada Example', 'other@example.com'],
      ['Dr Ada Example', 'ada@example.com'],
    ]);
    expect(await project.annals('replay', 'members', '--logic-of', '2', '--data-of', '2')).toMatchObject({
      reproduces: 2,
    });
    await expectSound(project);
  });

  it("replace a value in someone else's row and say so, also in what a repair adopts", async () => {
    const project = await testProject({ files: snapshotsOf('customers', 'invoices') });
    await project.sql(`${CUSTOMERS};
      create table app.invoices (id int primary key, customer_id int, billed text, sent_to text, item text);
      insert into app.invoices values (1, 1, 'Ada Example', null, 'Peru mug'), (2, 2, 'Bo Number2', null, 'Peru mug')`);
    await project.annals('build');
    await project.annals(...ERASE, '--columns', 'name,email,country');

    await project.sql(
      `insert into app.invoices values (3, 2, 'Ada Example', null, null), (4, 1, null, null, 'Mug for Ada Example')`,
    );
    expect((await project.cli('build')).output).toContain('They stand in: billed, item.');
    expect(await project.sql('select item from analytics.invoices_snapshot where id = 1')).toEqual([['Peru mug']]);
    await project.tamper(`
      insert into analytics.invoices_snapshot (id, customer_id, sent_to, dbt_scd_id, dbt_updated_at, dbt_valid_from)
      values (5, 2, 'ada@example.com', 'by hand', now(), now())`);
    await project.annals('repair', 'invoices_snapshot');
    expect(await traces(project, ['Ada Example', 'ada@example.com'])).toEqual([]);
    await expectSound(project);
  });

  it("leave out no row of another system's customer, or of the next holder of an address", async () => {
    const project = await testProject({
      files: {
        ...snapshotsOf('customers'),
        'models/first.sql': `select email from ${CURRENT} and id = 1 union all select email from ${CURRENT} and id = 1`,
        'annals.yml': 'reports: {founder: {model: first}}',
      },
    });
    await project.sql(CUSTOMERS);
    await project.annals('build');
    await project.sql('analyze analytics_history.founder_rows');
    await project.annals(...ERASE, '--delete-rows');
    expect(await traces(project, ['ada@example.com'])).toEqual([]);
    await expect(project.sql('delete from analytics_history.founder_rows')).rejects.toThrow('append-only');

    await project.sql(`
      insert into app.customers values (21, 'Cy New', 'ada@example.com');
      create table app.accounts (id int primary key);
      insert into app.accounts values (1), (2);
      create table app.charges (id int primary key, customer_id int references app.accounts);
      insert into app.charges values (1, 1), (2, 2);
      create table app.leads as select id, id as customer_id, id || '@crm.example' as email from generate_series(1, 3) as id;
      create table app.gifts (id int primary key, customer_id int references app.customers, email text);
      insert into app.gifts select * from app.leads`);
    project.write({
      ...snapshotsOf('customers', 'charges', 'leads', 'gifts'),
      'models/mailed.sql': `select email from ${CURRENT}`,
      'annals.yml': 'reports: {founder: {model: first}, mailing: {model: mailed}}',
    });
    await project.annals('build');
    const ids = async (table: string) =>
      (await project.sql(`select id from analytics.${table}_snapshot order by 1`)).flat();
    expect.soft(await ids('charges')).toEqual(['1', '2']);
    expect.soft(await ids('leads')).toEqual(['1', '2', '3']);
    expect.soft(await ids('gifts')).toEqual(['2', '3']);
    expect.soft(await project.sql('select count(*) from analytics_history.mailing_rows')).toEqual([['20']]);
  });
});

describe('a later namesake', () => {
  const NAME = 'Ada Example';

  it('keeps their values without a key, where others quoted the person, in seeds and in SQL', async () => {
    const models = {
      'models/mailed.sql': `select name, email, country from {{ source('app', 'contacts') }}`,
      'models/old.sql': `select id from ${CURRENT} and name = '${NAME}'`,
    };
    const contacts = `name,email\n${NAME},ada@example.com\n`;
    const project = await testProject({
      files: {
        ...snapshotsOf('customers', 'invoices'),
        ...sources('customers', 'invoices', 'contacts'),
        ...models,
        'seeds/known.csv': contacts,
        'annals.yml': 'reports: {mailing: {model: mailed, track: true}, founder: {model: old}}',
      },
    });
    await project.sql(`${CUSTOMERS};
      create table app.contacts as select name, email, country from app.customers where id < 3;
      create table app.invoices (id int primary key, customer_id int, billed text, sent_to text);
      insert into app.invoices values (1, 2, '${NAME}', null)`);
    await project.annals('build');
    await project.annals(...ERASE, '--columns', 'name,email,country');
    await project.sql(`insert into app.invoices values (2, 3, '${NAME}', '${NAME}')`);
    await project.annals('build');
    expect(await traces(project, [NAME])).toEqual([]);

    await project.sql(`
      insert into app.customers values (21, '${NAME}', 'other@example.com', 'Peru');
      insert into app.contacts values ('${NAME}', 'other@example.com', 'Peru');
      insert into app.invoices values (3, 21, '${NAME}', '${NAME}')`);
    project.write({ 'seeds/known.csv': `${contacts}${NAME},other@example.com\n` });
    await project.annals('build');
    project.write({
      'seeds/notes.csv': `customer_id,note\n1,for ${NAME}\n21,for ${NAME}\n2,${NAME} <ada@example.com>\n`,
      'models/new.sql': models['models/old.sql'],
      'models/old.sql': `${models['models/old.sql']} and true`,
    });
    await project.annals('build');

    const expectRows = async (query: string, rows: unknown[]) => expect.soft(await project.sql(query)).toEqual(rows);
    await expectRows('select billed, sent_to from analytics.invoices_snapshot order by id', [
      [TOKEN, null],
      [TOKEN, TOKEN],
      [NAME, NAME],
    ]);
    await expectRows(`select email, country from analytics_history.mailing_current where name = '${NAME}'`, [
      ['other@example.com', 'Peru'],
    ]);
    await expectRows(`select email from analytics.known where name = '${NAME}'`, [['other@example.com']]);
    await expectRows(`select customer_id from analytics.notes where note like '%${NAME}%'`, [['21']]);
    await expectRows('select (table analytics.old), (table analytics.new)', [['1', '21']]);
    expect(await traces(project, ['ada@example.com'])).toEqual([]);
    expect(await project.annals('replay', 'mailing', 'latest')).toMatchObject({ reproduces: 2 });
    await expectSound(project);
  });
});
