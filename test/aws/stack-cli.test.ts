import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, it } from 'vitest';
import { errorReply } from '../support/aws-gateway.js';
import { type Assembly, type Json, synthesize } from '../support/cloud-assembly.js';
import { APPROVER, deploy, describeDeployed } from '../support/deployment.js';
import { scratchFolder } from '../support/scratch-folder.js';
import { startServe } from '../support/serve.js';
import { cliAgainst, serveStack } from '../support/stack-services.js';
import { contractFile, ID, NAME } from '../support/transfers.js';
import { formOf, subjectOf, visitor } from '../support/visitor.js';

const PROJECT = {
  'dbt_project.yml': 'name: shop',
  'annals.yml': `
    timezone: Europe/Paris
    jobs: {nightly: {schedule: "cron(0 4 * * ? *)"}}
    reports: {revenue: {model: monthly, period: month}, sales: {model: bought, key: [id]}}
    transfers: {rates: {from: rates.csv, to: landing.rates, key: id, contract: rates}}`,
  'rates.csv': 'id,name\n1,low\n',
  ...contractFile('rates', [ID, NAME]),
  'seeds/taxes.csv': 'factor\n2\n',
  'models/sources.yml': 'sources: [{name: app, tables: [{name: orders}]}]',
  'snapshots/orders.yml': `
    snapshots:
      - {name: orders_snapshot, relation: "source('app', 'orders')", config: {unique_key: id, strategy: check, check_cols: all}}`,
  'models/monthly.sql': `select month, sum(amount * factor) as revenue
    from {{ ref('orders_snapshot') }}, {{ ref('taxes') }} where dbt_valid_to is null group by month`,
  'models/bought.sql':
    "select id, buyer from {{ ref('orders_snapshot') }} where dbt_valid_to is null and buyer is not null",
};
const SOURCES = `create schema app;
  create table app.orders as select 1 as id, 'jan'::text as month, 5 as amount, null::text as buyer`;

describeDeployed('the CLI with --stack, from a folder without the project', () => {
  let assembly: Assembly | undefined;
  afterAll(() => assembly?.remove());

  async function deployed() {
    assembly ??= synthesize(scratchFolder(PROJECT));
    const aws = await deploy(assembly);
    const stack = serveStack(aws);
    const { cli: local, cwd } = cliAgainst(aws.gateway.url);
    const cli = (...argv: string[]) => local(...argv, '--stack', 'Annals');
    const annals = async (...argv: string[]): Promise<Json> => {
      const { status, stdout, output } = await cli(...argv, '--json');
      expect(status, output).toBe(0);
      return JSON.parse(stdout);
    };
    return { aws, stack, cli, annals, cwd };
  }

  it('runs, reads, approves and mends', { timeout: 600_000 }, async () => {
    const { aws, stack, cli, annals, cwd } = await deployed();
    await aws.sql(SOURCES);
    writeFileSync(join(cwd, '2026-01-01.csv'), 'id,month,amount,buyer\n1,jan,4,\n2,jan,1,\n');
    await annals('backfill', 'orders_snapshot', '2026-01-01.csv');
    expect((await annals('seed', '--dry-run')).nodes).toMatchObject([{ name: 'taxes', opened: 1 }]);

    const { run } = await annals('build', '--run-key', 'first');
    expect(await annals('runs', 'first')).toMatchObject({ run, caller: 'invoke', status: 'success' });
    expect(await cli('seed', '--run-key', 'first')).toMatchObject({
      status: 2,
      output: expect.stringContaining('already used'),
    });
    expect((await annals('sql', "select revenue, current_setting('TimeZone') from analytics.monthly")).rows).toEqual([
      ['12', 'Europe/Paris'],
    ]);
    expect((await annals('history', 'orders_snapshot', '1')).rows).toHaveLength(2);
    expect(await annals('replay', 'revenue', 'jan', '--logic-of', '1', '--data-of', '1')).toMatchObject({
      reproduces: 1,
    });
    const [{ file }] = (await annals('compile', '--select', 'monthly')).nodes;
    expect(existsSync(join(cwd, file))).toBe(true);

    let losses = 1;
    stack.disturb = async (call, pass) =>
      call.path === '/approvals-url' && losses-- > 0 ? void (await pass()) : pass();
    expect(await annals('approve', 'revenue', 'jan', '1', '--comment', 'Geprüft')).toMatchObject({
      by: APPROVER,
      sequence: 1,
    });
    expect(await cli('approve', 'revenue', 'jan', '9')).toMatchObject({ status: 2 });
    expect((await cli('revoke', 'revenue', 'jan')).stdout).toContain(`is revoked by ${APPROVER}`);
    writeFileSync(join(cwd, 'ok.csv'), 'month,correct_version\njan,1\n');
    await annals('approvals', 'import', 'revenue', 'ok.csv');
    expect(await aws.approvalItems()).toMatchObject([
      { action: 'approve', verified: true, comment: 'Geprüft' },
      { action: 'revoke', verified: true },
      { action: 'approve', verified: false },
    ]);
    const writers = aws.gateway.calls.filter(({ headers }) => `${headers['x-amz-target']}`.endsWith('PutItem'));
    expect(writers.map(({ caller }) => caller !== undefined)).toEqual([true, true, true]);

    await aws.sql('update app.orders set amount = 6');
    await annals('build');
    expect((await annals('explain', 'revenue', 'jan')).changes).toMatchObject([{ from: '12', to: '14', data: '2' }]);
    expect((await annals('versions')).reports[0].versions).toHaveLength(2);
    expect((await annals('as-of', 'orders_snapshot', 'now')).rows).toHaveLength(2);
    expect((await annals('diff', 'orders_snapshot', '2026-01-02', 'now')).rows).toEqual([
      ['1', 'changed', 'amount', '4', '6'],
    ]);
    expect((await cli('approvals', 'export', 'revenue')).stdout).toContain('jan,1');
    expect((await annals('site', '--out', 'pages')).pages).toContain('reports.html');

    // As someone who has only grantReadHistory.
    stack.disturb = async (call, pass) =>
      call.service === 's3' || call.body.includes(aws.outputs.SecretArn)
        ? errorReply(403, 'AccessDeniedException')
        : pass();
    for (const argv of [
      ['runs'],
      ['versions', 'revenue', 'jan'],
      ['explain', 'revenue', 'jan'],
      ['as-of', 'orders_snapshot', 'now'],
      ['approvals', 'export', 'revenue'],
      ['site', '--out', 'read'],
    ])
      await annals(...argv);
    expect(await cli('sql', '--write', 'drop table analytics.taxes cascade')).toMatchObject({
      status: 1,
      output: expect.stringMatching(/that of readers.*must be owner/s),
    });
    stack.disturb = (_call, pass) => pass();

    expect((await annals('transfer', 'rates')).nodes).toMatchObject([{ kind: 'transfer', status: 'success' }]);
    await annals('contract', 'generate', 'landing.rates', '--out', 'rates.yaml');
    await annals('contract', 'test', 'rates.yaml', '--schema', 'landing');
    expect((await annals('repair', 'orders_snapshot')).nodes).toMatchObject([{ status: 'success', closed: 0 }]);
    await annals('undo', 'orders_snapshot');
    await annals('erase', 'orders_snapshot', '2', '--reason', 'asked', '--yes');
    await aws.sql('drop table analytics.orders_snapshot cascade', 'run');
    await annals('restore');
    const amounts = await annals('sql', 'select amount from analytics.orders_snapshot order by dbt_valid_from');
    expect(amounts.rows).toEqual([['4'], ['5']]);

    // The approvals function records each new digest, and later runs keep the people out.
    await aws.sql("insert into app.orders select id, 'feb', 0, id || '@example.com' from generate_series(3, 5) as id");
    await annals('build');
    const [[version]] = (await annals('sql', 'select max(version) from analytics_history.sales')).rows;
    await annals('approve', 'sales', version);
    await annals('erase', 'orders_snapshot', '3', '--columns', 'buyer', '--reason', 'asked', '--yes');
    await annals('erase', 'orders_snapshot', '4', '--delete-rows', '--reason', 'asked', '--yes');
    expect((await aws.approvalItems()).filter(({ report }) => report === 'sales')).toMatchObject([
      { action: 'approve' },
      { action: 'erase' },
      { action: 'erase' },
    ]);
    await aws.sql('alter table app.orders add copy text; update app.orders set copy = buyer');
    await annals('build');
    const copies = await annals(
      'sql',
      'select id, approved.buyer, copy from analytics_history.sales_approved as approved join analytics.orders_snapshot using (id) where copy is not null order by id',
    );
    const token = expect.stringMatching(/^erased-/);
    expect(copies.rows).toEqual([
      ['3', token, token],
      ['5', '5@example.com', '5@example.com'],
    ]);

    await annals('retire', 'revenue', '--reason', 'replaced', '--yes');
    expect((await aws.approvalItems()).at(-1)).toMatchObject({ action: 'revoke', verified: true });
    expect(await annals('verify')).toMatchObject({ status: 'success' });
    expect(readdirSync(join(cwd, '.annals'))).toEqual(['compiled']);

    stack.hasFile = (path) => !path.includes('002_');
    expect(await cli('runs')).toMatchObject({ status: 2, output: expect.stringContaining('an earlier release') });
  });

  it('retries what a run on the stack left undone', { timeout: 600_000 }, async () => {
    const { aws, cli, annals, cwd } = await deployed();
    expect(await cli('build', '--select', '+monthly', '--target-path', 'out')).toMatchObject({ status: 1 });
    expect(readdirSync(cwd)).toEqual(['out']);
    await aws.sql(SOURCES);
    const { nodes } = await annals('retry', '--target-path', 'out');
    expect(nodes.map(({ name }: Json) => name)).toEqual(['orders_snapshot', 'monthly', 'revenue']);
    expect((await annals('show', '--select', 'monthly')).nodes[0].rows).toEqual([['jan', '10']]);
  });

  it('serves the console, which waits for the cluster and signs with the credentials', {
    timeout: 600_000,
  }, async () => {
    const { aws, annals, cwd } = await deployed();
    await aws.sql(SOURCES);
    await annals('build', '--select', '+monthly');
    const { url, origin } = await startServe({ root: cwd }, { argv: ['--stack', 'Annals'] });
    const person = visitor(origin);
    aws.dataApi.pause(1000);
    expect((await person.open(url)).html).toContain('The database is waking');
    aws.dataApi.pause(0);
    expect((await person.open('/reports/revenue/periods/jan')).html).toContain('Approve version 1');

    const form = formOf('approve', [await subjectOf({ annals }, 'revenue', 'jan')]);
    await person.post('/decisions', form);
    expect((await person.post('/decisions', form)).html).toContain(`approved by ${APPROVER}`);
    expect(await aws.approvalItems()).toMatchObject([{ action: 'approve', verified: true }]);
  });

  it('follows a run through Step Functions, to a failure, a dead letter or a success', {
    timeout: 600_000,
  }, async () => {
    const { aws, stack, cli } = await deployed();
    const hurried = (...argv: string[]) => {
      stack.nextTimeoutMs = 2;
      return cli('snapshot', ...argv);
    };
    expect(await hurried()).toMatchObject({
      status: 1,
      output: expect.stringMatching(/Step Functions.*ERROR +snapshot/s),
    });

    await aws.sql(SOURCES);
    stack.disturb = async (call, pass) =>
      call.caller && aws.executions.length > 1 ? errorReply(403, 'AccessDeniedException') : pass();
    expect(await hurried('--run-key', 'k')).toMatchObject({
      status: 1,
      output: expect.stringContaining('takes the run up'),
    });
    expect(await cli('snapshot')).toMatchObject({ status: 1, output: expect.stringContaining('database_unreachable') });

    stack.disturb = (_call, pass) => pass();
    expect(await hurried('--run-key', 'k')).toMatchObject({ status: 0, output: expect.stringContaining('1 opened') });
    expect(aws.executions.map(({ closed }) => closed)).toEqual([true, true, true]);
  });

  it('follows a verify that takes several invocations', { timeout: 600_000 }, async () => {
    const { aws, stack, cli, annals } = await deployed();
    await aws.sql(SOURCES);
    await annals('snapshot');
    await aws.sql("set local annals.writing = 'on'; update analytics.orders_snapshot set amount = 6", 'run');
    // The first invocation's time runs out while it reads the file.
    const reads: string[] = [];
    stack.nextTimeoutMs = 6_000;
    stack.disturb = async (call, pass) => {
      if (call.path.includes('.parquet') && reads.push(call.path) === 1) await sleep(3_000);
      return pass();
    };
    expect(await cli('verify', '--run-key', 'audit')).toMatchObject({
      status: 1,
      output: expect.stringMatching(/Step Functions.*orders_snapshot, batch 1: a row that it opened was edited/s),
    });
    // Once for its sums, and not again after the hand-over.
    expect(reads).toHaveLength(1);
    expect(await aws.sql('table annals.verify_progress', 'run')).toEqual([]);
    expect((await cli('verify', '--run-key', 'audit', '--archive-only')).status).toBe(2);
  });

  it('has doctor try what only an account can show, and notice where it differs', { timeout: 600_000 }, async () => {
    const { aws, stack, cli } = await deployed();
    const doctor = async (...argv: string[]): Promise<string[]> => {
      const { stdout, output } = await cli('doctor', '--json', ...argv);
      const { findings } = JSON.parse(stdout);
      expect(findings, output).toBeDefined();
      return findings
        .filter(({ check }: Json) => check === 'stack')
        .map(({ status, subject, message, fix }: Json) => `${status} ${subject}: ${message} ${fix}`);
    };
    await aws.sql(SOURCES);
    stack.disturb = async (call, pass) => {
      if (!`${call.body}`.includes('pg_sleep') || `${call.body}`.includes('"30"')) return pass();
      void pass();
      await expect
        .poll(() => aws.sql("select from pg_stat_activity where wait_event = 'PgSleep'", 'run'), { timeout: 60_000 })
        .not.toEqual([]);
      return errorReply(400, 'StatementTimeoutException');
    };
    const healthy = await doctor('--long-statement', '5');
    expect(healthy.filter((line) => !line.startsWith('ok'))).toEqual([
      expect.stringMatching(/^warn schedules.*nightly/),
    ]);
    expect(healthy).toContainEqual(expect.stringContaining('outlived its call, and committed'));
    expect(await aws.sql('select count(*) from annals.entries', 'reader')).toEqual([['0']]);
    expect(await aws.approvalItems()).toEqual([]);

    await aws.fire('nightly', '2027-01-05T04:00:00Z');
    stack.outputs.LoaderSecretArn = undefined;
    stack.disturb = async (call, pass) => {
      if (call.service === 's3' && call.method === 'PUT' && call.caller) return { status: 403 };
      if (call.service === 'glue') return errorReply(400, 'AccessDeniedException');
      if (call.path === '/approvals-url') return { status: 403 };
      if (`${call.body}`.includes('TransactItems')) return errorReply(400, 'AccessDeniedException');
      if (`${call.body}`.includes('1 / 0')) return errorReply(400, 'BadRequestException');
      if (`${call.body}`.includes('pg_xact_status')) {
        await aws.sql(
          "select pg_cancel_backend(pid) from pg_stat_activity where usename = user and wait_event = 'PgSleep'",
          'run',
        );
      }
      if (!call.caller) delete call.headers['if-none-match'];
      return pass();
    };
    aws.dataApi.limits.continuedTimeoutMs = 10_000;
    const ailing = (await doctor('--long-statement', '600')).join('\n');
    for (const finding of [
      /^ok grants:.*temporary, create on database.*\n.*usage on schema "?app.*\n.*select on "?app"?\."?orders/m,
      /^error Data API: A division by zero/m,
      /^error Data API: A statement of 600 seconds was ended/m,
      /^error run function:.*archive/m,
      /^error run function:.*Glue was not updated \(AccessDeniedException\)/m,
      /^error archive: S3 let a conditional write/m,
      /^warn approvals URL: Not tried.*grantApprove/m,
      /^error approvals table: A transaction on .* did not end as it should/m,
      /^ok schedules/m,
    ]) {
      expect(ailing).toMatch(finding);
    }
  });
});
