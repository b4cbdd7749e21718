import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { addStacks } from '../../lib/cdk/stacks.js';
import { type Json, resolveAssembly, synthesize, testApp } from '../support/cloud-assembly.js';
import { SERVER_URL } from '../support/databases.js';
import { deploy, describeDeployed } from '../support/deployment.js';
import { scratchFolder } from '../support/scratch-folder.js';
import { cliAgainst, serveStack } from '../support/stack-services.js';

const PROJECT = {
  'dbt_project.yml': 'name: shop',
  'annals.yml': `
    jobs: {nightly: {schedule: "cron(0 4 * * ? *)"}}
    reports: {revenue: {model: monthly, period: month}}`,
  'models/sources.yml': 'sources: [{name: app, tables: [{name: orders}]}]',
  'snapshots/orders.yml': `
    snapshots:
      - {name: orders_snapshot, relation: "source('app', 'orders')", config: {unique_key: id, strategy: check, check_cols: all}}`,
  'models/monthly.sql':
    "select month, sum(amount) as revenue from {{ ref('orders_snapshot') }} where dbt_valid_to is null group by month",
};

function templatesOf(context: Json) {
  const { app, folder, remove } = testApp({ ...context, '@aws-cdk/core:validateAgainstDefaultRules': true });
  onTestFinished(remove);
  addStacks(app);
  app.synth();
  const read = (name: string) => readFileSync(join(folder, `${name}.template.json`), 'utf8');
  const cloud = resolveAssembly({ folder }, 'test');
  const { Resources, Outputs } = JSON.parse(read('AnnalsStateful'));
  const imports = [...read('Annals').matchAll(/"Fn::ImportValue": "AnnalsStateful:(\w+)"/g)].map(([, key = '']) => key);
  return { cloud, Resources, Outputs, imports, cluster: cloud.ofType('RDS::DBCluster')[0] as Json };
}

it('each restore replaces only the cluster and its writer, retains the earlier ones, and changes no export in use', () => {
  const first = templatesOf({});
  const second = templatesOf({ restoreFrom: { cluster: first.cluster.ref, time: '2030-01-31T03:00:00+01:00' } });
  const third = templatesOf({ restoreFrom: { snapshot: 'rds:annals-2030-02-01' } });

  for (const [was, is] of [
    [first, second],
    [second, third],
  ] as const) {
    const gone = Object.entries<Json>(was.Resources).filter(([id]) => !(id in is.Resources));
    expect(gone.map(([, { Type, DeletionPolicy }]) => `${Type} ${DeletionPolicy}`)).toEqual([
      'AWS::RDS::DBCluster RetainExceptOnCreate',
      'AWS::RDS::DBInstance RetainExceptOnCreate',
    ]);
    for (const key of was.imports) {
      expect([is.Outputs[key]?.Export, is.cloud.outputs[key]]).toEqual([
        was.Outputs[key].Export,
        was.cloud.outputs[key],
      ]);
    }
    const attached = is.cloud
      .ofType('SecretsManager::SecretTargetAttachment')
      .map(({ properties }) => properties.TargetId);
    expect(attached).toEqual(Array(4).fill(is.cluster.ref));
    expect(is.cloud.outputs.ClusterArn).toBe(is.cluster.arn);
    expect(is.cloud.resources.find(({ type }) => type === 'Custom::AnnalsLogins')?.properties.ClusterArn).toBe(
      is.cluster.arn,
    );
  }
  const { DatabaseName, MasterUsername, EngineVersion, ...settings } = first.cluster.properties;
  // A changed name would make a deployment restore its backup again.
  expect(second.cluster.properties).toEqual({
    ...settings,
    DBClusterIdentifier: 'annals-a5bc81ab1d-1c99ffee',
    SourceDBClusterIdentifier: 'annals-a5bc81ab1d',
    RestoreToTime: '2030-01-31T02:00:00.000Z',
    RestoreType: 'full-copy',
  });
  expect(third.cluster.properties).toEqual({
    ...settings,
    DBClusterIdentifier: 'annals-a5bc81ab1d-58882d99',
    SnapshotIdentifier: 'rds:annals-2030-02-01',
  });
});

/** Copies the database now, and gives the function that puts the copy in its place. */
async function backUp(url: string) {
  const name = new URL(url).pathname.slice(1);
  const server = new pg.Client(SERVER_URL);
  await server.connect();
  onTestFinished(async () => {
    await server.query(`drop database if exists ${name}_backup`);
    await server.end();
  });
  await server.query('select pg_terminate_backend(pid) from pg_stat_activity where datname = $1', [name]);
  await server.query(`create database ${name}_backup template ${name} owner ${name}`);
  return async () => {
    await server.query(`drop database ${name} with (force)`);
    await server.query(`alter database ${name}_backup rename to ${name}`);
  };
}

describeDeployed('the runbook for a restored cluster', () => {
  it('holds runs back until the cluster has caught up, and loses no history', { timeout: 300_000 }, async () => {
    const project = scratchFolder(PROJECT);
    const [original, restored] = [
      synthesize(project),
      synthesize(project, { restoreFrom: { snapshot: 'monday' }, glue: 'false' }),
    ];
    onTestFinished(() => [original, restored].forEach(({ remove }) => void remove()));
    const aws = await deploy(original);
    const stack = serveStack(aws);
    const { cli: local } = cliAgainst(aws.gateway.url);
    const cli = (...argv: string[]) => local(...argv, '--stack', 'Annals');
    const annals = async (...argv: string[]) => {
      const { status, output } = await cli(...argv);
      expect(status, output).toBe(0);
    };
    const night = (day: number) => aws.fire('nightly', `2030-01-0${day}T04:00:00Z`);
    const history = () => aws.sql('select amount, dbt_valid_from from analytics.orders_snapshot order by 2', 'reader');

    await aws.sql("create schema app; create table app.orders as select 1 as id, 'jan'::text as month, 5 as amount");
    await night(1);
    const restoreBackup = await backUp(aws.urlOf('master'));
    await aws.sql('update app.orders set amount = 6');
    await night(2);
    await annals('approve', 'revenue', 'jan', '2');
    const [lost, archived] = [await history(), await aws.archiveKeys()];

    await restoreBackup();
    await aws.update(restored);
    stack.outputs.ClusterArn = aws.outputs.ClusterArn;
    expect(await aws.provideLogins('Update')).toMatchObject({ Status: 'SUCCESS' });
    const since = aws.gateway.calls.length;

    await aws.sql('update app.orders set amount = 7');
    await expect(night(3)).rejects.toMatchObject({ name: 'suspected_copy' });
    expect((await cli('build')).output).toContain('annals declare moved');
    await annals('declare', 'moved');
    await expect(night(3)).rejects.toMatchObject({ name: 'archive_ahead' });
    expect((await cli('build')).output).toContain('annals restore');
    expect([await history(), await aws.archiveKeys()]).toEqual([lost.slice(0, 1), archived]);

    await annals('restore');
    expect(await night(3)).toMatchObject({ status: 'success' });
    await annals('verify');
    expect(await history()).toEqual([...lost, ['7', expect.any(String)]]);
    expect(await aws.sql('select version from annals.approved_versions', 'reader')).toEqual([['2']]);
    expect(aws.gateway.calls.slice(since).filter(({ service }) => service === 'glue')).toEqual([]);
  });
});
