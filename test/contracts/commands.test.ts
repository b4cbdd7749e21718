import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { contractOf, contractText } from '../support/contracts.js';
import { DRIVERS } from '../support/databases.js';
import { suiteNeeding } from '../support/needs.js';
import { snapshotOf, testProject } from '../support/project.js';
import { findProgram } from '../support/servers.js';

const byId = { unique_key: 'id', strategy: 'check', check_cols: 'all' };
const orders = (total: object = {}) => ({
  name: 'orders',
  properties: [
    { name: 'id', primaryKey: true },
    { name: 'total', ...total },
  ],
});

describe('annals contract', () => {
  it('lints files as people save them, and every file of the project', async () => {
    const good = contractText(orders()).replaceAll('\n', '\r\n');
    const project = await testProject({ files: { 'contracts/a.yaml': Buffer.from(`\uFEFF${good}`, 'utf16le') } });
    expect(await project.annals('contract', 'lint')).toMatchObject({
      files: [{ contract: 'deal', valid: true, findings: [] }],
    });

    project.write({
      'contracts/b/c.yml': good,
      'contracts/d.yaml': contractText(orders({ requird: true })),
      'bare.yaml': contractText([]),
      'dbt.yaml': contractText(orders({ quality: [{ type: 'custom', engine: 'dbt', implementation: 'x' }] })),
    });
    expect(await project.cli('contract', 'lint', 'dbt.yaml')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('error: The rule cannot be checked'),
    });
    const { status, stdout } = await project.cli('contract', 'lint');
    expect(status).toBe(1);
    expect(stdout).toContain('contracts/b/c.yml: error: contracts/a.yaml has the id deal too');
    expect(stdout).toMatch(/contracts\/d.yaml:17: error: .*Did you mean required/);
    const statusOf = async (...argv: string[]) => (await project.cli('contract', ...argv)).status;
    expect([await statusOf('lint', 'bare.yaml'), await statusOf('lint', 'bare.yaml', '--strict')]).toEqual([0, 1]);
    expect(await statusOf('test', 'bare.yaml')).toBe(1);
    for (const argv of [['lint', 'nope.yaml'], ['lnt'], ['lint', '--markdown'], ['diff', 'bare.yaml'], ['import']]) {
      expect(await statusOf(...argv), argv.join(' ')).toBe(2);
    }
  });

  it('takes a folder, and the id of a contract that has errors', async () => {
    const { cli, root } = await testProject({
      files: { ...contractOf(orders({ requird: true })), 'drafts/a.yml': contractText(orders(), { id: 'a' }) },
    });
    expect((await cli('contract', 'test', 'deal')).stderr).toContain('Did you mean required');
    expect((await cli('contract', 'lint', 'contracts/', join(root, 'drafts'))).stdout).toContain('Files: 2. Errors: 1');
  });

  it('drafts a valid contract from tables named as in SQL, twice, or alike', async () => {
    const { annals, sql } = await testProject({ files: {} });
    await sql('create table app."Order Lines" (n int); create table app.t (n int); create table public.t (n int)');
    const tables = ['app."Order Lines"', 'APP.T', 'app.t', 'public.t'];
    await annals('contract', 'generate', ...tables, '--out', 'contracts/all.yaml');
    const { contracts } = await annals('contract', 'test');
    expect(contracts.map(({ object }) => object)).toEqual(['Order Lines', 't', 'public_t']);
  });

  it.each(DRIVERS)('tests a table on %s, as text, JSON and JUnit, and writes nothing there', async (driver) => {
    const quality = [{ name: 'a <small> & "odd" name', metric: 'nullValues', mustBe: 0 }];
    const project = await testProject({
      driver,
      files: { ...contractOf(orders({ quality })), 'contracts/extra.yml': 'checks for orders:\n  - row_count > 5\n' },
    });
    await project.sql('create table app.orders as select 1 as id, 2 as total, 3 as extra');
    expect(await project.annals('contract', 'test')).toMatchObject({ status: 'warn', contracts: [{ rowCount: '1' }] });
    expect((await project.cli('contract', 'test', 'deal', '--strict')).stdout).toMatch(/FAIL +extra.declared/);
    expect((await project.cli('contract', 'test', '--soda', 'extra')).stdout).toMatch(
      /FAIL +row_count > 5 +The number of rows is 1/,
    );

    await project.sql('insert into app.orders values (9007, null)');
    const { status, stdout } = await project.cli('contract', 'test', '--junit', 'out/junit.xml');
    expect(status).toBe(1);
    expect(stdout).toMatch(
      /pass +primaryKey +0 \(must be = 0\)\nFAIL .* is 1, and should be = 0.\n +id=9007, total=null/,
    );
    const junit = readFileSync(join(project.root, 'out/junit.xml'), 'utf8');
    expect(junit).toContain('<testsuite name="deal.orders" tests="6" failures="1" errors="0" skipped="0">');
    expect(junit).toContain('name="a &#60;small&#62; &#38; &#34;odd&#34; name"><failure');
    expect(await project.sql("select to_regnamespace('annals')")).toEqual([[null]]);

    await project.sql('create schema other; create table other.orders as select 1 as id, 2 as total');
    project.write({ 'dbt_project.yml': null });
    expect((await project.cli('contract', 'test')).stderr).toContain('app.orders or other.orders');
    expect(await project.annals('contract', 'test', '--schema', 'other')).toMatchObject({ status: 'pass' });
  });

  // A role belongs to a whole server, so this one is made in the embedded database.
  it('runs SQL rules as the role annals_checks, where there is one, and lends it staged rows', async () => {
    const queries = ['select count(*) from orders', 'select count(*) from salaries'];
    const quality = queries.map((query) => ({ type: 'sql', query, mustBe: 0 }));
    const project = await testProject({ driver: 'pglite', files: contractOf({ name: 'orders', quality }) });
    await project.sql(`
      create table app.orders (id int); create table app.salaries ();
      create role annals_checks; grant annals_checks to current_user;
      grant usage on schema app to annals_checks; grant select on app.orders to annals_checks`);
    expect((await project.cli('contract', 'test')).stdout).toMatch(/pass +sql .*\nERROR +sql #2 .*permission denied/);

    const counted = { type: 'sql', query: 'select count(*) from {object}', mustBe: 1 };
    project.write({
      ...snapshotOf('orders', byId),
      ...contractOf({ name: 'orders', quality: [counted] }),
      'annals.yml': 'transfers: {land: {from: 2026-01-01.csv, to: app.landed, contract: deal}}',
      '2026-01-01.csv': 'id\n1\n',
    });
    await project.annals('backfill', 'orders_snapshot', join(project.root, '2026-01-01.csv'));
    await project.annals('transfer', 'land');
  });

  it('drafts a contract that its table keeps, and overwrites no file', async () => {
    const project = await testProject({ files: snapshotOf('orders', byId) });
    await project.sql(`
      create type mood as enum ('NO', '1');
      create table app.orders (id bigint, "Line: #" int, code varchar(3) not null unique, mood mood, tags text[], at timestamptz, primary key ("Line: #", id));
      comment on column app.orders.code is 'The code.'; comment on table app.orders is 'Orders.';
      insert into app.orders values (1, 1, 'a', 'NO', '{a}', now())`);
    await project.annals('snapshot');
    await project.annals('contract', 'generate', 'orders', 'orders_snapshot', '--out', 'contracts/orders.yaml');
    const { schema } = parse(readFileSync(join(project.root, 'contracts/orders.yaml'), 'utf8'));
    expect(schema[0]).toMatchObject({
      description: 'Orders.',
      properties: [
        { name: 'id', logicalType: 'integer', physicalType: 'bigint', primaryKeyPosition: 2, required: true },
        { name: 'Line: #', primaryKeyPosition: 1 },
        { physicalType: 'character varying(3)', unique: true, description: 'The code.' },
        { logicalType: 'string', quality: [{ arguments: { validValues: ['NO', '1'] } }] },
        { logicalType: 'array', items: { logicalType: 'string' } },
        { logicalType: 'timestamp' },
      ],
    });
    expect(JSON.stringify(schema[1])).not.toContain('annals_');
    expect(await project.annals('contract', 'test', '--strict')).toMatchObject({ status: 'pass' });
    expect((await project.cli('contract', 'generate', 'orders', '--out', 'contracts/orders.yaml')).stderr).toContain(
      'The file exists',
    );
    expect((await project.cli('contract', 'generate', 'app.nope')).stderr).toContain('app.nope does not exist');
  });

  suiteNeeding(findProgram('git'), 'git')('with git', () => {
    it('compares with a commit, and writes a comment that names the team and the dependants', async () => {
      const team = { name: 'Sales <EU>' };
      const project = await testProject({
        files: {
          ...snapshotOf('orders', byId),
          'models/fct_orders.sql': "select * from {{ ref('orders_snapshot') }}",
          'models/other.sql': 'select 1',
          ...contractOf(orders({ required: true }), { team }),
        },
      });
      const git = (...args: string[]) =>
        execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], {
          cwd: project.root,
          stdio: 'pipe',
        });
      git('init', '--quiet');
      git('add', '.');
      git('commit', '--quiet', '--no-gpg-sign', '--message', 'First');
      const compare = (...more: string[]) => project.cli('contract', 'diff', '--against', 'HEAD', ...more);
      expect(await compare()).toMatchObject({ status: 0, stdout: 'No contract changed.\n' });

      project.write(contractOf(orders(), { team, version: '1.1.0' }));
      const { status, stdout } = await compare('--markdown');
      expect(status).toBe(1);
      expect(stdout).toContain('| **breaking** | `orders.total` | required was removed. |');
      expect(stdout).toContain('Team: Sales \\<EU\\>');
      expect(stdout).toMatch(/Dependent nodes: (?=.*snapshot orders_snapshot)(?=.*model fct_orders)(?!.*other)/);
      expect(stdout).toContain('such as 2.0.0');

      project.write({
        ...contractOf(orders(), { team, version: '2.0.0' }),
        'old.yaml': contractText(orders({ unique: true })),
      });
      expect((await compare()).status).toBe(0);
      expect(await project.annals('contract', 'diff', 'old.yaml', 'deal')).toMatchObject({
        contracts: [{ breaking: true, allowed: true }],
      });
      project.write({ 'contracts/deal.odcs.yaml': null });
      expect(await compare()).toMatchObject({ status: 1, stdout: expect.stringContaining('without being retired') });
      expect((await project.cli('contract', 'diff', '--against', 'nope')).status).toBe(2);
    });
  });
});
