import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CreateBucketCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { aws_rds as rds, Stack, aws_secretsmanager as secrets } from 'aws-cdk-lib';
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest';
import { SELF_CHECK } from '../../lib/aws/self-check.js';
import { TransferConnection } from '../../lib/cdk/index.js';
import { readProject } from '../../lib/cdk/read-project.js';
import { Service } from '../../lib/cdk/service.js';
import { Storage } from '../../lib/cdk/storage.js';
import { sessionSettings } from '../../lib/database/settings.js';
import { forward, type Interceptor, jsonReply, startGateway } from '../support/aws-gateway.js';
import { ACCOUNT, type Assembly, resolveAssembly, testApp } from '../support/cloud-assembly.js';
import { startDataApiStandIn } from '../support/data-api-stand-in.js';
import { openTestDatabase } from '../support/databases.js';
import { deploy, describeDeployed } from '../support/deployment.js';
import { behindRdsCertificate } from '../support/rds-server.js';
import { SCENARIOS } from '../support/scenario.js';
import { dynamoTable } from '../support/transfers.js';

const STORY = join(SCENARIOS, 'stories/transfer');
const [URL_SECRET, API_SECRET] = ['url', 'api'].map(
  (name) => `arn:aws:secretsmanager:us-east-1:${ACCOUNT}:secret:${name}-AbCdEf`,
) as [string, string];
const TABLE = `features-${process.pid}-${Date.now()}`;

const BUCKET = `drop-${process.pid}-${Date.now()}`;

const ANNALS_YML = `
connections: {hot: {url_env: HOT_DB_URL}, aurora: {url_env: HOT_DB_URL}, cache: {type: dynamodb}}
transfers:
  hot_storage1: &story {contract: hot_storage1, from: app.features, to: {connection: hot, table: serving.features}, delete_stale: true}
  by_api: {<<: *story, to: {connection: aurora, table: serving.features}}
  to_dynamo: {<<: *story, to: {connection: cache, table: ${TABLE}}}
  land: {from: {connection: hot, table: orders}, to: raw.orders, key: id, contract: landed}
  from_s3: {from: "s3://${BUCKET}/people.csv", to: raw.people}
jobs:
  refresh: {schedule: "rate(1 hour)", command: transfer, id: by_api, checks: skip}`;

/** The project's folder is gone when the handlers run, so what it refers to must be in the bundle. */
const LANDED = `{dataContractSpecification: 1.1.0, id: landed, info: {version: 1.0.0}, models: {orders: {fields: {id: {$ref: id.yml}}}}}`;

const CODES = [
  'unknown_contract',
  'missing_source',
  'missing_target',
  'structure_mismatch',
  undefined,
  undefined,
  'rule_failed',
  undefined,
  'invalid_row',
  'rule_failed',
];

describeDeployed('transfers through the handlers', () => {
  let assembly: Assembly;
  let catalogue: Awaited<ReturnType<typeof startGateway>>;
  beforeAll(async () => {
    catalogue = await startGateway(async () => ({ status: 200 }));
    const project = mkdtempSync(join(tmpdir(), 'annals-'));
    cpSync(join(STORY, 'project'), project, { recursive: true });
    writeFileSync(join(project, 'annals.yml'), ANNALS_YML);
    writeFileSync(join(project, 'contracts/landed.yml'), LANDED);
    writeFileSync(join(project, 'id.yml'), '{type: integer, maximum: 9}');
    const { app, ...made } = testApp({}, { bundling: true });
    const stack = new Stack(app, 'Annals');
    const secret = (arn: string) => secrets.Secret.fromSecretCompleteArn(stack, arn.slice(-10), arn);
    const cluster = rds.DatabaseCluster.fromDatabaseClusterAttributes(stack, 'Hot', { clusterIdentifier: 'hot' });
    new Service(stack, new Storage(stack, {}), readProject(stack, { project }), {
      transferConnections: {
        hot: TransferConnection.url(secret(URL_SECRET)),
        aurora: TransferConnection.dataApi({ cluster, secret: secret(API_SECRET), database: 'hot' }),
      },
      lineage: { url: catalogue.url },
    });
    app.synth();
    assembly = made;
    rmSync(project, { recursive: true });
  }, 300_000);
  afterAll(async () => {
    assembly?.remove();
    await catalogue?.stop();
  });

  /** A deployment, and a second database that both connections lead to. */
  async function deployed() {
    const aws = await deploy(assembly);
    const { database, url = '' } = await openTestDatabase('pg');
    const standIn = await startDataApiStandIn({ url });
    onTestFinished(() => standIn.close());
    const hot = async (script: string) => (await database.execute([script], { settings: sessionSettings('UTC') })).rows;
    Object.assign(standIn.cluster, {
      resourceArn: `arn:aws:rds:us-east-1:${ACCOUNT}:cluster:hot`,
      secretArn: API_SECRET,
      database: 'hot',
    });
    const route: Interceptor = async (call, pass) => {
      if (call.body.includes(URL_SECRET) && call.service === 'secretsmanager') return jsonReply({ SecretString: url });
      return call.service === 'rds-data' && call.body.includes(API_SECRET) ? forward(call, standIn.url) : pass();
    };
    aws.gateway.intercept(route);
    await aws.sql('create schema if not exists app');
    return { aws, hot, url, route };
  }

  it.each(['hot_storage1', 'by_api', 'to_dynamo'])(
    'plays the story to %s',
    async (id) => {
      const { aws, hot, url } = await deployed();
      const table = dynamoTable(TABLE);
      const isDynamo = id === 'to_dynamo';
      const { steps } = JSON.parse(readFileSync(join(STORY, 'story.json'), 'utf8'));
      for (const [index, step] of steps.entries()) {
        if (!step.sql?.includes('serving')) await aws.sql(step.sql ?? 'select');
        else if (!isDynamo) await hot(step.sql);
        else await table.drop().then(() => table.create({ customer_id: step.ok === false ? 'S' : 'N' }));

        const checks = step.args.includes('skip') ? 'skip' : undefined;
        const result = await aws.invoke({ command: 'transfer', id: index === 0 ? 'nope' : id, checks });
        const said = JSON.stringify(result);
        expect([result.status, result.nodes[0].error?.code], said).toEqual([
          step.ok === false ? 'error' : 'success',
          CODES[index],
        ]);
        if (!isDynamo || index > 3) for (const words of step.says ?? []) expect(said).toContain(words);

        for (const { query, rows } of step.checks ?? []) {
          const found = isDynamo
            ? (await table.items()).map((item) => [
                item.customer_id?.N,
                item.score?.N?.padEnd(4, '0'),
                item.segment?.S ?? null,
              ])
            : await hot(query);
          expect([...found].sort()).toEqual(rows);
        }
      }

      expect(aws.events.map(({ type }) => type)).toContain('contract_broken');
      const sent = catalogue.calls.splice(0).map(({ body }) => body.toString());
      expect(sent).toHaveLength(2 * steps.length);
      const published = JSON.stringify([aws.logs, aws.events, aws.messages, sent]);
      for (const secret of ['vip', '9007199254740993', new URL(url).password]) expect(published).not.toContain(secret);
    },
    300_000,
  );

  it('runs a scheduled job once, lands a source, and takes only names from a payload', async () => {
    const { aws, hot } = await deployed();
    await aws.sql(
      "create table app.features as select n::bigint as customer_id, 0.5 as score, 'new' as segment from generate_series(1, 50001) n",
    );
    await hot(
      'create schema serving; create table serving.features (customer_id bigint primary key, score numeric, segment text); create table orders as select 1 as id',
    );
    const fired = await aws.fire('refresh', '2027-01-05T04:00:00Z');
    expect(fired.nodes).toMatchObject([{ name: 'by_api', status: 'success', opened: 50001 }]);
    expect(await hot('select count(distinct customer_id) from serving.features')).toEqual([['50001']]);
    expect(await aws.fire('refresh', '2027-01-05T04:00:00Z')).toEqual(fired);
    expect((await aws.invoke({ command: 'transfer', id: 'land' })).status).toBe('success');
    expect(await aws.sql('select * from raw.orders', 'run')).toEqual([['1']]);
    await hot('update orders set id = 10');
    expect((await aws.invoke({ command: 'transfer', id: 'land' })).nodes[0].error.code).toBe('invalid_row');

    const refused = [
      { from: 'annals.entries' },
      { to: 'serving.other' },
      { collect: 'select 1' },
      { from: 'x; drop table y' },
      { command: 'build' },
    ];
    for (const more of refused) {
      await expect(aws.invoke({ command: 'transfer', id: 'by_api', ...more })).rejects.toMatchObject({
        name: 'bad_payload',
      });
    }
  }, 300_000);

  it('goes on after a hand-over, and records a transfer function that dies', async () => {
    const { aws, hot, route } = await deployed();
    await hot('create table orders as select 1 as id');
    let letGo = () => {};
    const held = new Promise<void>((resolve) => {
      letGo = resolve;
    });
    onTestFinished(letGo);
    const readsUrl = (call: Parameters<Interceptor>[0]) => call.service === 'secretsmanager';
    aws.gateway.intercept(async (call, pass) =>
      readsUrl(call) ? held.then(() => route(call, pass)) : route(call, pass),
    );
    await aws.invoke({ command: 'transfer', id: 'nope' });
    expect((await aws.invoke({ command: 'transfer', id: 'land' }, { timeoutMs: 6_000 })).status).toBe('running');
    letGo();
    await aws.playExecution();
    expect(await aws.sql("select status, opened from annals.entries where name = 'land'", 'run')).toEqual([
      ['success', '1'],
    ]);

    await vi.waitUntil(async () => (await aws.sql('select from annals.leases', 'run')).length === 0, 30_000);
    aws.gateway.intercept(async (call, pass) => (readsUrl(call) ? call.caller?.kill().then(() => undefined) : pass()));
    expect((await aws.invoke({ command: 'transfer', id: 'land' })).nodes[0].error.code).toBe(
      'transfer_function_failed',
    );
    await aws.sql('update annals.leases set expires_at = now()', 'run');
    aws.gateway.intercept(route);
    expect((await aws.invoke({ command: 'transfer', id: 'land' })).status).toBe('success');
  }, 300_000);

  it('calls the services that the manual lists for transferVpc, and no others', async () => {
    const { aws, hot } = await deployed();
    await aws.sql("create table app.features as select 1::bigint as customer_id, 0.5 as score, 'new' as segment");
    await hot(
      'create schema serving; create table serving.features (customer_id bigint primary key, score numeric, segment text)',
    );
    await dynamoTable(TABLE).create({ customer_id: 'N' });
    await aws.s3.send(new CreateBucketCommand({ Bucket: BUCKET }));
    await aws.s3.send(new PutObjectCommand({ Bucket: BUCKET, Key: 'people.csv', Body: 'id\n1\n' }));

    const called: Record<string, string[]> = {};
    for (const id of ['by_api', 'hot_storage1', 'to_dynamo', 'from_s3']) {
      const earlier = aws.gateway.calls.length;
      expect(
        await aws.invoke({ command: 'transfer', id, checks: id === 'from_s3' ? undefined : 'skip' }),
      ).toMatchObject({ status: 'success' });
      const calls = aws.gateway.calls
        .slice(earlier)
        .filter(({ caller }) => caller?.functionName !== aws.outputs.RunFunctionName);
      called[id] = [...new Set(calls.map(({ service }) => service))];
    }
    expect(called).toEqual({
      by_api: ['rds-data'],
      hot_storage1: ['rds-data', 'secretsmanager'],
      to_dynamo: ['rds-data', 'dynamodb'],
      from_s3: ['rds-data', 's3'],
    });
    const listed = readFileSync('docs/transfers.md', 'utf8').match(/(?<=^\| `com\.amazonaws\.REGION\.)[\w-]+/gm);
    expect(new Set(listed)).toEqual(new Set(Object.values(called).flat()));
  }, 300_000);

  it("verifies an RDS server's certificate, by the authorities in Lambda's runtime", async () => {
    const { aws, hot, url } = await deployed();
    await hot('create table orders as select 1 as id');
    const rds = await behindRdsCertificate(url);
    const { hostname: host, port, username, password, pathname } = new URL(rds.url);
    aws.gateway.intercept(undefined);
    aws.secrets.set(URL_SECRET, JSON.stringify({ host, port, username, password, dbname: pathname.slice(1) }));
    const land = async () => (await aws.invoke({ command: 'transfer', id: 'land' })).nodes[0];

    const { error } = await land();
    expect(error).toMatchObject({
      code: 'connection_failed',
      message: expect.stringContaining('certificate was refused'),
    });
    expect(error.message).not.toContain(host);
    const problems = async () =>
      (await aws.functions().invoke(aws.outputs.TransferFunctionName ?? '', SELF_CHECK)).problems.join('\n');
    expect(await problems()).toContain("hot failed: its server's certificate was refused");
    await aws.functions().stop();
    aws.functions().runtimeFiles.set('/var/runtime/ca-cert.pem', rds.authority);
    expect(await land()).toMatchObject({ status: 'success', opened: 1 });
    expect(await problems()).not.toContain('hot failed');
  }, 300_000);

  it("keeps the driver out of the run function's bundle", () => {
    const cloud = resolveAssembly(assembly, 'bundles');
    const bundleOf = (name: string) => {
      const found = cloud.ofType('Lambda::Function').find(({ id }) => id.includes(name));
      return found ? readFileSync(join(cloud.assetOf(found), 'index.mjs')) : Buffer.of();
    };
    expect(
      [bundleOf('ServiceRun'), bundleOf('TransfersTransfer')].map((code) => code.includes('SCRAM-SHA-256')),
    ).toEqual([false, true]);
    expect(bundleOf('ServiceRun').length).toSatisfy((bytes: number) => bytes > 0 && bytes < 2_000_000);
  });
});
