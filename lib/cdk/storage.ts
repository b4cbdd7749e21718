import {
  type aws_cognito as cognito,
  Duration,
  aws_dynamodb as dynamodb,
  aws_glue as glue,
  aws_kms as kms,
  RemovalPolicy,
  Stack,
  aws_s3 as s3,
} from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { acknowledge } from './acknowledge.js';
import { badProps } from './bad-props.js';
import { createCluster, type DatabaseAccess, useCluster } from './cluster.js';
import { consolePropsOf } from './console/props.js';
import { createUserPool } from './console/user-pool.js';
import { shortId } from './names.js';
import type { StorageProps } from './props.js';
import { resourcesOf } from './resources-of.js';

/** All that holds history. A changed id here would replace a resource and orphan its data: a test pins them. */
export class Storage extends Construct {
  readonly key: kms.IKey;
  readonly access: DatabaseAccess;
  readonly bucket: s3.IBucket;
  readonly archivePrefix: string;
  readonly table: dynamodb.ITable;
  /** Unless `glue` is false. Runs fill it. It is retained for the views that people add. */
  readonly glueDatabaseName: string | undefined;
  /** Where people sign in to a console that has no issuer of its own. */
  readonly userPool: cognito.UserPool | undefined;

  constructor(scope: Construct, props: StorageProps) {
    super(scope, 'Storage');
    const fault = propsFault(props);
    if (fault) throw badProps(scope, fault);

    this.key = props.encryptionKey ?? new kms.Key(this, 'Key', { enableKeyRotation: true });
    this.access = props.cluster ? useCluster(this, props.cluster, props) : createCluster(this, props, this.key);
    this.bucket = props.bucket ?? this.#createBucket(props.objectLockRetention);
    this.archivePrefix = props.archivePrefix ?? 'annals';
    this.table = new dynamodb.Table(this, 'Approvals', {
      partitionKey: { name: 'pk', type: dynamodb.AttributeType.STRING },
      sortKey: { name: 'sk', type: dynamodb.AttributeType.STRING },
      billingMode: dynamodb.BillingMode.PAY_PER_REQUEST,
      encryption: dynamodb.TableEncryption.CUSTOMER_MANAGED,
      encryptionKey: this.key,
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
      deletionProtection: true,
    });
    this.glueDatabaseName = props.glue === false ? undefined : this.#createCatalogue();
    const consoleProps = consolePropsOf(props.console);
    this.userPool = consoleProps && !consoleProps.oidc ? createUserPool(this) : undefined;

    // The network too, which the cluster cannot do without. Rules that `connections` adds later come and go as usual.
    // Only the rollback of the deployment that created a resource deletes it.
    for (const resource of resourcesOf(this)) resource.applyRemovalPolicy(RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE);
  }

  #createCatalogue(): string {
    const name = `annals_${shortId(this)}`;
    new glue.CfnDatabase(this, 'Catalogue', {
      catalogId: Stack.of(this).account,
      databaseInput: { name, description: 'annals: the history in the archive, for Athena' },
    });
    return name;
  }

  #createBucket(retention: s3.ObjectLockRetention | undefined): s3.IBucket {
    const bucket = new s3.Bucket(this, 'Archive', {
      versioned: true,
      encryptionKey: this.key,
      bucketKeyEnabled: true,
      blockPublicAccess: s3.BlockPublicAccess.BLOCK_ALL,
      enforceSSL: true,
      objectLockDefaultRetention: retention,
      lifecycleRules: [{ abortIncompleteMultipartUploadAfter: Duration.days(7) }],
    });
    acknowledge(bucket, {
      S1: 'The archive is hash-chained and versioned, so changes show. To log reads too, pass a bucket of your own.',
    });
    return bucket;
  }
}

/** A prop that would be ignored is an error. */
function propsFault(props: StorageProps): string | undefined {
  const given = (...names: (keyof StorageProps)[]): string | undefined =>
    names.find((name) => props[name] !== undefined);
  const forNewCluster = given('vpc', 'vpcSubnets', 'capacity', 'restoreFrom');
  if (props.cluster && forNewCluster) return `${forNewCluster} shapes a new cluster, so it cannot go with cluster.`;
  const forExistingCluster = given('secret', 'database');
  if (!props.cluster && forExistingCluster)
    return `${forExistingCluster} goes with an existing cluster: give cluster too.`;
  if (props.vpcSubnets && !props.vpc) return 'vpcSubnets needs vpc.';
  if (props.capacity?.pauseAfter && props.capacity.minAcu) return 'A cluster pauses only when capacity.minAcu is 0.';
  if (props.bucket && props.objectLockRetention) {
    return 'objectLockRetention shapes a new bucket. Set the retention on your own bucket instead.';
  }
  if (props.archivePrefix !== undefined && !/^[\w=-][\w.=-]*(\/[\w=-][\w.=-]*)*$/.test(props.archivePrefix)) {
    return 'archivePrefix must be a path such as history/prod, with no slash at either end.';
  }
  return undefined;
}
