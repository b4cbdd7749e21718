import {
  CfnOutput,
  Duration,
  aws_lambda_destinations as destinations,
  aws_iam as iam,
  aws_lambda as lambda,
  Stack,
  aws_sns as sns,
  aws_sqs as sqs,
} from 'aws-cdk-lib';
import { Construct } from 'constructs';
import type { RunEnvironment, StoresEnvironment } from '../aws/environment.js';
import type { Outputs } from '../aws/outputs.js';
import { ONCE, scheduledJobs } from '../aws/schedule.js';
import { trackedSchema } from '../history/tracked.js';
import { resultsBeside } from '../project/dbt/read-build.js';
import { gitCommitOf } from '../project/git-commit.js';
import { s3ObjectAt } from '../stores/objects/s3-object.js';
import { acknowledge } from './acknowledge.js';
import { WebConsole } from './console/console.js';
import { consolePropsOf } from './console/props.js';
import { grantEnvSecrets, grantWebhookSecrets } from './env-secrets.js';
import { codeOf, createFunction } from './functions.js';
import { allow, allowApprovals, allowArchive, allowCatalogue, allowDatabase, allowObject } from './grants.js';
import { sendLineage } from './lineage.js';
import { Logins } from './logins.js';
import { LongRuns, stateMachineArnOf } from './long-runs.js';
import { Monitoring } from './monitoring.js';
import { deploymentName, pathInStack } from './names.js';
import type { ServiceProps } from './props.js';
import type { ParsedProject } from './read-project.js';
import { RestoredCluster } from './restored-cluster.js';
import { Schedules } from './schedules.js';
import type { Storage } from './storage.js';
import { createTransfers } from './transfers.js';

/** All that holds no data: functions, schedules and alarms. It can be destroyed and deployed again at will. */
export class Service extends Construct {
  readonly deployment: string;
  readonly topic: sns.ITopic;
  readonly deadLetters: sqs.IQueue;
  readonly run: lambda.Function;
  readonly transfer: lambda.Function | undefined;
  readonly approvalsUrl: lambda.FunctionUrl;
  readonly console: WebConsole | undefined;
  readonly monitoring: Monitoring;
  readonly #storage: Storage;
  readonly #project: ParsedProject;

  constructor(scope: Construct, storage: Storage, project: ParsedProject, props: ServiceProps = {}) {
    super(scope, 'Service');
    this.#storage = storage;
    this.#project = project;
    this.deployment = deploymentName(scope);
    this.topic = props.alarmTopic ?? this.#createTopic();
    for (const address of new Set(project.notify)) this.#subscribe(address);
    this.deadLetters = new sqs.Queue(this, 'DeadLetters', { retentionPeriod: Duration.days(14), enforceSSL: true });
    acknowledge(this.deadLetters, { SQS3: 'This is the dead-letter queue.' });

    const consoleProps = consolePropsOf(props.console);
    this.console = consoleProps && new WebConsole(this, storage, consoleProps);
    const { direct, signed, ofConsole, url } = this.#createApprovals();
    const consoleFunction = ofConsole && this.console?.serve(project, ofConsole);
    this.approvalsUrl = url;
    this.transfer = createTransfers(this, { storage, project, environment: this.#storesEnvironment() }, props);
    this.run = this.#createRun(direct);
    grantEnvSecrets(this.run, project.manifest, props);
    for (const approvals of [direct, signed, ofConsole]) {
      if (approvals) grantWebhookSecrets(approvals, project.manifest, props);
    }
    if (props.lineage) sendLineage(this.run, storage, props.lineage);
    const { stateMachine } = new LongRuns(this, this.run, this.deadLetters);

    const jobs = scheduledJobs(project.manifest);
    const schedules = new Schedules(this, jobs, this.run, this.deadLetters);
    const { cluster, database, secret, logins } = storage.access;
    const consoleLogin = this.console && {
      login: this.console.login,
      trackedSchema: trackedSchema(project.manifest.target.schema),
    };
    if (logins) new Logins(this, storage, logins, consoleLogin);
    this.monitoring = new Monitoring(this, {
      deployment: this.deployment,
      jobs: jobs.filter(({ enabled, schedule }) => enabled && !ONCE.test(schedule)),
      hasWebhooks: Boolean(project.manifest.webhooks?.length),
      topic: this.topic,
      deadLetters: this.deadLetters,
    });
    // A rate fires as soon as it is created. Its run needs the rest, and must not write to stores that are then rolled back.
    schedules.node.addDependency(...this.node.children.filter((child) => child !== schedules));

    this.#output(scope, {
      Deployment: this.deployment,
      Project: project.manifest.project,
      TargetSchema: project.manifest.target.schema,
      RunFunctionName: this.run.functionName,
      ApprovalsFunctionName: direct.functionName,
      TransferFunctionName: this.transfer?.functionName,
      ApprovalsUrl: url.url,
      StateMachineArn: stateMachine.stateMachineArn,
      ClusterArn: cluster.clusterArn,
      SecretArn: secret.secretArn,
      Database: database,
      BucketName: storage.bucket.bucketName,
      ArchivePrefix: storage.archivePrefix,
      GlueDatabaseName: storage.glueDatabaseName,
      ApprovalsTableName: storage.table.tableName,
      TopicArn: this.topic.topicArn,
      DeadLetterQueueUrl: this.deadLetters.queueUrl,
      LoaderSecretArn: logins?.loader.secretArn,
      ReaderSecretArn: logins?.reader.secretArn,
      ConsoleUrl: this.console?.url,
      ConsoleCallbackUrl: this.console?.callbackUrl,
      ConsoleFunctionName: consoleFunction?.functionName,
      ConsoleSecretArn: this.console?.login.secretArn,
      UserPoolId: storage.userPool?.userPoolId,
    });
  }

  #createTopic(): sns.ITopic {
    const topic = new sns.Topic(this, 'Topic', { displayName: 'annals', enforceSSL: true });
    // A topic's own policy replaces the default one, which is what lets alarms publish.
    topic.addToResourcePolicy(
      new iam.PolicyStatement({
        sid: 'Alarms',
        principals: [new iam.ServicePrincipal('cloudwatch.amazonaws.com')],
        actions: ['sns:Publish'],
        resources: [topic.topicArn],
        conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(this).account } },
      }),
    );
    return topic;
  }

  #subscribe(endpoint: string): void {
    new sns.Subscription(this, `Notify-${endpoint}`, {
      topic: this.topic,
      protocol: sns.SubscriptionProtocol.EMAIL,
      endpoint,
    });
  }

  /** A function for each way in, because a handler cannot tell a request through its URL from an invoke that imitates one. */
  #createApprovals(): {
    direct: lambda.Function;
    signed: lambda.Function;
    ofConsole?: lambda.Function;
    url: lambda.FunctionUrl;
  } {
    const role = new iam.Role(this, 'ApprovalsRole', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
    allowDatabase(role, this.#storage, this.#storage.access.secret);
    allowApprovals(role, this.#storage, 'append');
    // Only the run function may write the archive, and the state machine has it archive each decision.
    allow(role, ['states:StartExecution'], stateMachineArnOf(this));
    const shared = {
      code: codeOf(this, 'approvals', this.#project),
      role,
      memorySize: 512,
      // Long enough to wake the cluster.
      timeout: Duration.minutes(5),
      environment: { ...this.#storesEnvironment(), ANNALS_STATE_MACHINE_ARN: stateMachineArnOf(this) },
    };
    const direct = createFunction(this, 'Approvals', {
      ...shared,
      description: 'annals: records unverified approvals',
    });
    const signed = createFunction(this, 'SignedApprovals', {
      ...shared,
      description: 'annals: records verified approvals; allow no invoke but through its URL',
      handler: 'index.urlHandler',
    });
    const ofConsole =
      this.console &&
      createFunction(this, 'ConsoleApprovals', {
        ...shared,
        description: "annals: records the console's verified approvals",
        handler: 'index.consoleHandler',
      });
    return { direct, signed, ofConsole, url: signed.addFunctionUrl({ authType: lambda.FunctionUrlAuthType.AWS_IAM }) };
  }

  #createRun(approvals: lambda.IFunction): lambda.Function {
    const { access, glueDatabaseName } = this.#storage;
    const gitCommit = gitCommitOf(this.#project.root);
    const environment: Omit<RunEnvironment, 'ANNALS_ENV_SECRETS'> = {
      ...this.#storesEnvironment(),
      ANNALS_APPROVALS_FUNCTION: approvals.functionName,
      ANNALS_STATE_MACHINE_ARN: stateMachineArnOf(this),
      ANNALS_TOPIC_ARN: this.topic.topicArn,
      ...(glueDatabaseName && { ANNALS_GLUE_DATABASE: glueDatabaseName }),
      ...(access.cluster instanceof RestoredCluster && { ANNALS_CLUSTER_IS_RESTORED: 'true' }),
      ...(this.transfer && { ANNALS_TRANSFER_FUNCTION: this.transfer.functionName }),
      ...(gitCommit && { ANNALS_GIT_COMMIT: gitCommit }),
    };
    const run = createFunction(this, 'Run', {
      description: 'annals: runs the project',
      code: codeOf(this, 'run', this.#project),
      memorySize: 1024,
      timeout: Duration.minutes(15),
      environment,
      onFailure: new destinations.SqsDestination(this.deadLetters),
    });
    allowDatabase(run, this.#storage, access.secret);
    allowArchive(run, this.#storage, 'append');
    allowCatalogue(run, this.#storage, 'write');
    allowApprovals(run, this.#storage, 'read');
    for (const { manifest } of Object.values(this.#project.manifest.jobs)) {
      const places = manifest === undefined ? [] : [manifest, resultsBeside(manifest)];
      for (const object of places.flatMap((place) => s3ObjectAt(place) ?? [])) allowObject(run, object);
    }
    allow(run, ['lambda:InvokeFunction'], approvals.functionArn);
    if (this.transfer) allow(run, ['lambda:InvokeFunction'], this.transfer.functionArn);
    allow(run, ['states:StartExecution'], environment.ANNALS_STATE_MACHINE_ARN);
    allow(run, ['events:PutEvents'], Stack.of(this).formatArn({ service: 'events', resource: 'event-bus/default' }));
    this.topic.grantPublish(run);
    if (run.role) acknowledge(run.role, { IAM5: "The wildcards are the archive's own folder and Glue database." });
    return run;
  }

  #storesEnvironment(): StoresEnvironment {
    const { access, bucket, archivePrefix, table } = this.#storage;
    return {
      ANNALS_DEPLOYMENT: this.deployment,
      ANNALS_CLUSTER_ARN: access.cluster.clusterArn,
      ANNALS_SECRET_ARN: access.secret.secretArn,
      ANNALS_DATABASE: access.database,
      ANNALS_BUCKET: bucket.bucketName,
      ANNALS_ARCHIVE_PREFIX: archivePrefix,
      ANNALS_APPROVALS_TABLE: table.tableName,
      ...(this.console && { ANNALS_CONSOLE_URL: this.console.url }),
    };
  }

  #output(scope: Construct, outputs: Outputs): void {
    const prefix = pathInStack(scope)
      .join('')
      .replace(/[^A-Za-z0-9]/g, '');
    const group = new Construct(this, 'Outputs');
    for (const [name, value] of Object.entries(outputs)) {
      if (value !== undefined) new CfnOutput(group, name, { key: prefix + name, value });
    }
  }
}
