import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { signMessage } from '../../lib/aws/console-messages.js';
import { probeConsoleLogin, probeSignIn } from '../../lib/cli/doctor/console.js';
import { openDataApi } from '../../lib/database/data-api/database.js';
import { periodPath } from '../../lib/history/console-paths.js';
import { describeWithChromium } from '../support/browser.js';
import { CLOSE_FILES, closeTheMonth } from '../support/close-story.js';
import { ACCOUNT, type Json, synthesize } from '../support/cloud-assembly.js';
import type { DataApiStandIn } from '../support/data-api-stand-in.js';
import { deploy, describeDeployed } from '../support/deployment.js';
import { startHttpApi } from '../support/http-api.js';
import { startIssuer, type TestIssuer } from '../support/oidc-provider.js';
import { snapshotOf } from '../support/project.js';
import { scratchFolder } from '../support/scratch-folder.js';
import { cliAgainst, serveStack } from '../support/stack-services.js';
import { visitor } from '../support/visitor.js';

const MOST_BUNDLE_BYTES = 1_300_000;
const CLIENT_SECRET_ARN = `arn:aws:secretsmanager:us-east-1:${ACCOUNT}:secret:client-AbCdEf`;

const SOURCES = { 'models/sources.yml': 'sources: [{name: app, tables: [{name: sales}]}]' };
const TRACKED_FILES = {
  ...snapshotOf('sales', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
  // With grants, the console's login cannot read the report's views.
  'annals.yml': 'reports: {sales: {model: totals, period: month, track: true, grants: {select: [pg_monitor]}}}',
  'models/totals.sql': `{{ config(materialized='table') }}
    select month, sum(amount) as amount from {{ source('app', 'sales') }} group by 1`,
};

/** The issuer also stands for the user pool, where the template makes one. */
async function deployConsole(files: Json, console: unknown, issuer: TestIssuer) {
  const assembly = synthesize(scratchFolder({ 'dbt_project.yml': 'name: shop', ...SOURCES, ...files }), { console });
  onTestFinished(assembly.remove);
  const api = await startHttpApi();
  const aws = await deploy(assembly, {
    ApiEndpoint: api.url,
    ProviderURL: issuer.url,
    'AWS::Cognito::UserPoolClient': issuer.clientId,
  });
  const target = aws.cloud().ofType('ApiGatewayV2::Integration')[0]?.properties.IntegrationUri;
  api.invoke = (event) => aws.functions().invoke(target, event);
  issuer.register(new URL(aws.outputs.ConsoleCallbackUrl ?? '').origin);
  await aws.sql('create schema app');
  const functionOf = (name: string) =>
    aws
      .cloud()
      .ofType('Lambda::Function')
      .find(({ id }) => id.includes(name)) ?? expect.unreachable();
  const build = async () => expect(await aws.invoke({})).toMatchObject({ status: 'success' });
  return { aws, api, build, functionOf, folderOf: (name: string) => aws.cloud().assetOf(functionOf(name)) };
}

describeDeployed('the console, through what cdk deploy ships', () => {
  describeWithChromium('in a browser', () => {
    it('lets two approvers close a month', { timeout: 300_000 }, async () => {
      const issuer = await startIssuer({ isPublicClient: true });
      const { aws, api, build } = await deployConsole(CLOSE_FILES, true, issuer);
      const sql = (script: string) => aws.sql(script, script.startsWith('select') ? 'reader' : 'loader');
      await closeTheMonth({ origin: api.url, sql, build });

      expect(api.refusals).toEqual([]);
      expect(await aws.approvalItems()).toMatchObject(Array(4).fill({ verified: true, issuer: issuer.url }));
      expect(aws.messages.at(-1)?.text).toContain(`${api.url}/reports/revenue/periods/2026-01-01`);
      expect(aws.logs.filter((line) => /example\.com|South|February|2026-01-01|"ERROR"/.test(line))).toEqual([]);
    });
  });

  it("serves a company's own issuer through a first deployment, a pause and an upgrade", {
    timeout: 300_000,
  }, async () => {
    const issuer = await startIssuer();
    const oidc = { issuer: issuer.url, clientId: issuer.clientId, clientSecret: CLIENT_SECRET_ARN };
    const { aws, api, build, functionOf, folderOf } = await deployConsole(
      TRACKED_FILES,
      { oidc, approvers: ['group:finance'] },
      issuer,
    );
    aws.secrets.set(CLIENT_SECRET_ARN, issuer.clientSecret ?? '');
    expect(statSync(join(folderOf('ConsoleFunction'), 'index.mjs')).size).toBeLessThan(MOST_BUNDLE_BYTES);
    const shows = (status: number, words: string) => ({ status, html: expect.stringContaining(words) });

    // Signing in leaves a paused cluster alone.
    aws.consoleDataApi.pause(Infinity);
    const treasurer = visitor(api.url);
    expect(await treasurer.signIn('treasurer', '/sign-in?back=/favicon.ico')).toMatchObject({ status: 204 });
    expect(await visitor(api.url).signIn('stranger')).toMatchObject(shows(403, 'no access'));
    expect(aws.consoleDataApi.calls).toEqual([]);
    expect(await treasurer.open('/')).toMatchObject(shows(503, 'is waking'));
    aws.consoleDataApi.pause(0);
    expect(await treasurer.open('/')).toMatchObject(shows(503, 'no history yet'));

    // The period has characters that the HTTP API decodes, and its change lies in a tracked copy.
    await aws.sql(`
      create table app.sales (id int primary key, month text, amount int);
      insert into app.sales values (1, 'Q1/26? 50%', 5), (4711, 'Q1/26? 50%', 7)`);
    await build();
    await aws.sql('update app.sales set amount = 9 where id = 4711');
    await build();
    const period = periodPath('sales', ['Q1/26? 50%']);
    expect(await treasurer.open(`${period}/why?from=1&to=2`)).toMatchObject(shows(200, '4711'));

    // A decision is not sent on while the cluster sleeps, and only the console can send one.
    const [[digest]] = await aws.sql('select digest from annals.report_versions where version = 2', 'reader');
    const subjects = [{ report: 'sales', period: ['Q1/26? 50%'], version: 2, digest: digest ?? '' }];
    aws.consoleDataApi.pause(Infinity);
    expect(await treasurer.decide('approve', subjects)).toMatchObject(shows(503, 'Send again'));
    aws.consoleDataApi.pause(0);
    const claim = { action: 'approve', subjects, by: 'cfo@example.com', verified: true, idempotencyKey: 'one' };
    for (const payload of [claim, signMessage(claim, 'another key')]) {
      await expect(aws.functions().invoke(functionOf('ConsoleApprovals').arn, payload)).rejects.toThrow(
        "console's key",
      );
    }
    expect(await treasurer.decide('approve', [{ ...subjects[0], digest: 'f'.repeat(64) }])).toMatchObject({
      status: 409,
    });
    expect(await aws.approvalItems()).toEqual([]);
    expect(await treasurer.decide('approve', subjects, { back: period })).toMatchObject(shows(200, 'Recorded'));
    expect(await aws.approvalItems()).toMatchObject([{ by: 'treasurer@bank.example', verified: true }]);

    // Every page that links lead to can be read with the console's login.
    const addresses = new Map([['/', '/']]);
    for (const address of addresses.values()) {
      const { status, html } = await treasurer.open(address);
      expect(status, address).toBe(200);
      for (const [, link = '', path = ''] of html.matchAll(/href="((\/[^"?#]*)[^"]*)"/g)) {
        if (!addresses.has(path)) addresses.set(path, link.replaceAll('&amp;', '&'));
      }
    }
    expect([...addresses.keys()]).toEqual(expect.arrayContaining(['/snapshots/sales_snapshot/key', `${period}/trail`]));

    // A later release has one more migration, which the console's login cannot apply.
    await aws.functions().stop();
    for (const name of ['ConsoleFunction', 'ConsoleApprovals', 'ServiceRun']) {
      writeFileSync(join(folderOf(name), 'migrations/999_later.sql'), 'create table annals.later ()');
    }
    expect(await treasurer.open(period)).toMatchObject({ status: 200 });
    expect(await aws.sql('select count(*) from annals.later', 'console')).toEqual([['0']]);
    await expect(aws.sql('delete from annals.approvals', 'console')).rejects.toThrow('permission denied');
    expect(api.refusals).toEqual([]);

    serveStack(aws);
    const { cli } = cliAgainst(aws.gateway.url);
    const { findings } = JSON.parse((await cli('doctor', '--json', '--stack', 'Annals')).stdout);
    expect(findings.filter(({ subject }: Json) => subject === 'console')).toMatchObject([
      { status: 'ok', message: expect.stringContaining('offers to sign') },
      { status: 'ok', message: expect.stringContaining('reads all history') },
    ]);

    const probe = ({ cluster, client }: DataApiStandIn) =>
      probeConsoleLogin(openDataApi({ ...cluster, client }), { project: 'shop', targetSchema: 'analytics' });
    const [[role]] = await aws.sql('select current_user::text', 'console');
    await aws.sql(`revoke select on analytics_tracked.app__sales from ${role}`, 'run');
    await expect(probe(aws.consoleDataApi)).rejects.toThrow('cannot read analytics_tracked.app__sales');
    await expect(probe(aws.dataApi)).rejects.toThrow(/can change .*annals\.approvals/);
    const { invoke } = api;
    api.invoke = async (event) => JSON.parse(JSON.stringify(await invoke(event)).replace('callback', 'elsewhere'));
    await expect(probeSignIn(api.url)).rejects.toThrow('refuses the sign-in');
  });
});
