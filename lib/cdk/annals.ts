import type {
  aws_cloudwatch as cloudwatch,
  aws_cognito as cognito,
  aws_dynamodb as dynamodb,
  aws_ec2 as ec2,
  aws_iam as iam,
  aws_lambda as lambda,
  aws_rds as rds,
  aws_s3 as s3,
  aws_secretsmanager as secretsmanager,
  aws_sns as sns,
} from 'aws-cdk-lib';
import { Stack } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { badProps } from './bad-props.js';
import { checkPropNames } from './checks/props.js';
import { allow, allowApprovals, allowArchive, allowCatalogue, allowDatabase } from './grants.js';
import type { AnnalsProps } from './props.js';
import { readProject } from './read-project.js';
import { Rollback } from './rollback.js';
import { Service } from './service.js';
import { Storage } from './storage.js';

/**
 * Runs a dbt project on a schedule and keeps its history. What holds data is retained when the stack is destroyed.
 * Its resources are named after its path: do not rename or move it once it is deployed.
 *
 * @example
 * const history = new Annals(this, 'History', { project: 'analytics' });
 * history.grantApprove(controllers);
 */
export class Annals extends Construct implements ec2.IConnectable {
  /** The one that the construct made, or was given. */
  readonly cluster: rds.IDatabaseCluster;
  /** The cluster's. Admit loaders and BI tools with `connections.allowDefaultPortFrom(peer)`. */
  readonly connections: ec2.Connections;
  /** A login that creates and fills source tables. Only on a cluster that the construct made. */
  readonly loaderSecret: secretsmanager.ISecret | undefined;
  /** A login that reads all that runs build, unless a node's `grants` leave it out. Only on a cluster that the construct made. */
  readonly readerSecret: secretsmanager.ISecret | undefined;
  /** Holds the archive. */
  readonly bucket: s3.IBucket;
  /** Only the approvals functions may write it. */
  readonly approvalsTable: dynamodb.ITable;
  /** Does a run for a payload such as `{"job": "nightly"}`. `{}` builds everything. */
  readonly runFunction: lambda.IFunction;
  /** Only if the project has transfers. In `transferVpc`, admit it to a database through its `connections`. */
  readonly transferFunction: lambda.IFunction | undefined;
  /** Takes decisions that are signed with SigV4, from those who have `grantApprove`. */
  readonly approvalsUrl: string;
  /** Only with `console`. */
  readonly consoleUrl: string | undefined;
  /** Only if `console` has no `oidc`. */
  readonly userPool: cognito.IUserPool | undefined;
  /** Gets the alarms and the events. The addresses of `notify` are subscribed to it. */
  readonly alarmTopic: sns.ITopic;
  /** `deployment` in events, and the dimension `Deployment` of metrics. */
  readonly deploymentName: string;
  readonly #storage: Storage;
  readonly #service: Service;

  constructor(scope: Construct, id: string, props: AnnalsProps) {
    super(scope, id);
    checkPropNames(this, props);
    const project = readProject(this, props);
    this.#storage = new Storage(this, props);
    this.#service = new Service(this, this.#storage, project, props);
    new Rollback(this.#storage).precede(this.#service);

    const { cluster, logins } = this.#storage.access;
    this.cluster = cluster;
    this.connections = cluster.connections;
    this.loaderSecret = logins?.loader;
    this.readerSecret = logins?.reader;
    this.bucket = this.#storage.bucket;
    this.approvalsTable = this.#storage.table;
    this.runFunction = this.#service.run;
    this.transferFunction = this.#service.transfer;
    this.approvalsUrl = this.#service.approvalsUrl.url;
    this.consoleUrl = this.#service.console?.url;
    this.userPool = this.#storage.userPool;
    this.alarmTopic = this.#service.topic;
    this.deploymentName = this.#service.deployment;
  }

  /** Where Athena finds the archive's tables and views. It throws if `glue` is false. */
  get glueDatabaseName(): string {
    const name = this.#storage.glueDatabaseName;
    if (!name) throw badProps(this, 'There is no Glue database, because glue is false.');
    return name;
  }

  /** Lets the grantee start runs. A run's result can quote rows in its error messages. */
  grantRun(grantee: iam.IGrantable): iam.Grant {
    return allow(grantee, ['lambda:InvokeFunction'], this.runFunction.functionArn);
  }

  /** Lets the grantee approve and revoke through the URL, which records its ARN, and in no other way. */
  grantApprove(grantee: iam.IGrantable): iam.Grant {
    return this.#service.approvalsUrl.grantInvokeUrl(grantee);
  }

  /**
   * Lets the grantee run the commands that only read with `--stack`, such as `versions`, `as-of`, `sql` and `serve`.
   * They see what `readerSecret` sees. It throws on a cluster of your own, which has no such login.
   */
  grantReadHistory(grantee: iam.IGrantable): iam.Grant {
    if (!this.readerSecret) {
      throw badProps(this, 'grantReadHistory needs a cluster that the construct made.');
    }
    allowDatabase(grantee, this.#storage, this.readerSecret);
    allowApprovals(grantee, this.#storage, 'read');
    allow(grantee, ['lambda:GetFunction'], this.runFunction.functionArn);
    return allow(grantee, ['cloudformation:DescribeStacks'], Stack.of(this).stackId);
  }

  /** Its objects, and its tables in Glue. To query them, the grantee also needs an Athena workgroup. */
  grantReadArchive(grantee: iam.IGrantable): iam.Grant {
    const objects = allowArchive(grantee, this.#storage, 'read');
    const tables = allowCatalogue(grantee, this.#storage, 'read');
    return tables ? objects.combine(tables) : objects;
  }

  /** The number of runs that succeeded. */
  metricRunsSucceeded(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.#service.monitoring.metric('RunsSucceeded', options);
  }

  /** The number of runs that ended with a failed node. */
  metricRunsFailed(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.#service.monitoring.metric('RunsFailed', options);
  }

  /** How long the longest run took. */
  metricRunSeconds(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.#service.monitoring.metric('RunSeconds', options);
  }

  /** The rows that runs opened. */
  metricRowsWritten(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.#service.monitoring.metric('RowsWritten', options);
  }

  /** The age of the oldest history that a run failed to archive, or 0. */
  metricArchiveLagSeconds(options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.#service.monitoring.metric('ArchiveLagSeconds', options);
  }
}
