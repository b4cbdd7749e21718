import type { Duration, aws_ec2 as ec2, aws_kms as kms, aws_rds as rds, aws_s3 as s3 } from 'aws-cdk-lib';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { ConsoleProps } from './console/props.js';
import type { TransferConnection } from './transfer-connection.js';

export interface ProjectProps {
  /**
   * The dbt project's folder. It is parsed at synth, and becomes part of the functions' code. So do the values that its
   * templates read with `env_var`, except those of secret variables.
   */
  readonly project: string;
  /**
   * As `--vars`. They are deployed with the project, so keep secrets out of them. One that annals takes for a secret
   * is left out, and needs `envSecrets`.
   * @default - those of dbt_project.yml
   */
  readonly vars?: Readonly<Record<string, unknown>>;
  /**
   * `target.name` in templates. profiles.yml is never read.
   * @default default
   */
  readonly targetName?: string;
  /**
   * The schema that models are built in. With the project's name it identifies the history, so do not change it.
   * @default - `schema` of annals.yml, else analytics
   */
  readonly targetSchema?: string;
}

export interface Capacity {
  /** @default 0, which lets the cluster pause */
  readonly minAcu?: number;
  /** @default 16 */
  readonly maxAcu?: number;
  /** @default - five minutes */
  readonly pauseAfter?: Duration;
}

/** A cluster snapshot, or a cluster at a time such as `2030-01-31T02:00:00Z`, by default the latest that it can go back to. */
export type Backup = { readonly snapshot: string } | { readonly cluster: string; readonly time?: string };

interface WithConsole {
  /**
   * Deploys the console. With `true`, people sign in at a new Cognito user pool.
   * @default false
   */
  readonly console?: boolean | ConsoleProps;
}

export interface StorageProps extends WithConsole {
  /**
   * Aurora PostgreSQL 15 or later, with the Data API on, in this account and region. Needs `secret` and `database`.
   * @default - a new Serverless v2 cluster
   */
  readonly cluster?: rds.IDatabaseCluster;
  /**
   * The `username` and `password` of a role for annals on `cluster`, never the master's. Import it by its complete ARN,
   * and with its `encryptionKey` if it has one. For sources that `app_owner` creates in the schema `app`:
   *
   * ```sql
   * create role annals login password '…';
   * grant connect, temporary, create on database warehouse to annals;
   * grant usage on schema app to annals;
   * grant select on all tables in schema app to annals;
   * alter default privileges for role app_owner in schema app grant select on tables to annals;
   * ```
   */
  readonly secret?: ISecret;
  /** The database on `cluster`. */
  readonly database?: string;
  /**
   * Where a new cluster goes. The functions stay outside any VPC.
   * @default - a new VPC of two isolated subnets
   */
  readonly vpc?: ec2.IVpc;
  /** @default - the private subnets of `vpc`, else its isolated ones */
  readonly vpcSubnets?: ec2.SubnetSelection;
  /** The size of a new cluster, and when it pauses. */
  readonly capacity?: Capacity;
  /**
   * Restores a backup as a new cluster, and moves the deployment to it. The earlier cluster is retained. Follow "Restore
   * the cluster from a backup" in docs/guides/recover.md, and keep the prop afterwards.
   * @default - an empty cluster
   */
  readonly restoreFrom?: Backup;
  /**
   * Makes a Glue database in which Athena reads the archive. Turn it off where Lake Formation refuses it.
   * @default true
   */
  readonly glue?: boolean;
  /**
   * For the archive. It should be versioned. Import it with its `encryptionKey` if it has one.
   * @default - a new bucket
   */
  readonly bucket?: s3.IBucket;
  /**
   * The archive's folder in the bucket. Deployments that share a bucket need one each. Do not change it once there is history.
   * @default annals
   */
  readonly archivePrefix?: string;
  /**
   * Object Lock on a new bucket. It can never be switched off, and in compliance mode it rules out `erase`.
   * @default - none
   */
  readonly objectLockRetention?: s3.ObjectLockRetention;
  /**
   * Encrypts all that the construct creates to hold data. Do not replace it: a cluster cannot change its key.
   * Its policy must let IAM grant its use, as the default policy does.
   * @default - a new key
   */
  readonly encryptionKey?: kms.IKey;
}

export interface TransferProps {
  /**
   * Where the connections of annals.yml lead, by name.
   * @default - for PostgreSQL a new secret to put the URL in, and for DynamoDB the tables of those names in this account
   */
  readonly transferConnections?: Readonly<Record<string, TransferConnection>>;
  /**
   * For a database that a URL reaches only from inside. The transfer function alone goes there, and needs NAT or
   * these endpoints: `rds-data`, `secretsmanager` for a connection by URL, and `s3` and `dynamodb` if transfers use them.
   * @default - none
   */
  readonly transferVpc?: ec2.IVpc;
  /** @default - the private subnets of `transferVpc` */
  readonly transferVpcSubnets?: ec2.SubnetSelection;
}

export interface LineageProps {
  /** As `OPENLINEAGE_URL`. It is in the template, so keep tokens out of it. */
  readonly url: string;
  /** @default api/v1/lineage */
  readonly endpoint?: string;
  /**
   * The namespace of the jobs.
   * @default annals
   */
  readonly namespace?: string;
  /** Holds the bearer token as plain text. */
  readonly apiKey?: ISecret;
}

export interface ServiceProps extends TransferProps, WithConsole {
  /**
   * For each secret variable that the project reads with `env_var`, and each `url_env` of `notify`, a secret that holds
   * its value as plain text. They are read at each invocation, and one that cannot be read fails the nodes that use it.
   * @default - none, and the synth fails if the project reads one
   */
  readonly envSecrets?: Readonly<Record<string, ISecret>>;
  /**
   * A catalogue that takes OpenLineage events.
   * @default - none
   */
  readonly lineage?: LineageProps;
  /**
   * Gets the alarms, and each run's events as one text, whose attribute `types` can filter them. Its policy must let
   * CloudWatch publish.
   * @default - a new topic
   */
  readonly alarmTopic?: ITopic;
}

export interface AnnalsProps extends ProjectProps, StorageProps, ServiceProps {}
