import { readFileSync } from 'node:fs';
import {
  CfnParameter,
  Duration,
  aws_ec2 as ec2,
  aws_iam as iam,
  aws_kms as kms,
  aws_rds as rds,
  Stack,
  aws_s3 as s3,
  aws_secretsmanager as secrets,
  aws_sns as sns,
} from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { AwsSolutionsChecks } from 'cdk-nag';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { deploymentsIn } from '../../lib/aws/outputs.js';
import { Annals } from '../../lib/cdk/index.js';
import type { StorageProps } from '../../lib/cdk/props.js';
import { readProject } from '../../lib/cdk/read-project.js';
import { Storage } from '../../lib/cdk/storage.js';
import { ACCOUNT, type Json, resolveAssembly, testApp } from '../support/cloud-assembly.js';
import { scratchFolder } from '../support/scratch-folder.js';

const SHOP = 'examples/shop';
const SECRET_ARN = `arn:aws:secretsmanager:us-east-1:${ACCOUNT}:secret:annals-AbCdEf`;

/** As `cdk init` sets them, less the slow validator. */
const RECOMMENDED_FLAGS = {
  ...JSON.parse(readFileSync('node_modules/aws-cdk-lib/recommended-feature-flags.json', 'utf8')),
  '@aws-cdk/core:validateAgainstDefaultRules': false,
};

function newStack() {
  const { app, folder, remove } = testApp();
  onTestFinished(remove);
  return { app, folder, stack: new Stack(app, 'Data') };
}

const importedCluster = (stack: Stack) => ({
  cluster: rds.DatabaseCluster.fromDatabaseClusterAttributes(stack, 'Theirs', { clusterIdentifier: 'theirs' }),
  secret: secrets.Secret.fromSecretCompleteArn(stack, 'Login', SECRET_ARN),
  database: 'warehouse',
});

describe('two deployments in one stack, one new and one on what the company has', () => {
  const { app, folder, remove } = testApp(RECOMMENDED_FLAGS);
  afterAll(remove);
  const stack = new Stack(app, 'Data');
  const history = new Annals(stack, 'History', {
    project: SHOP,
    capacity: { maxAcu: 4, pauseAfter: Duration.minutes(10) },
    objectLockRetention: s3.ObjectLockRetention.governance(Duration.days(30)),
  });
  const staging = new Annals(stack, 'Staging', {
    project: SHOP,
    ...importedCluster(stack),
    bucket: s3.Bucket.fromBucketName(stack, 'Lake', 'lake'),
    archivePrefix: 'history/staging',
    encryptionKey: kms.Key.fromKeyArn(stack, 'Key', `arn:aws:kms:us-east-1:${ACCOUNT}:key/theirs`),
    alarmTopic: sns.Topic.fromTopicArn(stack, 'Pager', `arn:aws:sns:us-east-1:${ACCOUNT}:pager`),
  });
  const [approver, operator, reader] = ['Approver', 'Operator', 'Reader'].map(
    (id) => new iam.Role(stack, id, { assumedBy: new iam.AccountRootPrincipal() }),
  ) as [iam.Role, iam.Role, iam.Role];
  history.grantApprove(approver);
  history.grantRun(operator);
  history.grantReadHistory(reader);
  history.connections.allowDefaultPortFrom(ec2.Peer.prefixList('pl-12345678'));
  const auditor = new iam.Role(new Stack(app, 'Audit'), 'Auditor', { assumedBy: new iam.AccountRootPrincipal() });
  staging.grantReadArchive(auditor);
  app.synth();
  const cloud = resolveAssembly({ folder }, 'test');
  const declared: Record<string, Json> = Template.fromStack(stack).toJSON().Resources;
  const deployments = deploymentsIn(cloud.outputs);
  const rightsOf = (name: string) =>
    cloud.statementsOf(cloud.ofType('IAM::Role').find(({ id }) => id.startsWith(name))?.arn ?? '');

  it('keep the logical ids of what is retained, since a change would replace it', () => {
    expect(
      Object.keys(declared)
        .filter((id) => declared[id].UpdateReplacePolicy === 'Retain' && !id.includes('Rollback'))
        .sort(),
    ).toMatchInlineSnapshot(`
      [
        "HistoryStorageApprovals9E705024",
        "HistoryStorageArchive1F8A8BCF",
        "HistoryStorageArchivePolicy343DFC3D",
        "HistoryStorageCatalogue79C210BC",
        "HistoryStorageCluster06588F7C",
        "HistoryStorageClusterSecurityGroupC38EF53E",
        "HistoryStorageClusterSubnetsB8267D32",
        "HistoryStorageClusterWriter7B2DAF79",
        "HistoryStorageKeyAC1F1DBE",
        "HistoryStorageLoaderSecret41D229B5",
        "HistoryStorageLoaderSecretAttachmentF3FE4ABC",
        "HistoryStorageMasterSecret5A5D43B6",
        "HistoryStorageMasterSecretAttachmentE8D57426",
        "HistoryStorageReaderSecretA50A8387",
        "HistoryStorageReaderSecretAttachment6806D32D",
        "HistoryStorageRunSecretAttachment0AE7AC3A",
        "HistoryStorageRunSecretB3360F0C",
        "HistoryStorageVpc780E2C0C",
        "HistoryStorageVpcDatabaseSubnet1RouteTableAssociation0A3A32BE",
        "HistoryStorageVpcDatabaseSubnet1RouteTableF18BC110",
        "HistoryStorageVpcDatabaseSubnet1Subnet5C4039DA",
        "HistoryStorageVpcDatabaseSubnet2RouteTable77722CD4",
        "HistoryStorageVpcDatabaseSubnet2RouteTableAssociation03DCAE9E",
        "HistoryStorageVpcDatabaseSubnet2Subnet2F1B7CA5",
        "StagingStorageApprovals024D286E",
        "StagingStorageCatalogue86DA5B03",
      ]
    `);
    expect(cloud.ofType('RDS::DBCluster').map(({ ref }) => ref)).toMatchInlineSnapshot(`
      [
        "annals-2d0f7e239f",
      ]
    `);
  });

  it('do not retain a rule that admits a peer', () => {
    const rules = Object.values(declared).filter(({ Type }) => Type === 'AWS::EC2::SecurityGroupIngress');
    expect(rules.map(({ Properties, DeletionPolicy }) => [Properties.SourcePrefixListId, DeletionPolicy])).toEqual([
      ['pl-12345678', undefined],
    ]);
  });

  it('share no name, and each has its outputs', () => {
    expect([...deployments.keys()]).toEqual(['History', 'Staging']);
    expect(deployments.get('Staging')).toMatchObject({
      Deployment: 'Data-Staging',
      ClusterArn: `arn:aws:rds:us-east-1:${ACCOUNT}:cluster:theirs`,
      SecretArn: SECRET_ARN,
      Database: 'warehouse',
      BucketName: 'lake',
      ArchivePrefix: 'history/staging',
      TopicArn: `arn:aws:sns:us-east-1:${ACCOUNT}:pager`,
      LoaderSecretArn: undefined,
    });
    expect(deployments.get('History')?.StateMachineArn).not.toBe(deployments.get('Staging')?.StateMachineArn);
    expect(staging.metricRunsFailed().dimensions).toEqual({ Deployment: 'Data-Staging' });
  });

  it('create only what was not given', () => {
    const made = ['RDS::DBCluster', 'S3::Bucket', 'KMS::Key', 'SNS::Topic', 'EC2::VPC'].map(
      (type) => cloud.ofType(type).length,
    );
    expect(made).toEqual([1, 1, 1, 1, 1]);
    expect(cloud.resources.filter(({ type }) => type.startsWith('Custom::')).map(({ type }) => type)).toEqual([
      'Custom::AnnalsRollback',
      'Custom::AnnalsRollback',
      'Custom::AnnalsLogins',
      'Custom::AnnalsRollback',
    ]);
    expect(cloud.ofType('RDS::DBCluster')[0]?.properties.ServerlessV2ScalingConfiguration).toEqual({
      MinCapacity: 0,
      MaxCapacity: 4,
      SecondsUntilAutoPause: 600,
    });
    expect(cloud.ofType('S3::Bucket')[0]?.properties).toMatchObject({
      ObjectLockEnabled: true,
      ObjectLockConfiguration: { Rule: { DefaultRetention: { Mode: 'GOVERNANCE', Days: 30 } } },
    });
  });

  it('let an approver in through the URL alone', () => {
    expect(rightsOf('Approver').map(({ Action, Condition }) => [Action, Condition])).toEqual([
      ['lambda:InvokeFunctionUrl', { StringEquals: { 'lambda:FunctionUrlAuthType': 'AWS_IAM' } }],
      ['lambda:InvokeFunction', { Bool: { 'lambda:InvokedViaFunctionUrl': true } }],
    ]);
  });

  it('grant a run and a read of the archive, and no more', () => {
    expect(rightsOf('Operator')).toMatchObject([
      { Action: 'lambda:InvokeFunction', Resource: expect.stringContaining('HistoryServiceRun') },
    ]);
    expect(rightsOf('Auditor')).toMatchObject([
      { Action: 's3:ListBucket', Resource: 'arn:aws:s3:::lake' },
      { Action: ['s3:GetObject', 's3:GetObjectVersion'], Resource: 'arn:aws:s3:::lake/history/staging/*' },
      {
        Action: ['glue:GetDatabase', 'glue:GetDatabases', 'glue:GetTable', 'glue:GetTables'],
        Resource: ['catalog', `database/${staging.glueDatabaseName}`, `table/${staging.glueDatabaseName}/*`].map(
          (resource) => `arn:aws:glue:us-east-1:${ACCOUNT}:${resource}`,
        ),
      },
    ]);
  });

  it("let a reader use the reader's login, and change nothing", () => {
    const rights = rightsOf('Reader');
    expect(rights.flatMap(({ Action }) => Action).filter((action) => !action.startsWith('rds-data:'))).toEqual([
      'secretsmanager:GetSecretValue',
      'kms:Decrypt',
      'dynamodb:Query',
      'kms:Decrypt',
      'lambda:GetFunction',
      'cloudformation:DescribeStacks',
    ]);
    expect(rights[1].Resource).toMatch(/\/reader-\w{6}$/);
    expect(() => staging.grantReadHistory(reader)).toThrow('needs a cluster that the construct made');
  });

  it("are clean under cdk-nag's AwsSolutions pack", () => {
    expect(new AwsSolutionsChecks(app).validateScope(stack).violations).toEqual([]);
  });
});

it('takes the zones, switches and addresses of annals.yml, with vars', () => {
  const project = scratchFolder({
    'dbt_project.yml': 'name: shop',
    'models/one.sql': "select 1 from {{ ref(var('parent')) }}",
    'models/two.sql': 'select 2',
    'annals.yml': `
      timezone: Europe/Paris
      notify: [data@example.com]
      jobs:
        nightly: {schedule: "cron(0 4 * * ? *)"}
        later: {schedule: "rate(1 hour)", timezone: Asia/Tokyo, enabled: false}
        by-hand: {select: one}`,
  });
  const { app, folder, stack } = newStack();
  new Annals(stack, 'History', { project, vars: { parent: 'two' }, targetSchema: 'prod', ...importedCluster(stack) });
  app.synth();
  const cloud = resolveAssembly({ folder }, 'test');
  const propertiesOf = (type: string) => cloud.ofType(type).map(({ properties }) => properties);

  expect(cloud.outputs.HistoryTargetSchema).toBe('prod');
  expect(propertiesOf('Scheduler::Schedule')).toMatchObject([
    { ScheduleExpressionTimezone: 'Europe/Paris', State: 'ENABLED' },
    { ScheduleExpressionTimezone: 'Asia/Tokyo', State: 'DISABLED' },
  ]);
  expect(propertiesOf('SNS::Subscription')).toMatchObject([{ Protocol: 'email', Endpoint: 'data@example.com' }]);
  expect(propertiesOf('CloudWatch::Alarm').filter(({ MetricName }) => MetricName === 'JobOverdue')).toHaveLength(1);
});

it('leaves Glue out if it is turned off', () => {
  const { stack } = newStack();
  const history = new Annals(stack, 'History', { project: SHOP, glue: false });
  history.grantReadArchive(new iam.Role(stack, 'Auditor', { assumedBy: new iam.AccountRootPrincipal() }));
  expect(JSON.stringify(Template.fromStack(stack).toJSON())).not.toMatch(/glue/i);
  expect(() => history.glueDatabaseName).toThrow('glue is false');
});

describe('props that cannot work', () => {
  const ownCluster = (stack: Stack, engine = rds.DatabaseClusterEngine.AURORA_POSTGRESQL) =>
    new rds.DatabaseCluster(stack, 'Own', {
      engine,
      parameterGroup: rds.ParameterGroup.fromParameterGroupName(stack, 'Parameters', 'default'),
      writer: rds.ClusterInstance.serverlessV2('Writer'),
      vpc: new ec2.Vpc(stack, 'Vpc'),
    });

  it.each<[string, (stack: Stack) => StorageProps]>([
    ['needs secret and database', (stack) => ({ cluster: importedCluster(stack).cluster })],
    ['give cluster too', () => ({ database: 'warehouse' })],
    ['capacity shapes a new cluster', (stack) => ({ ...importedCluster(stack), capacity: { maxAcu: 2 } })],
    ['restoreFrom shapes a new cluster', (stack) => ({ ...importedCluster(stack), restoreFrom: { snapshot: 'one' } })],
    ['The time needs its zone', () => ({ restoreFrom: { cluster: 'one', time: '2030-01-31 02:00' } })],
    ['restoreFrom is', () => ({ restoreFrom: { cluster: 'one', snapshot: 'two' } })],
    ['pauses only when', () => ({ capacity: { minAcu: 1, pauseAfter: Duration.hours(1) } })],
    ['no slash at either end', () => ({ archivePrefix: 'history/' })],
    [
      'whole ARN',
      (stack) => ({ ...importedCluster(stack), secret: secrets.Secret.fromSecretNameV2(stack, 'Named', 'annals') }),
    ],
    [
      'needs Aurora PostgreSQL',
      (stack) => ({ ...importedCluster(stack), cluster: ownCluster(stack, rds.DatabaseClusterEngine.AURORA_MYSQL) }),
    ],
    [
      'master secret',
      (stack) => {
        const cluster = ownCluster(stack);
        return { cluster, secret: cluster.secret, database: 'warehouse' };
      },
    ],
    [
      'retention on your own bucket',
      (stack) => ({
        bucket: s3.Bucket.fromBucketName(stack, 'Lake', 'lake'),
        objectLockRetention: s3.ObjectLockRetention.governance(Duration.days(1)),
      }),
    ],
  ])('are refused: %s', (words, propsIn) => {
    const { stack } = newStack();
    const props = propsIn(stack);
    expect(() => new Storage(stack, props)).toThrow(words);
  });

  it('include a cluster without the Data API', () => {
    const { app, stack } = newStack();
    new Storage(stack, { ...importedCluster(stack), cluster: ownCluster(stack) });
    expect(() => app.synth()).toThrow('enableDataApi: true');
  });

  it('include vars that are not known at synth, and a second target schema', () => {
    const { stack } = newStack();
    const vars = { region: new CfnParameter(stack, 'Region').valueAsString };
    expect(() => new Annals(stack, 'One', { project: SHOP, vars })).toThrow('cannot hold tokens');
    expect(() => new Annals(stack, 'Two', { project: SHOP, targetSchema: 'prod' })).toThrow('Keep one of them');
  });

  it('include a transfer for named targets, in a deployment that has no name', () => {
    const project = scratchFolder({
      'dbt_project.yml': 'name: shop',
      'annals.yml': 'transfers: {copy: {from: app.a, to: app.b, targets: prod}}',
    });
    expect(() => new Annals(newStack().stack, 'Unnamed', { project })).toThrow('Set targetName');
  });
});

it('deploys a target that is listed as disposable as a lasting one', () => {
  const project = scratchFolder({ 'dbt_project.yml': 'name: shop', 'annals.yml': 'disposable: [dev, ci]' });
  const { manifest } = readProject(newStack().stack, { project, targetName: 'ci' });
  expect(manifest.target.isDisposable).toBeUndefined();
  expect(manifest.notices).toEqual([expect.stringContaining('a deployment keeps and archives its history')]);
});

it.each([
  [undefined, "It needs the dbt project's folder"],
  [{ Project: SHOP }, 'There is no prop Project. Did you mean project?'],
  [{ project: 'nowhere', env: {}, tags: {}, description: 'of the stack' }, 'cannot be deployed'],
])('tells an app in JavaScript what is wrong with the props %j', (props: Json, words) => {
  expect(() => new Annals(newStack().stack, 'History', props)).toThrow(words);
});

it("warns of a misspelt prop, and lets an app's own through", () => {
  const props: Json = { project: SHOP, projectId: 7, targetschema: 'prod', capacity: { maxACU: 4 } };
  const warnings = new Annals(newStack().stack, 'History', props).node.metadata
    .map(({ data }) => String(data))
    .filter((message) => message.includes('annals:unknownProp'));
  expect(warnings).toEqual([
    expect.stringContaining('There is no prop targetschema. Did you mean targetSchema?'),
    expect.stringContaining('There is no prop maxACU. Did you mean maxAcu?'),
  ]);
});
