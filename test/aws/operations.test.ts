import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DeleteObjectCommand } from '@aws-sdk/client-s3';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { errorReply, jsonReply } from '../support/aws-gateway.js';
import { type Assembly, type Json, synthesize } from '../support/cloud-assembly.js';
import { APPROVER, type Deployment, deploy, describeDeployed } from '../support/deployment.js';
import { datapointsOf } from '../support/small-services.js';

const NIGHT = '2027-01-05T04:00:00Z';
const EMAIL = 'ada@example.com';

/** The default example, with models that wait for a lock or fail when a test wants them to. */
const EXTRAS = {
  'models/slow.sql': `{{ config(materialized='table', tags='slow', pre_hook={'sql': "select nextval('app.tries')", 'transaction': false},
      post_hook={'sql': "select nextval('app.ends')", 'transaction': false}) }}
    select count(*) as n from (select pg_advisory_xact_lock_shared(7)) as waited`,
  'models/after_slow.sql': "{{ config(materialized='table', tags='slow') }} select * from {{ ref('slow') }}",
  'models/ages.sql': "{{ config(materialized='table', tags='ages') }} select age::int from app.people",
  'models/after_ages.sql': "{{ config(tags='ages') }} select * from {{ ref('ages') }}",
  'models/tested.sql': "{{ config(tags='tested') }} select age from {{ source('staff', 'people') }}",
  'models/people.yml': `
    sources:
      - {name: staff, schema: app, tables: [{name: people, loaded_at_field: seen, freshness: {error_after: {count: 1, period: day}}}]}
    unit_tests:
      - {name: fixed_age, model: tested, given: [{input: "source('staff', 'people')", rows: [{age: 3}]}], expect: {rows: [{age: 3}]}}`,
  'annals.yml': `
    schema: shop
    jobs:
      nightly: {schedule: "cron(0 4 * * ? *)", exclude: ["tag:slow", "tag:ages", "tag:tested"]}
      audit: {schedule: "cron(0 5 ? * SUN *)", command: verify}
      slow: {schedule: "rate(1 day)", select: "tag:slow", timeout: 1h}
      fresh: {schedule: "rate(1 hour)", command: source freshness}
      ages: {schedule: "rate(1 day)", select: "tag:ages"}
    reports:
      revenue: {model: monthly_revenue, period: month, key: [category]}`,
};

describeDeployed('a deployment', () => {
  let assembly: Assembly;
  beforeAll(() => {
    const project = mkdtempSync(join(tmpdir(), 'annals-'));
    cpSync('examples/shop', project, { recursive: true });
    for (const [name, text] of Object.entries(EXTRAS)) writeFileSync(join(project, name), text);
    assembly = synthesize(project);
    rmSync(project, { recursive: true });
  });
  afterAll(() => assembly?.remove());

  /** The values that an alarm has seen, by the metric and dimensions of its own definition. */
  function seenBy(aws: Deployment, alarm: string) {
    const found = aws
      .cloud()
      .ofType('CloudWatch::Alarm')
      .find(({ id }) => id.includes(alarm));
    return datapointsOf(aws.metrics, found?.properties.MetricName, found?.properties.Dimensions).map(
      ({ value }) => value,
    );
  }
  const versionsAwaiting = (aws: Deployment) => aws.events.map(({ detail }) => `${detail.period} ${detail.version}`);

  it('raises the alarm on a restored cluster, and uses neither the bucket nor the approvals table', async () => {
    const aws = await deploy(assembly);
    await aws.sql('create schema app; create table app.people as select 1 as age');
    await aws.fire('ages', NIGHT);
    await aws.sql(`update annals.scopes set home = home || '{"instance": "1", "addresses": ["arn:original"]}'`, 'run');
    const before = aws.gateway.calls.length;

    expect(await aws.invoke({ job: 'ages' })).toMatchObject({ status: 'error' });
    expect(seenBy(aws, 'RunFailed')).toEqual([0, 1]);
    expect(aws.events.at(-1)?.detail.nodes).toMatchObject([{ name: 'archive', code: 'suspected_copy' }]);
    expect(await aws.post({ action: 'approve', report: 'revenue', period: 'jan', version: 1 })).toMatchObject({
      status: 400,
      body: { error: { code: 'suspected_copy' } },
    });
    const services = aws.gateway.calls.slice(before).map(({ service }) => service);
    expect(services.filter((service) => ['s3', 'dynamodb', 'glue'].includes(service))).toEqual([]);
  });

  it('runs unit tests, and raises the alarm for a stale source', async () => {
    const aws = await deploy(assembly);
    await aws.sql('create schema app; create table app.people as select 1 as age, now() as seen');
    expect(await aws.invoke({ select: ['tested'] })).toMatchObject({
      nodes: [
        { name: 'fixed_age', status: 'pass' },
        { name: 'tested', status: 'success' },
      ],
    });
    expect(await aws.invoke({ command: 'source freshness' })).toMatchObject({ nodes: [{ status: 'pass' }] });
    await aws.sql("update app.people set seen = now() - interval '2 days'");
    await aws.fire('fresh', NIGHT);
    expect(seenBy(aws, 'RunFailed')).toEqual([0, 0, 1]);
    expect(aws.events.at(-1)?.detail.nodes).toMatchObject([{ name: 'staff.people', code: 'source_stale' }]);
  });

  describe('with a run that fails', () => {
    it('tells the caller why, and everyone else only names and codes', async () => {
      const aws = await deploy(assembly);
      await aws.sql(`create schema app; create table app.people as select '${EMAIL}' as age`);
      const result = await aws.fire('ages', NIGHT);

      expect(result.nodes).toMatchObject([
        { name: 'ages', error: { message: expect.stringContaining(EMAIL) } },
        { status: 'skipped' },
      ]);
      const nodes = [{ name: 'ages', kind: 'model', code: 'sql_error', sqlState: '22P02' }];
      const about = {
        format: 1,
        id: `${result.run}/failed`,
        deployment: 'Annals',
        project: 'shop',
        run: result.run,
        job: 'ages',
      };
      expect(aws.events).toEqual([
        { source: 'annals', type: 'failed', detail: { ...about, failed: 1, skipped: 1, nodes } },
      ]);
      expect(aws.messages).toMatchObject([{ text: expect.stringContaining('model ages: sql_error (SQLSTATE 22P02)') }]);
      expect(seenBy(aws, 'RunFailed')).toEqual([1]);

      aws.dataApi.inject({ at: 'before', fault: 'SecretsErrorException' });
      await expect(aws.invoke({})).rejects.toMatchObject({ message: 'database_unreachable, SecretsErrorException' });
      await expect(aws.invoke({ sql: `select '${EMAIL}'` })).rejects.toMatchObject({ name: 'bad_payload' });
      await expect(aws.invoke({ job: 'nightly', runKey: `ages@${NIGHT}` })).rejects.toMatchObject({
        name: 'run_key_reused',
      });
      expect(aws.logs.join('\n')).toContain('"sqlState":"22P02"');
      expect(JSON.stringify([aws.logs, aws.events, aws.messages])).not.toMatch(/ada@|invalid input|injected/);
    });
  });

  describe('that is sent an event again', () => {
    it('runs once and tells once, whether the copies come at once or by a retry', async () => {
      const aws = await deploy(assembly);
      const results = await Promise.all([1, 2, 3].map(() => aws.fire('nightly', NIGHT)));
      expect(results).toMatchObject(Array(3).fill({ run: results[0].run, status: 'success' }));
      expect(versionsAwaiting(aws)).toEqual(['2026-01 1', '2026-02 1']);
      expect(aws.messages).toHaveLength(1);
      expect(seenBy(aws, 'ArchiveLags')).toEqual([0, 0, 0]);
      await aws.fire('nightly', NIGHT);
      const written = results[0].nodes.reduce((sum: number, { opened }: Json) => sum + opened, 0);
      expect(aws.metrics.filter(({ name }) => /^(Runs|Rows)/.test(name))).toMatchObject([
        { name: 'RunsSucceeded', value: 1 },
        { name: 'RunsFailed', value: 0 },
        { name: 'RowsWritten', value: written },
      ]);

      for (const requestId of ['one', 'one', 'two']) await aws.invoke({ command: 'seed' }, { requestId });
      expect(await aws.sql('select key from annals.runs order by started_at', 'reader')).toEqual([
        [`nightly@${NIGHT}`],
        ['one'],
        ['two'],
      ]);
    });

    it('loses no event to a death, an outage or a partial refusal, and repeats none that was noted', async () => {
      const aws = await deploy(assembly);
      aws.gateway.intercept(async (call, pass) =>
        call.service === 'events' ? void (await call.caller?.kill()) : pass(),
      );
      await expect(aws.fire('nightly', NIGHT, { requestId: 'one' })).rejects.toMatchObject({
        name: 'Runtime.ExitError',
      });

      let refusals = 1;
      aws.gateway.intercept(async (call, pass) => {
        if (call.service === 'sns') return { status: 403 };
        if (call.service !== 'events' || refusals-- <= 0) return pass();
        aws.events.push({
          source: 'annals',
          type: 'taken',
          detail: JSON.parse(JSON.parse(`${call.body}`).Entries[0].Detail),
        });
        return jsonReply({ FailedEntryCount: 1, Entries: [{ EventId: '1' }, { ErrorCode: 'InternalFailure' }] });
      });
      await expect(aws.fire('nightly', NIGHT, { requestId: 'one' })).rejects.toMatchObject({ name: 'events_not_sent' });
      expect(aws.messages).toEqual([]);

      aws.gateway.intercept(undefined);
      await aws.invoke({ command: 'seed' });
      expect(versionsAwaiting(aws)).toEqual(['2026-01 1', '2026-02 1']);
      expect(aws.messages).toMatchObject([{ text: expect.stringContaining('The job nightly of Annals') }]);
      // The first run is counted too, though the invocation that ended it died.
      expect(seenBy(aws, 'RunFailed')).toEqual([0, 0]);
      expect(await aws.sql('select count(*) from annals.outbox', 'reader')).toEqual([['0']]);
    });
  });

  describe('whose archive fails', () => {
    it('keeps the history, reports the lag until a run catches up, and has the audit find a lost file', async () => {
      const aws = await deploy(assembly);
      aws.gateway.intercept(async (call, pass) =>
        call.service === 's3' && call.method === 'PUT' ? { status: 403 } : pass(),
      );
      expect(await aws.fire('nightly', NIGHT)).toMatchObject({
        status: 'success',
        warnings: [expect.stringContaining('still lacks')],
      });
      aws.gateway.intercept(undefined);
      expect(await aws.fire('audit', NIGHT)).toMatchObject({ status: 'success' });
      expect(seenBy(aws, 'ArchiveLags').map(Math.sign)).toEqual([1, 0]);

      const Key = (await aws.archiveKeys()).find((key) => key.endsWith('.parquet'));
      await aws.s3.send(new DeleteObjectCommand({ Bucket: aws.outputs.BucketName, Key }));
      expect(await aws.invoke({ job: 'audit' })).toMatchObject({
        status: 'error',
        nodes: [{ error: { code: 'verify_failed' } }],
      });
      expect(aws.events.at(-1)).toMatchObject({
        type: 'failed',
        detail: { job: 'audit', nodes: [{ code: 'verify_failed' }] },
      });
    });
  });

  describe('with a statement that outlasts the call and the invocation', () => {
    async function handedOver() {
      const aws = await deploy(assembly);
      await aws.sql(
        'create schema app; create sequence app.ends start 7; create sequence app.tries; grant usage on app.tries, app.ends to public',
      );
      await aws.invoke({ command: 'seed' });
      const gate = new pg.Client(aws.urlOf('loader'));
      await gate.connect();
      onTestFinished(() => gate.end());
      await gate.query('select pg_advisory_lock(7)');
      aws.dataApi.limits.timeoutMs = 2000;
      const waiting = async () =>
        (await gate.query("select from pg_locks where locktype = 'advisory' and objid = 7 and not granted")).rowCount;
      let first: Json;
      // On a busy machine the deadline can come before the statement has begun.
      do first = await aws.fire('slow', NIGHT, { timeoutMs: 2000 });
      while (!(await waiting()));
      aws.dataApi.limits.timeoutMs = 45_000;
      expect(first).toMatchObject({ status: 'running', nodes: [] });
      return { aws, first, waiting, open: () => gate.query('select pg_advisory_unlock(7)') };
    }

    it('goes on in the state machine, without starting the statement or its hooks again', async () => {
      const { aws, first, open } = await handedOver();
      await aws.fire('slow', NIGHT, { timeoutMs: 200 });
      expect(aws.executions).toMatchObject([{ name: first.run, stateMachineArn: aws.outputs.StateMachineArn }]);

      const handOvers = () => aws.logs.filter((line) => line.includes('run handed over')).length;
      const before = handOvers();
      const playing = aws.playExecution({ timeoutMs: 2000 });
      await expect.poll(handOvers, { timeout: 60_000 }).toBeGreaterThan(before);
      await open();
      const { ending, visited } = await playing;

      expect(ending).toBe('Succeed');
      expect(visited.slice(0, 4).map(({ name }) => name)).toEqual(['Go on', 'Ended?', 'Pause', 'Go on']);
      expect(visited.at(-1)?.input).toEqual({
        continue: { job: 'slow', runKey: `slow@${NIGHT}` },
        last: { run: first.run, status: 'success' },
      });
      expect(await aws.sql('select n, last_value from shop.after_slow, app.tries', 'master')).toEqual([['1', '1']]);
      expect(await aws.sql('select last_value, is_called::int from app.ends', 'master')).toEqual([['7', '1']]);
      expect(aws.executions).toHaveLength(1);
      expect(aws.metrics.filter(({ name }) => name === 'JobSucceeded')).toMatchObject([
        { dimensions: { Job: 'slow' } },
      ]);
    });

    it("is cancelled at the job's timeout, counted from the run's start", async () => {
      const { aws, waiting } = await handedOver();
      await aws.sql("update annals.runs set started_at = started_at - interval '1 hour' where job = 'slow'", 'run');
      expect(await aws.playExecution()).toMatchObject({ ending: 'Fail' });
      expect(await waiting()).toBe(0);
      expect(aws.events).toMatchObject([
        { type: 'failed', detail: { skipped: 1, nodes: [{ name: 'slow', code: 'cancelled' }] } },
      ]);
      expect(aws.deadLetters).toEqual([]);
    });

    it('ends as a dead letter when the function keeps failing, and can be taken up from it', async () => {
      const { aws, first, open } = await handedOver();
      aws.gateway.intercept(async () => errorReply(403, 'AccessDeniedException'));
      expect(await aws.playExecution()).toMatchObject({ ending: 'Fail' });
      expect(aws.deadLetters).toMatchObject([{ error: { Error: 'database_unreachable' } }]);

      aws.gateway.intercept(undefined);
      expect(await aws.invoke(aws.deadLetters[0].continue, { timeoutMs: 200 })).toMatchObject({
        run: first.run,
        status: 'running',
      });
      await open();
      expect(await aws.playExecution()).toMatchObject({ ending: 'Succeed' });
    });
  });

  describe('that is asked to approve', () => {
    it('believes the URL alone about who asks', async () => {
      const aws = await deploy(assembly);
      const approval = { action: 'approve', report: 'revenue', period: '2026-01', version: 1 };
      const direct = (payload: unknown) => aws.functions().invoke(aws.outputs.ApprovalsFunctionName, payload);
      expect(await aws.post(approval)).toMatchObject({ status: 400, body: { error: { code: 'nothing_recorded' } } });
      await aws.fire('nightly', NIGHT);

      const requestContext = { http: { method: 'POST' }, authorizer: { iam: { userArn: APPROVER } } };
      for (const claim of [
        { requestContext, body: JSON.stringify(approval) },
        { ...approval, by: APPROVER, verified: true },
      ]) {
        await expect(direct(claim)).rejects.toMatchObject({ name: 'bad_payload' });
      }
      for (const body of [{ ...approval, by: 'the board' }, { ...approval, at: '2020-01-01T00:00:00Z' }, 'approve']) {
        expect(await aws.post(body)).toMatchObject({ status: 400, body: { error: { code: 'bad_payload' } } });
      }
      expect(await aws.post(approval, { method: 'GET' })).toMatchObject({ status: 405 });
      expect(await direct({ ...approval, by: 'sales', version: 7 })).toMatchObject({
        error: { message: expect.stringContaining('2026-01') },
      });

      await direct({ ...approval, by: APPROVER });
      const revocation = {
        action: 'revoke',
        report: 'revenue',
        period: '2026-01',
        comment: 'Geprüft',
        requestKey: 'once',
      };
      expect(await aws.post(revocation)).toMatchObject({ status: 200, body: { repeated: false } });
      expect(await aws.post(revocation)).toMatchObject({ status: 200, body: { repeated: true } });
      expect(await aws.approvalItems()).toMatchObject([
        { action: 'approve', by: APPROVER, verified: false },
        { action: 'revoke', by: APPROVER, verified: true, comment: 'Geprüft' },
      ]);

      const reports = [{ report: 'revenue' }, { report: 'revenue', period: '2026-02' }];
      const several = { action: 'reject', period: '2026-01', version: 1, reports };
      expect(
        await aws.post({ ...several, reports: [reports[0], { ...reports[1], digest: '0'.repeat(64) }] }),
      ).toMatchObject({
        status: 400,
        body: { error: { code: 'version_changed' } },
      });
      expect(await aws.post(several)).toMatchObject({
        status: 200,
        body: {
          approvals: [{ sequence: 3 }, { sequence: 4 }],
          states: [{ status: 'rejected' }, { status: 'rejected' }],
        },
      });
      expect(aws.logs.join('\n')).not.toMatch(/2026-01|Geprüft/);
    });
  });

  describe('has functions that look after it:', () => {
    it("the overdue check feeds each job's alarm", async () => {
      const aws = await deploy(assembly);
      for (const { properties } of aws.cloud().ofType('Events::Rule')) {
        await aws.functions().invoke(properties.Targets[0].Arn, JSON.parse(properties.Targets[0].Input));
      }
      expect(['nightly', 'audit', 'slow', 'ages'].map((job) => seenBy(aws, `JobOverdue${job}`))).toEqual([
        [0],
        [0],
        [0],
        [0],
      ]);
    });

    it('the logins survive an update and a delete, and no statement holds a password', async () => {
      const aws = await deploy(assembly);
      expect(await aws.provideLogins('Update')).toMatchObject({ Status: 'SUCCESS' });
      expect(await aws.provideLogins('Delete')).toMatchObject({ Status: 'SUCCESS' });
      expect(await aws.invoke({ command: 'seed' })).toMatchObject({ status: 'success' });
      expect(aws.gateway.calls.filter(({ body }) => body.includes('password-of'))).toEqual([]);
    });
  });
});
