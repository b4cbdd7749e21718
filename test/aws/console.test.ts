import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { signMessage } from '../../lib/aws/console-messages.js';
import { SELF_CHECK } from '../../lib/aws/self-check.js';
import { probeConsoleLogin, probeSignIn } from '../../lib/cli/doctor/console.js';
import { openDataApi } from '../../lib/database/data-api/database.js';
import { periodPath } from '../../lib/history/console-paths.js';
import { errorReply, startGateway } from '../support/aws-gateway.js';
import { describeWithChromium } from '../support/browser.js';
import { CLOSE_FILES, CLOSE_VIEWER, closeTheMonth } from '../support/close-story.js';
import { ACCOUNT, type Json, synthesize } from '../support/cloud-assembly.js';
import type { DataApiStandIn } from '../support/data-api-stand-in.js';
import { deploy, describeDeployed } from '../support/deployment.js';
import { startHttpApi } from '../support/http-api.js';
import { startIssuer } from '../support/oidc-provider.js';
import { scratchFolder } from '../support/scratch-folder.js';
import { datapointsOf } from '../support/small-services.js';
import { cliAgainst, serveStack } from '../support/stack-services.js';
import { visitor } from '../support/visitor.js';

const MOST_BUNDLE_BYTES = 1_300_000;
const CLIENT_SECRET_ARN = `arn:aws:secretsmanager:us-east-1:${ACCOUNT}:secret:client-AbCdEf`;
const WEBHOOK_ARN = `arn:aws:secretsmanager:us-east-1:${ACCOUNT}:secret:webhook-AbCdEf`;

/** It has characters that the HTTP API decodes. */
const ODD_PERIOD = 'Q1/26? 50%';
const ODD_PATH = periodPath('refunded', [ODD_PERIOD]);

/** The close, a report on a tracked copy, and a snapshot whose `grants` leave the console out. */
const FILES = {
  ...CLOSE_FILES,
  'dbt_project.yml': 'name: shop',
  'snapshots/cards.yml': `
    snapshots:
      - name: cards
        relation: source('till', 'refunds')
        config: {unique_key: id, strategy: check, check_cols: all, grants: {select: [pg_monitor]}}`,
  'models/refunds.yml': 'sources: [{name: till, schema: app, tables: [{name: refunds}]}]',
  'models/refund_totals.sql': `{{ config(materialized='table') }}
    select month, sum(amount) as amount from {{ source('till', 'refunds') }} group by 1`,
  'annals.yml': JSON.stringify({
    reports: {
      ...JSON.parse(String(CLOSE_FILES['annals.yml'])).reports,
      refunded: { model: 'refund_totals', period: 'month', track: true, grants: { select: ['pg_monitor'] } },
    },
    notify: { type: 'webhook', url_env: 'HOOK', events: ['signed', 'approved', 'rejected'] },
  }),
};

const shows = (status: number, words: string) => ({ status, html: expect.stringContaining(words) });

type Stage = Awaited<ReturnType<typeof deployConsole>>;

async function deployConsole() {
  const issuer = await startIssuer();
  const oidc = { issuer: issuer.url, clientId: issuer.clientId, clientSecret: CLIENT_SECRET_ARN };
  const assembly = synthesize(scratchFolder(FILES as Json), {
    console: { oidc, viewers: [CLOSE_VIEWER], approvers: ['group:finance'] },
    envSecrets: { HOOK: WEBHOOK_ARN },
  });
  onTestFinished(assembly.remove);
  const api = await startHttpApi();
  const aws = await deploy(assembly, { ApiEndpoint: api.url });
  const target = aws.cloud().ofType('ApiGatewayV2::Integration')[0]?.properties.IntegrationUri;
  api.invoke = (event) => aws.functions().invoke(target, event);
  issuer.register(new URL(aws.outputs.ConsoleCallbackUrl ?? '').origin);
  const webhook = { status: 200, ...(await startGateway(async (): Promise<Json> => ({ status: webhook.status }))) };
  onTestFinished(webhook.stop);
  aws.secrets.set(CLIENT_SECRET_ARN, issuer.clientSecret ?? '').set(WEBHOOK_ARN, webhook.url);
  await aws.sql(`
    create schema app;
    create table app.refunds (id int primary key, month text, amount int, card text);
    insert into app.refunds values (1, '${ODD_PERIOD}', 5, 'unused-1'), (4711, '${ODD_PERIOD}', 7, 'unused-2')`);
  const functionOf = (name: string) =>
    aws
      .cloud()
      .ofType('Lambda::Function')
      .find(({ id }) => id.includes(name)) ?? expect.unreachable();
  const build = async () => expect(await aws.invoke({})).toMatchObject({ status: 'success' });
  const folderOf = (name: string) => aws.cloud().assetOf(functionOf(name));
  return { aws, api, issuer, webhook, treasurer: visitor(api.url), build, functionOf, folderOf };
}

describeDeployed('the console, through what cdk deploy ships', () => {
  describeWithChromium('with a browser', () => {
    // A deployment costs more than all that is done with it, so these steps share one.
    it('serves a close, from the first deployment to an upgrade', { timeout: 400_000 }, async () => {
      const stage = await deployConsole();
      expect(statSync(join(stage.folderOf('ConsoleFunction'), 'index.mjs')).size).toBeLessThan(MOST_BUNDLE_BYTES);
      await signsInWhileTheClusterIsPaused(stage);
      await closesTheMonth(stage);
      await explainsByATrackedCopy(stage);
      await recordsOnlyTheConsolesDecisions(stage);
      await readsEveryPageWithItsLogin(stage);
      await saysWhenAnAnswerIsTooSlowOrTooLarge(stage);
      await hasAnUpgradeMigrated(stage);
      expect(stage.api.refusals).toEqual([]);
      await isCheckedByTheDoctor(stage);
    });
  });
});

async function signsInWhileTheClusterIsPaused({ aws, api, treasurer }: Stage) {
  aws.consoleDataApi.pause(Infinity);
  expect(await treasurer.signIn('treasurer', '/sign-in?back=/favicon.ico')).toMatchObject({ status: 204 });
  expect(await visitor(api.url).signIn('stranger')).toMatchObject(shows(403, 'no access'));
  expect(aws.consoleDataApi.calls).toEqual([]);
  expect(await treasurer.open('/')).toMatchObject(shows(503, 'is waking'));
  aws.consoleDataApi.pause(0);
  expect(await treasurer.open('/')).toMatchObject(shows(503, 'no history yet'));
}

async function closesTheMonth({ aws, api, issuer, webhook, build }: Stage) {
  const sql = (script: string) => aws.sql(script, script.startsWith('select') ? 'reader' : 'loader');
  await closeTheMonth({ origin: api.url, sql, build });

  const january = `${api.url}/reports/revenue/periods/2026-01-01`;
  expect(await aws.approvalItems()).toMatchObject(Array(4).fill({ verified: true, issuer: issuer.url }));
  expect(aws.messages.at(-1)?.text).toContain(january);
  expect(webhook.calls.map(({ body }) => JSON.parse(body.toString()).events)).toMatchObject([
    [{ type: 'signed' }, { type: 'signed' }],
    [{ type: 'approved', by: 'cfo@example.com', verified: true, url: january }],
    [{ type: 'rejected', version: 2 }],
  ]);
  expect(aws.logs.filter((line) => /example\.com|South|February|2026-01-01|"ERROR"/.test(line))).toEqual([]);
}

async function explainsByATrackedCopy({ aws, treasurer, build }: Stage) {
  await aws.sql("update app.refunds set amount = 9, card = 'unused-3' where id = 4711");
  await build();
  expect(await treasurer.open(`${ODD_PATH}/why?from=1&to=2`)).toMatchObject(shows(200, '4711'));
}

async function recordsOnlyTheConsolesDecisions({ aws, webhook, treasurer, functionOf }: Stage) {
  const latest = "select digest from annals.report_versions where version = 2 and period like '%Q1%'";
  const [[digest]] = await aws.sql(latest, 'reader');
  const subject = { report: 'refunded', period: [ODD_PERIOD], version: 2, digest: digest ?? '' };
  const recorded = async () => (await aws.approvalItems()).filter(({ report }) => report === 'refunded');

  aws.consoleDataApi.pause(Infinity);
  expect(await treasurer.decide('approve', [subject])).toMatchObject(shows(503, 'Send again'));
  aws.consoleDataApi.pause(0);
  const claim = { action: 'approve', subjects: [subject], by: 'cfo@example.com', verified: true, idempotencyKey: '1' };
  for (const payload of [claim, signMessage(claim, 'another key')]) {
    await expect(aws.functions().invoke(functionOf('ConsoleApprovals').arn, payload)).rejects.toThrow("console's key");
  }
  expect(await treasurer.decide('approve', [{ ...subject, digest: 'f'.repeat(64) }])).toMatchObject({ status: 409 });
  expect(await recorded()).toEqual([]);

  // A webhook that fails stops no decision, and raises its alarm.
  webhook.status = 500;
  const page = await treasurer.decide('approve', [subject], { back: ODD_PATH });
  expect([page.status, page.html]).toEqual([200, expect.stringMatching(/Recorded[\s\S]*HOOK was not notified/)]);
  expect(page.html).not.toContain(webhook.url);
  expect(await recorded()).toMatchObject([{ by: 'treasurer@bank.example', verified: true }]);
  const alarms = aws.cloud().ofType('CloudWatch::Alarm');
  const { MetricName, Dimensions } = alarms.find(({ id }) => id.includes('WebhookFailed'))?.properties ?? {};
  expect(datapointsOf(aws.metrics, MetricName, Dimensions)).toMatchObject([{ value: 1 }]);
}

/** One of each kind that links lead to, for each of the two sorts of report. */
async function readsEveryPageWithItsLogin({ treasurer }: Stage) {
  const addresses = new Map([['/', '/']]);
  for (const address of addresses.values()) {
    const { status, html } = await treasurer.open(address);
    expect(status, address).toBe(address.startsWith('/snapshots/cards') ? 403 : 200);
    expect(html, address).not.toContain('unused-');
    for (const [, link = '', path = ''] of html.matchAll(/href="((\/[^"?#]*)[^"]*)"/g)) {
      const kind = path.replace('/board', '/revenue').replace(/^\/runs\/.+/, '/runs/ID');
      if (!addresses.has(kind)) addresses.set(kind, link.replaceAll('&amp;', '&'));
    }
  }
  expect([...addresses.keys()]).toEqual(expect.arrayContaining(['/snapshots/sales_snapshot/key', `${ODD_PATH}/trail`]));
  expect(await treasurer.open('/snapshots/cards/rows')).toMatchObject(shows(403, 'has grants'));
}

async function saysWhenAnAnswerIsTooSlowOrTooLarge({ aws, api, treasurer, functionOf }: Stage) {
  const { invoke } = api;
  api.invoke = (event) => aws.functions().invoke(functionOf('ConsoleFunction').arn, event, { timeoutMs: 2_001 });
  aws.gateway.intercept((call, pass) => (call.service === 'rds-data' ? new Promise(() => {}) : pass()));
  expect(await treasurer.open('/runs')).toMatchObject(shows(504, 'took too long'));
  aws.gateway.intercept(undefined);
  api.invoke = invoke;
  // Whatever such a request leaves open, the database ends.
  expect(await aws.sql('show idle_in_transaction_session_timeout', 'console')).toEqual([['15s']]);

  // Escaped, each of these takes five bytes.
  await aws.sql(
    "set local annals.writing = 'on'; update analytics.sales_snapshot set region = repeat('&', 950000) where id = 1",
    'run',
  );
  const large = await treasurer.open('/snapshots/sales_snapshot/rows', { headers: { 'accept-encoding': 'identity' } });
  expect(large).toMatchObject(shows(500, 'too large to send'));
  expect(large.headers.get('content-security-policy')).toContain("default-src 'none'");
}

/** A later release has one more migration, which the console's login cannot apply. */
async function hasAnUpgradeMigrated({ aws, treasurer, folderOf }: Stage) {
  await aws.functions().stop();
  for (const name of ['ConsoleFunction', 'ConsoleApprovals', 'ServiceRun']) {
    writeFileSync(join(folderOf(name), 'migrations/999_later.sql'), 'create table annals.later ()');
  }
  expect(await treasurer.open(ODD_PATH)).toMatchObject({ status: 200 });
  expect(await aws.sql('select count(*) from annals.later', 'console')).toEqual([['0']]);
  await expect(aws.sql('delete from annals.approvals', 'console')).rejects.toThrow('permission denied');
}

async function isCheckedByTheDoctor({ aws, api }: Stage) {
  serveStack(aws);
  const { cli } = cliAgainst(aws.gateway.url);
  const { findings } = JSON.parse((await cli('doctor', '--json', '--stack', 'Annals')).stdout);
  expect(findings.filter(({ subject }: Json) => subject === 'console')).toMatchObject([
    { status: 'ok', message: expect.stringContaining('offers to sign') },
    { status: 'warn', message: expect.stringContaining('does not show analytics.cards or') },
    { status: 'ok', message: expect.stringContaining('takes its signed messages') },
  ]);
  aws.gateway.intercept(async (call, pass) =>
    call.service === 'lambda' && call.caller ? errorReply(403, 'AccessDeniedException') : pass(),
  );
  await expect(aws.functions().invoke(aws.outputs.ConsoleFunctionName ?? '', SELF_CHECK)).rejects.toThrow(
    'AccessDenied',
  );

  const project: Json = { manifest: { project: 'shop', target: { schema: 'analytics' }, nodes: {} } };
  const probe = ({ cluster, client }: DataApiStandIn) =>
    probeConsoleLogin(openDataApi({ ...cluster, client }), project);
  const [[role]] = await aws.sql('select current_user::text', 'console');
  await aws.sql(`revoke select on analytics_tracked.till__refunds from ${role}`, 'run');
  await expect(probe(aws.consoleDataApi)).rejects.toThrow(/cannot read .*analytics_tracked.till__refunds/);
  await expect(probe(aws.dataApi)).rejects.toThrow(/can change .*annals\.approvals/);
  const { invoke } = api;
  api.invoke = async (event) => JSON.parse(JSON.stringify(await invoke(event)).replace('callback', 'elsewhere'));
  await expect(probeSignIn(api.url)).rejects.toThrow('refuses the sign-in');
}
