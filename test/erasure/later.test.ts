import { describe, expect, it } from 'vitest';
import { expectRestorable, expectSound } from '../support/archives.js';
import { type ProjectOptions, snapshotOf, sources, testProject } from '../support/project.js';
import { traces } from './traces.js';

const CHECK = { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' };
const ERASE = ['erase', 'customers_snapshot', '1', '--reason', 'request 17', '--yes'];
const TOKENS = ['--columns', 'name,email,town,born'];
const ADA = ['Ada Example', 'ada@example.com', '1985-12-10'];
const CUSTOMERS = "{{ source('app', 'customers') }}";
const SEED = 'customer_id,email,town\n1,ada@example.com,Leeds\n2,bo@example.com,Leeds\n';

async function erased(way: string[], { files, ...options }: ProjectOptions = {}) {
  const project = await testProject({
    ...options,
    files: {
      ...snapshotOf('customers', CHECK),
      ...snapshotOf('invoices', CHECK),
      ...sources('customers', 'invoices', 'payers'),
      'seeds/terms.csv': SEED,
      ...files,
    },
  });
  await project.sql(`
    create table app.customers (id int primary key, name text, email text, town text, born date);
    insert into app.customers values
      (1, 'Ada Example', 'ada@example.com', 'Leeds', '1985-12-10'), (2, 'Bo Other', 'bo@example.com', 'Leeds', '1970-01-01');
    create table app.invoices (id int primary key, customer_id int, town text, note text);
    insert into app.invoices values (1, 2, 'Leeds', 'paid');
    create table app.payers as select id, id as customer_id, 'Leeds' as town from generate_series(1, 5) as id`);
  await project.annals('build');
  await project.annals(...ERASE, ...way);
  const expectSettled = async () => {
    // A history model replaces its rows in each run.
    const count = `select name, max(number) from annals.batches join annals.tables on id = table_id where name <> 'log' group by 1 order by 1`;
    const batches = await project.sql(count);
    await project.sql('update app.customers set id = id; update app.invoices set id = id');
    await project.annals('build');
    expect(await project.sql(count)).toEqual(batches);
    await expectSound(project);
  };
  return { ...project, expectSettled };
}

const LATER = {
  ...snapshotOf('payers', CHECK),
  ...sources('customers', 'invoices', 'payers'),
  'snapshots/again.yml': JSON.stringify({
    snapshots: [{ name: 'again', relation: "source('app', 'customers')", config: CHECK }],
  }),
  'models/log.sql': `{{ config(materialized='incremental', full_refresh=false, unique_key='email') }}
    select email, town, md5(email) as person from ${CUSTOMERS}`,
  'models/listed.sql': `select id, name, town from ${CUSTOMERS}`,
  'annals.yml': 'reports:\n  members: {model: listed, key: [id], track: true}\n',
  'seeds/terms.csv': 'days,town,email,customer_id\n1,Leeds,ada@example.com,1\n2,Leeds,bo@example.com,2\n',
};
const NEW_INVOICE = `insert into app.invoices values (2, 1, 'Leeds', 'for ADA EXAMPLE, with thanks')`;

describe('what first gets the person after their erasure', () => {
  it('has their tokens', async () => {
    const project = await erased(TOKENS);
    project.write(LATER);
    await project.sql(`${NEW_INVOICE}; alter table app.customers add contact text;
      update app.customers set contact = name || ' <' || email || '>'`);
    await project.annals('build', '--full-refresh');

    const [[hash] = []] = await project.sql(`select md5('ada@example.com')`);
    expect(await traces(project, [...ADA, `${hash}`])).toEqual([]);
    const people = (table: string) =>
      project.sql(
        `select id, name, email, town, born, contact from analytics.${table} where dbt_valid_to is null order by id`,
      );
    expect(await people('again')).toEqual(await people('customers_snapshot'));
    const inLeeds = async (table: string, column: string) =>
      (await project.sql(`select ${column} from ${table} where town = 'Leeds' order by 1`)).flat();
    expect(await inLeeds('analytics.invoices_snapshot', 'id')).toEqual(['1']);
    expect(await inLeeds('analytics.log', 'email')).toEqual(['bo@example.com']);
    expect(await inLeeds('analytics.terms', 'days')).toEqual(['2']);
    expect(await inLeeds('analytics_history.members_rows', 'id')).toEqual(['2']);

    expect(await project.annals('replay', 'members', '--logic-of', '1', '--data-of', '1')).toMatchObject({
      reproduces: 1,
    });
    await project.expectSettled();
    await project.sql(`
      update app.customers set name = 'Ada Married' where id = 1;
      insert into app.customers values (3, 'Ada Example', 'other@example.com', 'Leeds')`);
    await project.annals('build');
    expect(await traces(project, ['Ada Married'])).toEqual([]);
    expect(await project.sql(`select id from analytics.again where name = 'Ada Example'`)).toEqual([['3']]);
    await expectRestorable(project);
  });

  it('refers to the token of their key', async () => {
    const project = await erased(['--columns', 'id']);
    await project.sql(NEW_INVOICE);
    await project.annals('build');
    expect(
      await project.sql(`
        select name, customer_id < 0 from analytics.invoices_snapshot as invoice
        join analytics.customers_snapshot as customer on customer.id = customer_id order by invoice.id`),
    ).toEqual([
      ['Bo Other', 'false'],
      ['Ada Example', 'true'],
    ]);
  });

  it('leaves their rows out after --delete-rows, and nobody else’s', async () => {
    const project = await erased(['--delete-rows']);
    project.write(LATER);
    await project.sql(NEW_INVOICE);
    await project.annals('build', '--full-refresh');
    expect(await traces(project, ADA)).toEqual([]);
    const ids = async (table: string) => (await project.sql(`select id from analytics.${table} order by 1`)).flat();
    expect(await ids('again')).toEqual(['2']);
    expect(await ids('invoices_snapshot')).toEqual(['1']);
    expect(await ids('payers_snapshot')).toEqual(['1', '2', '3', '4', '5']);
    expect(await project.sql('select days from analytics.terms')).toEqual([['2']]);
    await project.expectSettled();
    await expectRestorable(project);
  });

  it('is no literal in SQL, which makes no new version, and no message', async () => {
    const report = (more = '') => ({
      'models/founders.sql': `select id, name = 'Ada Example' as is_founder from {{ ref('customers_snapshot') }} ${more}`,
      'models/live.sql': `select id from ${CUSTOMERS} where email <> 'ada@example.com'`,
      'annals.yml': 'reports:\n  founding: {model: founders}\n  others: {model: live, track: true}\n',
    });
    const project = await erased(TOKENS, { files: report() });
    await project.expectSettled();
    project.write({
      ...report('where true'),
      'models/bad.sql': `{{ config(materialized='table') }} select email::int from ${CUSTOMERS} where id = 1`,
    });
    await project.sql(`insert into app.customers values (3, 'Cy New', 'cy@example.com')`);
    expect((await project.cli('build')).output).toContain('invalid input syntax');
    expect(await traces(project, ADA)).toEqual([]);
    expect(await project.sql('select id from analytics.founders where is_founder')).toEqual([['1']]);
    for (const name of ['founding', 'others']) {
      expect(await project.annals('replay', name, '--logic-of', '2', '--data-of', '2')).toMatchObject({
        reproduces: 2,
      });
    }
  });
});
