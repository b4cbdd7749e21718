import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { Run } from '../../lib/ledger/runs.js';
import { loadProject } from '../../lib/project/load-project.js';
import type { Manifest } from '../../lib/project/manifest.js';
import { webhookBody } from '../../lib/run/notify/formats.js';
import { messageAboutRun } from '../../lib/run/notify/message.js';
import { startGateway } from '../support/aws-gateway.js';
import { type Json, synthesize } from '../support/cloud-assembly.js';
import { deploy, describeDeployed } from '../support/deployment.js';
import { testProject } from '../support/project.js';
import { scratchFolder } from '../support/scratch-folder.js';

const TOKEN = 's3cr3t-t0ken';
const PERIOD = '<!channel> [a](b) {{DATE(1)}}';
const MODEL = { 'models/sales.sql': "{{ config(materialized='table') }} select month, amount::int from app.sales" };
const REPORT = 'reports: {revenue: {model: sales, period: month}}';
const SALES = `create table app.sales as select '${PERIOD}'::text as month, '4711' as amount`;

/** Records what is posted to it, and answers with `status`: never if that is 0. */
async function startService() {
  const service = { status: 200 };
  const gateway = await startGateway(() =>
    service.status ? Promise.resolve({ status: service.status, body: TOKEN }) : new Promise(() => {}),
  );
  onTestFinished(() => gateway.stop());
  const take = (): Record<string, Json>[] =>
    gateway.calls.splice(0).map(({ path, body }) => ({ [path.split('/')[1] ?? '']: JSON.parse(body.toString()) }));
  return Object.assign(service, {
    take,
    calls: gateway.calls,
    urlOf: (name: string) => `${gateway.url}/${name}/${TOKEN}`,
  });
}

const typesIn = (posts: Record<string, Json>[]) => posts.map(({ plain }) => plain.events.map(({ type }: Json) => type));

async function plainProject(more = '') {
  const service = await startService();
  const env: Record<string, string> = { PLAIN: service.urlOf('plain').replace('//', '//me:p%40ss@') };
  const settings = `${REPORT}\nnotify: {type: webhook, url_env: PLAIN}\n${more}`;
  const project = await testProject({ files: { ...MODEL, 'annals.yml': settings }, env });
  await project.sql(SALES);
  return { service, env, project };
}

describe('webhooks', () => {
  it('are told of versions, approvals and failures once, with links, and without rows, markup or their address', async () => {
    const service = await startService();
    const settings = `${REPORT}
console_url: https://close.example.com/
notify:
  - data@example.com
  - {type: slack, url_env: SLACK}
  - {type: teams, url_env: TEAMS, events: awaiting_approval}
  - {type: webhook, url_env: PLAIN}
  - {type: slack, url_env: OTHER, targets: prod}`;
    const env = Object.fromEntries(
      ['slack', 'teams', 'plain', 'other'].map((name) => [name.toUpperCase(), service.urlOf(name)]),
    );
    const { cli, sql, root } = await testProject({ files: { ...MODEL, 'annals.yml': settings }, env });
    const seen: unknown[] = [];
    const posts = async (...argv: string[]) => {
      const { output } = await cli(...argv, '--json');
      const taken = service.take();
      seen.push(output);
      expect(JSON.stringify(taken)).not.toMatch(/\b4711\b|oops|private/);
      const byName = Object.assign({}, ...taken);
      expect(Object.keys(byName)).toHaveLength(taken.length);
      return byName;
    };
    await sql(SALES);
    expect(await posts('build', '--dry-run')).toEqual({});

    const { slack, teams, plain, other } = await posts('build', '--run-key', 'one');
    const url = `https://close.example.com/reports/revenue/periods/~${Buffer.from(JSON.stringify([PERIOD])).toString('base64url')}`;
    expect(other).toBeUndefined();
    expect(plain).toMatchObject({
      project: 'shop',
      events: [{ type: 'awaiting_approval', period: PERIOD, version: 1, url }],
    });
    expect(slack.text).toBe('shop (analytics): awaiting approval');
    expect(slack.blocks[0].elements[0].elements.slice(-2)).toEqual([
      { type: 'text', text: `\nVersion 1 of revenue for ${PERIOD} awaits approval. ` },
      { type: 'link', url, text: 'Open' },
    ]);
    expect(teams.attachments[0].content.body.at(-1).inlines).toEqual([
      { type: 'TextRun', text: `Version 1 of revenue for ${PERIOD.replace('{{', '{\u200b{')} awaits approval. ` },
      { type: 'TextRun', text: 'Open', selectAction: { type: 'Action.OpenUrl', url } },
    ]);
    expect(await posts('build', '--run-key', 'one')).toEqual({});
    expect(await posts('build')).toEqual({});

    const approved = await posts('approve', 'revenue', PERIOD, '1', '--by', 'ana', '--comment', 'private');
    expect(Object.keys(approved).sort()).toEqual(['plain', 'slack']);
    expect(approved.plain.events).toMatchObject([{ type: 'approved', by: 'ana', verified: false, url }]);
    await sql("update app.sales set amount = '1'");
    expect(await posts('plan')).toEqual({});
    expect((await posts('build')).plain.events).toMatchObject([{ type: 'restated', version: 2, url }]);
    await sql("update app.sales set amount = 'oops'");
    const failed = (await posts('build')).plain;
    expect(failed.events).toMatchObject([{ type: 'failed', url: `https://close.example.com/runs/${failed.run}` }]);
    expect(await posts('doctor')).toEqual({});
    expect(seen.at(-1)).toContain('webhook TEAMS');

    await posts('parse');
    for (const [table] of await sql("select tablename from pg_tables where schemaname = 'annals'")) {
      seen.push(await sql(`select whole::text from annals.${table} as whole`));
    }
    for (const file of readdirSync(root, { recursive: true, withFileTypes: true })) {
      if (file.isFile()) seen.push(readFileSync(join(file.parentPath, file.name), 'utf8'));
    }
    expect(JSON.stringify(seen)).not.toContain(TOKEN);
  });

  it('fail no run, and get a message again until they take it, or five attempts may have arrived', async () => {
    const { service, env, project } = await plainProject();
    const restate = async (status: number) => {
      service.status = status;
      await project.sql('update app.sales set amount = amount::int + 1');
      const { warnings } = await project.annals('build');
      expect(warnings.join()).not.toContain(TOKEN);
      return warnings;
    };
    const versions = () => service.take().map(({ plain }) => plain.events[0].version);
    const address = env.PLAIN ?? '';

    env.PLAIN = `Bearer ${TOKEN}`;
    expect(await restate(200)).toEqual([expect.stringMatching(/PLAIN must hold only an address.* A later run/)]);
    env.PLAIN = address;
    expect(await restate(429)).toEqual([expect.stringMatching(/PLAIN was not notified. .* 429. A later run/)]);
    expect(service.calls[0]?.headers.authorization).toBe(`Basic ${btoa('me:p@ss')}`);
    expect(versions()).toEqual([1]);
    expect(await restate(0)).toEqual([expect.stringContaining('did not answer in 5 seconds. A later run')]);
    expect(versions()).toEqual([1]);
    service.status = 500;
    for (const says of ['A later run', 'A later run', 'A later run', 'That was the last of 5 attempts']) {
      expect((await project.annals('build')).warnings).toEqual([expect.stringContaining(`HTTP 500. ${says}`)]);
    }
    expect(versions()).toEqual([1, 1, 1, 1]);

    // As after a process that was killed while it sent.
    service.status = 200;
    await project.sql("update annals.webhook_queue set claimed_until = now() + interval '1 minute'");
    await project.annals('build');
    expect(versions()).toEqual([]);
    await project.sql('update annals.webhook_queue set claimed_until = now()');

    service.status = 202;
    delete env.PLAIN;
    expect((await project.cli('approve', 'revenue', PERIOD, '1')).output).toContain('The variable PLAIN is not set');
    expect((await project.cli('doctor')).output).toContain('The variable PLAIN is not set');
    env.PLAIN = address;
    for (let build = 0; build < 3; build++) await project.annals('build');
    expect(typesIn(service.take())).toEqual([['awaiting_approval'], ['awaiting_approval'], ['approved']]);
  }, 60_000);

  it('are told of signatures and rejections, and of an approvals file in one message', async () => {
    const { service, project } = await plainProject();
    const report = '{model: sales, period: month, approvers: [ana, ben], quorum: 2, approvals: signed}';
    project.write({
      'annals.yml': `reports: {revenue: ${report}}\nnotify: {type: webhook, url_env: PLAIN}`,
      'seeds/signed.csv': 'month,correct_version,approver\n',
    });
    await project.annals('build');
    await project.annals('reject', 'revenue', PERIOD, '1', '--by', 'ben');
    project.write({ 'seeds/signed.csv': `month,correct_version,approver\n${PERIOD},1,ana\n${PERIOD},1,ben\n` });
    await project.annals('build');
    await project.annals('build');
    expect(typesIn(service.take())).toEqual([['awaiting_approval'], ['rejected'], ['signed', 'approved']]);
  });

  it('get nothing from a disposable target', async () => {
    const { service, project } = await plainProject('disposable: default');
    await project.annals('build');
    expect(service.take()).toEqual([]);
  });

  it.each([
    [`notify: https://x.example/${TOKEN}`, 'must be an email address, or a webhook'],
    [`notify: [a@example.com, "https://x.example/${TOKEN}"]`, 'must be an email address, or a webhook'],
    [`notify: [{type: slack, url_env: "https://x.example/${TOKEN}"}]`, 'must be the name of an environment variable'],
    [`notify: [{type: slack, url: "https://x.example/${TOKEN}"}]`, 'such as {type: slack, url_env: SLACK_URL}'],
    [`notify: [{"https://x.example/${TOKEN}": slack}]`, 'such as {type: slack, url_env: SLACK_URL}'],
    [`notify: [{slack: "https://x.example/${TOKEN}"}]`, 'such as {type: slack, url_env: SLACK_URL}'],
    ['notify: [{type: slack, url_env: A, events: [restate]}]', 'must be one of failed'],
    ['notify: [{type: slack, url_env: A}, {type: teams, url_env: A}]', 'two webhooks with one url_env'],
    ['notify: [{type: slack, url_env: HOOK}]', 'also reads it with env_var'],
    ['console_url: close.example.com', "must be the console's address"],
  ])('are refused as %s', async (settings, says) => {
    const files = {
      'dbt_project.yml': 'name: shop',
      'annals.yml': settings,
      'models/m.sql': "select '{{ env_var('HOOK') }}'",
    };
    const { message } = await loadProject(scratchFolder(files), { env: { HOOK: TOKEN } }).catch((error) => error);
    expect(message).toContain(says);
    expect(message).not.toContain(TOKEN);
  });

  it.each([['語'.repeat(200)], ['"'.repeat(200)], ['1']])('get no more than Slack and Teams take', (period) => {
    const run = { id: 'one', job: 'nightly', startedAt: '2027-01-05T04:00:07.000000Z' } as Run;
    const event = { type: 'restated', id: 'a', report: 'revenue', period, version: 2, cause: 'data' } as const;
    const sender = { name: '<!here>', consoleUrl: 'https://close.example.com', timezone: 'UTC' };
    const message = messageAboutRun(sender, run, Array(500).fill(event), { a: [period] });
    const [slack = '', teams = ''] = (['slack', 'teams'] as const).map((type) =>
      JSON.stringify(webhookBody(type, message, {} as Manifest)),
    );
    expect(JSON.parse(slack).text).toBe('&lt;!here&gt;: restated');
    expect(slack.length).toBeLessThan(12_000);
    expect(Buffer.byteLength(teams, 'utf16le')).toBeLessThan(28_000);
    expect(teams).toMatch(/And 4\d\d more/);
  });
});

describeDeployed('a deployment with a webhook', () => {
  it('reads its address from Secrets Manager, for runs and for approvals', async () => {
    const service = await startService();
    const arn = 'arn:aws:secretsmanager:eu-west-1:123456789012:secret:hook-AbCdEf';
    const settings = `${REPORT}\nconsole_url: https://close.example.com\nnotify: {type: webhook, url_env: PLAIN}`;
    const project = scratchFolder({ ...MODEL, 'dbt_project.yml': 'name: shop', 'annals.yml': settings });
    const assembly = synthesize(project, { envSecrets: { PLAIN: arn } });
    onTestFinished(assembly.remove);
    const aws = await deploy(assembly);
    aws.gateway.intercept(async (call, pass) =>
      call.body.includes(arn)
        ? { status: 200, body: JSON.stringify({ SecretString: service.urlOf('plain') }) }
        : pass(),
    );
    await aws.sql(`create schema app; ${SALES}`);

    service.status = 503;
    expect(await aws.invoke({})).toMatchObject({ status: 'success', warnings: [expect.stringContaining('HTTP 503')] });
    expect(aws.logs.join()).toContain('webhook not notified');
    expect(JSON.stringify(aws.messages)).toContain('https://close.example.com/reports/revenue/periods/~');
    service.status = 200;
    service.take();
    expect(await aws.post({ action: 'approve', report: 'revenue', period: PERIOD, version: 1 })).toMatchObject({
      status: 200,
    });
    expect(typesIn(service.take())).toEqual([['awaiting_approval'], ['approved']]);
    expect([aws.logs, aws.gateway.calls.map(({ body }) => body)].join()).not.toContain(TOKEN);
  }, 180_000);
});
