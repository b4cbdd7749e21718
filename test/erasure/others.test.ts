import { describe, expect, it } from 'vitest';
import { sources, testProject } from '../support/project.js';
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
