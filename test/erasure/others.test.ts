import { describe, expect, it } from 'vitest';
import { expectRestorable, expectSound } from '../support/archives.js';
import { snapshotOf, sources, testProject } from '../support/project.js';
import { traces } from './traces.js';

const ERASE = ['erase', 'customers_snapshot', '1', '--reason', 'request 17', '--yes'];

/** A project with a snapshot of each table that the script makes. */
async function built(script: string, files = {}) {
  const tables = [...script.matchAll(/create table app\.(\w+)/g)].map(([, name = '']) => name);
  const snapshots = tables.map((table) => ({
    name: `${table}_snapshot`,
    relation: `source('app', '${table}')`,
    config: { unique_key: 'id', strategy: 'check', check_cols: 'all' },
  }));
  const project = await testProject({
    files: { ...sources(...tables), 'snapshots/all.yml': JSON.stringify({ snapshots }), ...files },
  });
  await project.sql(script);
  await project.annals('snapshot');
  const column = async (table: string, name: string) =>
    (await project.sql(`select ${name} from analytics.${table}_snapshot order by id`)).flat();
  return { ...project, column };
}

describe('an erasure', () => {
  it("leaves a value that is another key's own, and a town of several words", async () => {
    const project = await built(`
      create table app.customers (id int primary key, email text, billing_email text, hometown text);
      insert into app.customers values
        (1, 'ada@example.com', 'bo@example.com', 'New York'), (2, 'bo@example.com', 'ada@example.com', 'Leeds');
      create table app.stores (id int primary key, city text);
      insert into app.stores values (7, 'New York')`);
    await project.annals(...ERASE, '--columns', 'email,billing_email,hometown');
    const token = expect.stringMatching(/^erased-/);
    expect.soft(await project.column('customers', 'email')).toEqual([token, 'bo@example.com']);
    expect.soft(await project.column('customers', 'billing_email')).toEqual([token, token]);
    expect.soft(await project.column('stores', 'city')).toEqual(['New York']);
  });

  it('deletes no row of those whom the person refers to, or who refer to the person', async () => {
    const project = await built(`
      create table app.customers (id int primary key, email text, account_manager text, org_id uuid);
      insert into app.customers values (1, 'ada@example.com', 'Cy Staff', md5('org')::uuid), (2, 'bo@example.com', null, null);
      create table app.staff (id int primary key, name text);
      insert into app.staff values (1, 'Cy Staff');
      create table app.orgs (id uuid primary key);
      insert into app.orgs values (md5('org')::uuid);
      create table app.invoices (id int primary key, customer_id int, recipient_customer_id int);
      insert into app.invoices values (1, 1, 2), (2, 2, 1);
      create table app.cards (id int primary key, holder int references app.customers);
      insert into app.cards values (1, 1), (2, 2);
      create table app.badges (id int primary key, holder int references app.staff);
      insert into app.badges values (5, 1)`);
    await project.annals(...ERASE, '--delete-rows');
    expect.soft(await project.column('staff', 'name')).toEqual(['Cy Staff']);
    expect.soft(await project.column('orgs', 'id')).toHaveLength(1);
    expect.soft(await project.column('invoices', 'id')).toEqual(['2']);
    expect.soft(await project.column('cards', 'id')).toEqual(['2']);
    expect.soft(await project.column('badges', 'id')).toEqual(['5']);
  });

  it('takes a town or another party for what it is, whatever its column is called', async () => {
    const project = await built(`
      create table app.customers (id int primary key, name text, sitz text, ziel text, betreuer text, location text);
      insert into app.customers values (1, 'Ada Example', 'Bad Homburg', 'Le Havre', 'Cy Staff', 'New York'),
        (2, 'Bo', 'Bonn', null, null, null), (3, 'Di', 'Bonn', null, null, null), (4, 'Ed', 'Kiel', null, null, null);
      create table app.staff (id int primary key, name text, depot text, desk text);
      insert into app.staff values (1, 'Cy Staff', 'Bad Homburg', 'New York');
      create table app.parcels (id int primary key, customer_id int, via text, note text);
      insert into app.parcels values (1, 1, 'Le Havre', null), (2, 2, 'Le Havre', 'for Ada Example'), (3, 3, 'Le Havre', null)`);
    await project.annals(...ERASE, '--columns', 'name,sitz,ziel,betreuer,location');
    expect
      .soft(await project.column('staff', 'concat_ws(chr(47), name, depot, desk)'))
      .toEqual(['Cy Staff/Bad Homburg/New York']);
    expect
      .soft(await project.column('parcels', 'via'))
      .toEqual([expect.stringMatching(/^Erased-/), 'Le Havre', 'Le Havre']);
    expect.soft(await traces(project, ['Ada Example'])).toEqual([]);
  });

  it("deletes no row of a namesake, of a party in a column of any name, or of another system's customer", async () => {
    const project = await built(`
      create table app.firms (id uuid primary key);
      insert into app.firms values (md5('firm')::uuid);
      create table app.customers (id int primary key, name text, email text, betreuer text, firma uuid references app.firms);
      insert into app.customers values
        (1, 'Ada Example', 'ada@example.com', 'Cy Staff', md5('firm')::uuid), (2, 'Bo', 'bo@example.com', null, null);
      create table app.plans (id int primary key, firma uuid);
      insert into app.plans values (9, md5('firm')::uuid);
      create table app.staff (id int primary key, kuerzel text);
      insert into app.staff values (7, 'Cy Staff');
      create table app.authors (id int primary key, name text, email text);
      insert into app.authors values (8, 'Ada Example', 'another@example.org');
      create table app.accounts (id int primary key);
      insert into app.accounts values (1);
      create table app.charges (id int primary key, customer_id int references app.accounts);
      insert into app.charges values (5, 1);
      create table app.mails (id int primary key, customer_id int, email text);
      insert into app.mails values (1, 1, 'bo@example.com'), (2, 2, 'ada@example.com')`);
    const { unreached } = await project.annals(...ERASE, '--delete-rows');
    expect.soft(unreached).toContainEqual({ name: 'mails_snapshot', kind: 'foreign' });
    for (const table of ['firms', 'plans', 'staff', 'authors', 'charges']) {
      expect.soft(await project.column(table, 'id'), table).toHaveLength(1);
    }
    expect.soft(await project.column('mails', 'email')).toEqual(['bo@example.com']);
  });

  it('leaves nothing in the notes of stray changes, or in the statistics of a table that it empties', async () => {
    const project = await built(
      `create table app.customers (id int primary key, name text, n int); insert into app.customers values (1, 'Ada Example', 1)`,
    );
    await project.sql('update app.customers set n = 2');
    await project.annals('snapshot');
    await project.sql('alter table app.customers add more int default 1');
    await project.annals('snapshot');
    const stray = (change: string) =>
      project.asSuperuser(
        `set local session_replication_role = replica; update analytics.customers_snapshot set n = ${change}`,
      );
    await stray('n + 1');
    expect((await project.cli(...ERASE, '--delete-rows')).output).toContain(
      'First run: annals repair customers_snapshot',
    );
    await stray('n - 1');
    await project.sql('analyze analytics.customers_snapshot, annals.stray_rows');
    expect(await traces(project, ['Ada Example'])).toEqual(
      expect.arrayContaining(['annals.stray_rows: Ada Example', 'statistics of customers_snapshot: Ada Example']),
    );
    await project.annals(...ERASE, '--delete-rows');
    expect(await traces(project, ['Ada Example'])).toEqual([]);
    await expectSound(project);
  });

  it('removes a message that has a value in another letter case', async () => {
    const project = await built(
      `create table app.customers (id int primary key, name text); insert into app.customers values (1, 'Zoë Example')`,
      {
        'models/bad.sql': `{{ config(materialized='table') }} select upper(name)::int from {{ ref('customers_snapshot') }}`,
      },
    );
    await project.cli('run');
    expect(await traces(project, ['ë Example'])).toContain('annals.entries: ë Example');
    await project.annals(...ERASE, '--columns', 'name');
    expect(await traces(project, ['ë Example'])).toEqual([]);
  });
});

describe('texts beside the rows', () => {
  it('get tokens in contracts, and are named where they cannot', async () => {
    const contract = (version: number) => ({
      'contracts/people.yml': `
        apiVersion: v3.0.2
        kind: DataContract
        id: people
        version: ${version}.0.0
        status: active
        description: {purpose: Ask Ada Example}
        schema: [{name: customers, properties: [{name: id, required: true}]}]`,
    });
    const project = await testProject({
      files: {
        ...snapshotOf('customers', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
        ...contract(1),
        'models/owed.sql': "select email, 1 as amount from {{ ref('customers_snapshot') }}",
        'annals.yml': 'reports: {debts: {model: owed, period: email}}',
      },
    });
    await project.sql(`
      create table app.customers (id int primary key, name text, email text);
      insert into app.customers values (1, 'Ada Example', 'ada@example.com'), (2, 'Bo Other', 'bo@example.com')`);
    await project.annals('build');
    await project.annals('approve', 'debts', 'bo@example.com', '1', '--comment', 'Paid by Ada Example');
    const erase = ['erase', 'customers_snapshot', '1', '--reason', 'request 17'];
    for (const way of [['--only-here'], ['--delete-rows'], ['--columns', 'name,email']]) {
      const { output } = await project.cli(...erase, ...way);
      for (const text of [/people.*contract/, /debts.*a comment/, /debts.*period/]) expect(output).toMatch(text);
    }
    await project.annals(...erase, '--columns', 'name,email', '--yes');
    project.write(contract(2));
    await project.sql(`update app.customers set name = 'Ada Married' where id = 1`);
    await project.annals('build');
    expect(
      await project.sql(
        `select details#>>'{events,0,period}' from annals.entries where details#>>'{events,0,version}' = '2'`,
      ),
    ).toEqual([[expect.stringMatching(/^erased-/)]]);
    expect((await traces(project, ['Ada Example'])).filter((place) => !/approvals|journal/.test(place))).toEqual([]);
    await expectRestorable(project);
    expect(await project.sql('select body from annals.contracts')).toEqual(
      Array(2).fill([expect.stringContaining('Ask Erased-')]),
    );
    await expectSound(project);
  });
});
