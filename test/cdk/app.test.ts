import { Template } from 'aws-cdk-lib/assertions';
import { AwsSolutionsChecks } from 'cdk-nag';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { deploymentsIn } from '../../lib/aws/outputs.js';
import { addStacks } from '../../lib/cdk/stacks.js';
import { type Json, resolveAssembly, testApp } from '../support/cloud-assembly.js';
import { scratchFolder } from '../support/scratch-folder.js';

const { app, folder, remove } = testApp({ '@aws-cdk/core:validateAgainstDefaultRules': true });
afterAll(remove);
const stacks = addStacks(app);
app.synth();
const cloud = resolveAssembly({ folder }, 'test');
const stateful = Template.fromStack(stacks.stateful);
const stores = Object.entries<Json>(stateful.toJSON().Resources).filter(([id]) => !id.startsWith('StorageRollback'));
const outputs = deploymentsIn(cloud.outputs).get('');

const only = (type: string) => {
  expect(cloud.ofType(type)).toHaveLength(1);
  return cloud.ofType(type)[0]?.properties;
};

/** The names of the roles that may do something, without their hashes. */
function rolesThatMay(action: RegExp, resource?: string) {
  const allows = ({ Action, Resource }: Json) =>
    [Action].flat().some((one) => action.test(one)) && (!resource || [Resource].flat().includes(resource));
  const roles = cloud.ofType('IAM::Role').filter(({ arn }) => cloud.statementsOf(arn).some(allows));
  return roles.map(({ id }) => id.slice(0, -8)).sort();
}

describe('the stateful stack', () => {
  it('keeps its logical ids and names, since a change would replace what holds history', () => {
    expect(stores.map(([id]) => id).sort()).toMatchInlineSnapshot(`
      [
        "StorageApprovals7D40D63F",
        "StorageArchiveEF4C9845",
        "StorageArchivePolicy5804B475",
        "StorageCatalogueD1817B60",
        "StorageClusterB0B064DB",
        "StorageClusterSecurityGroupAFA8D4B9",
        "StorageClusterSubnets8B43321A",
        "StorageClusterWriter40A9CB95",
        "StorageKeyBAA9457B",
        "StorageLoaderSecretAttachment2006AF4B",
        "StorageLoaderSecretE10D264D",
        "StorageMasterSecret0D364F53",
        "StorageMasterSecretAttachmentAED4D0DC",
        "StorageReaderSecret5207C0CC",
        "StorageReaderSecretAttachment69A178AA",
        "StorageRunSecret81A24D14",
        "StorageRunSecretAttachmentAAB97442",
        "StorageVpc077513EF",
        "StorageVpcDatabaseSubnet1RouteTable4AEC484F",
        "StorageVpcDatabaseSubnet1RouteTableAssociation74A06E9A",
        "StorageVpcDatabaseSubnet1SubnetCFADDCDC",
        "StorageVpcDatabaseSubnet2RouteTable357CF704",
        "StorageVpcDatabaseSubnet2RouteTableAssociation01DEB9C9",
        "StorageVpcDatabaseSubnet2SubnetE47DA60D",
      ]
    `);
    expect([
      only('RDS::DBCluster').DBClusterIdentifier,
      only('Glue::Database').DatabaseInput.Name,
      ...cloud.ofType('SecretsManager::Secret').map(({ properties }) => properties.Name),
    ]).toMatchInlineSnapshot(`
      [
        "annals-a5bc81ab1d",
        "annals_a5bc81ab1d",
        "annals/a5bc81ab1d/master",
        "annals/a5bc81ab1d/run",
        "annals/a5bc81ab1d/loader",
        "annals/a5bc81ab1d/reader",
      ]
    `);
  });

  it('retains everything, and guards against deletion', () => {
    const kept = stores.map(([, r]) => `${r.DeletionPolicy} ${r.UpdateReplacePolicy}`);
    expect(new Set(kept)).toEqual(new Set(['RetainExceptOnCreate Retain']));
    expect(stacks.stateful.terminationProtection).toBe(true);
    expect(only('RDS::DBCluster').DeletionProtection).toBe(true);
    expect(only('DynamoDB::Table').DeletionProtectionEnabled).toBe(true);
    expect(only('S3::Bucket').VersioningConfiguration).toEqual({ Status: 'Enabled' });
  });

  it('holds all the data, and no code but that for a rollback', () => {
    const types = Object.values<Json>(Template.fromStack(stacks.stateless).toJSON().Resources).map(({ Type }) => Type);
    expect(types.filter((type) => /RDS|S3|DynamoDB|KMS|SecretsManager/.test(type))).toEqual([]);
    expect(Object.keys(stateful.findResources('AWS::Lambda::Function'))).toEqual([
      expect.stringMatching(/^StorageRollback/),
    ]);
  });

  it('has a cluster that pauses, with no gateway to pay for', () => {
    expect(only('RDS::DBCluster')).toMatchObject({
      EnableHttpEndpoint: true,
      DatabaseName: 'analytics',
      ServerlessV2ScalingConfiguration: { MinCapacity: 0, MaxCapacity: 16 },
    });
    expect([...cloud.ofType('EC2::NatGateway'), ...cloud.ofType('EC2::InternetGateway')]).toEqual([]);
    expect(cloud.ofType('Lambda::Function').filter(({ properties }) => properties.VpcConfig)).toEqual([]);
  });
});

describe('the stateless stack', () => {
  it('schedules each job with the time that makes its key', () => {
    const schedules = cloud.ofType('Scheduler::Schedule').map(({ properties }) => properties);
    expect(schedules.map(({ ScheduleExpression, Target }) => [ScheduleExpression, JSON.parse(Target.Input)])).toEqual([
      ['cron(0 4 * * ? *)', { job: 'nightly', scheduledTime: '<aws.scheduler.scheduled-time>' }],
      ['cron(0 5 ? * SUN *)', { job: 'audit', scheduledTime: '<aws.scheduler.scheduled-time>' }],
    ]);
  });

  it("makes the schedules last, after their role's policy, since a rate fires at once", () => {
    const resources = Object.entries<Json>(Template.fromStack(stacks.stateless).toJSON().Resources);
    const isSchedule = ([, { Type }]: Json) => Type === 'AWS::Scheduler::Schedule';
    const others = resources
      .filter((one) => !isSchedule(one))
      .map(([id]) => id)
      .sort();
    expect(others).toContainEqual(expect.stringMatching(/^ServiceSchedulesRoleDefaultPolicy/));
    expect(resources.filter(isSchedule).map(([, { DependsOn }]) => DependsOn.toSorted())).toEqual([others, others]);
  });

  it("keeps the state machine's logs where they do not enlarge the account's policy", () => {
    const [{ CloudWatchLogsLogGroup }] = only('StepFunctions::StateMachine').LoggingConfiguration.Destinations;
    const group = cloud.ofType('Logs::LogGroup').find(({ arn }) => arn === CloudWatchLogsLogGroup.LogGroupArn);
    expect(group?.properties.LogGroupName).toMatch(/^\/aws\/vendedlogs\/states\/annals-\w{10}$/);
  });

  it('sends what the scheduler or Lambda gives up on to the queue that has an alarm', () => {
    const [queue] = cloud.ofType('SQS::Queue');
    const destinations = [
      ...cloud.ofType('Scheduler::Schedule').map(({ properties }) => properties.Target.DeadLetterConfig.Arn),
      ...cloud
        .ofType('Lambda::EventInvokeConfig')
        .map(({ properties }) => properties.DestinationConfig.OnFailure.Destination),
    ];
    expect(destinations).toEqual(Array(4).fill(queue?.arn));
    const alarms = cloud
      .ofType('CloudWatch::Alarm')
      .map(({ properties }) => [properties.MetricName, properties.AlarmActions]);
    const metrics = [
      'RunsFailed',
      'ArchiveLagSeconds',
      'ApproximateNumberOfMessagesVisible',
      'JobOverdue',
      'JobOverdue',
    ];
    expect(alarms).toEqual(metrics.map((name) => [name, [outputs?.TopicArn]]));
  });

  it('names in its outputs all that a client needs, with ARNs that the Data API takes', () => {
    expect(outputs).toMatchObject({
      Deployment: 'Annals',
      Project: 'shop',
      TargetSchema: 'shop',
      Database: 'analytics',
    });
    for (const arn of [outputs?.ClusterArn, outputs?.SecretArn, outputs?.LoaderSecretArn]) {
      expect(arn?.replace('aws:', 'aws-us-gov:').replace('us-east-1', 'ap-southeast-2').length).toBeLessThanOrEqual(
        100,
      );
    }
    expect(only('Lambda::Url').AuthType).toBe('AWS_IAM');
  });

  it('lets only the approvals role add to the table, and nobody change or delete history', () => {
    expect(rolesThatMay(/^dynamodb:PutItem/)).toEqual(['ServiceApprovalsRole']);
    expect(
      rolesThatMay(/^dynamodb:(?!PutItem|Query|(Update|Describe)Table$)|^s3:(?!Get|List|PutObject$|Abort)|\*/),
    ).toEqual([]);
    expect(rolesThatMay(/^dynamodb:UpdateTable|^rds:|^cloudformation:/)).toEqual(['StorageRollbackRole']);
    expect(rolesThatMay(/^s3:PutObject/)).toEqual(['ServiceRunRole']);
  });

  it('keeps the master secret from all but the function that makes the logins', () => {
    const master = cloud.ofType('SecretsManager::Secret').find(({ id }) => id.includes('Master'));
    expect(rolesThatMay(/^secretsmanager:/, master?.arn)).toEqual(['ServiceLoginsFunctionRole']);
    expect(rolesThatMay(/^secretsmanager:/, outputs?.SecretArn)).toContain('ServiceRunRole');
  });

  it('lets nothing invoke the function whose approvals count as verified', () => {
    const signed = only('Lambda::Url').TargetFunctionArn;
    expect(signed).toContain('SignedApprovals');
    expect(rolesThatMay(/^lambda:/, signed)).toEqual([]);
    expect(cloud.ofType('Lambda::Permission').filter(({ properties }) => properties.FunctionName === signed)).toEqual(
      [],
    );
  });
});

it("is clean under cdk-nag's AwsSolutions pack", () => {
  expect(new AwsSolutionsChecks(app).validateScope(app).violations).toEqual([]);
});

describe('a bad project fails the synth', () => {
  const synthOf = (files: Record<string, string>) => () => {
    const project = scratchFolder({ 'dbt_project.yml': 'name: shop', 'models/one.sql': 'select 1', ...files });
    const bad = testApp({ project });
    onTestFinished(bad.remove);
    addStacks(bad.app);
  };

  it('with the file and line of the fault', () => {
    expect(synthOf({ 'models/two.sql': "select *\nfrom {{ ref('onee') }}" })).toThrow(/models\/two\.sql:2: .*onee/);
  });

  it('naming each job that cannot work', () => {
    const jobs = `jobs:
      idle: {command: snapshot}
      unix: {schedule: "0 2 * * 1"}
      endless: {timeout: 200h}
      later: {command: snapshot, enabled: false}`;
    expect(synthOf({ 'annals.yml': jobs })).toThrow(
      /job idle: .*nothing for snapshot to do.*\n.*job endless: .*7 days.\n.*job unix: .*Write cron\(0 2 \? \* MON \*\)\.$/,
    );
  });
});
