import { CustomResource, Duration, aws_iam as iam, type aws_lambda as lambda, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import type { ProtectedResource, RollbackEnvironment } from '../aws/rollback.js';
import { codeOf, createFunction } from './functions.js';
import { allow, allowKey } from './grants.js';
import { resourcesOf } from './resources-of.js';
import type { Storage } from './storage.js';

/** What the table and the cluster need, and what is quick to make. The rest of the storage comes after them. */
const MADE_FIRST = /^AWS::(KMS::Key|SecretsManager::Secret|S3::Bucket|Glue::Database|EC2::\w+|RDS::DBSubnetGroup)$/;

/**
 * Lets CloudFormation roll back a failed creation, although the stack, the table, the cluster and the user
 * pool are protected from their first moment. Each has a custom resource that is made right after it. A rollback deletes that one first, which
 * lifts the protection. Nothing else is made in between, so no other failure can separate the two.
 */
export class Rollback extends Construct {
  readonly #function: lambda.Function;
  readonly #role: iam.Role;
  /** Once it exists, a rollback can lift every protection. */
  readonly #last: Construct;

  constructor(storage: Storage) {
    const resources = resourcesOf(storage);
    super(storage, 'Rollback');
    const stack = Stack.of(this);
    const environment: RollbackEnvironment = {
      ANNALS_STACK_ID: stack.stackId,
      ANNALS_SERVICES_DOMAIN: `${stack.region}.${stack.urlSuffix}`,
    };
    this.#role = new iam.Role(this, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
    allow(this.#role, ['cloudformation:DescribeStackEvents'], stack.stackId);
    this.#function = createFunction(this, 'Function', {
      description: 'annals: lifts the protection of what a failed deployment has just created',
      code: codeOf(this, 'rollback'),
      role: this.#role,
      timeout: Duration.minutes(5),
      environment,
    });

    const first = resources.filter(({ cfnResourceType }) => MADE_FIRST.test(cfnResourceType));
    if (stack.terminationProtection) allow(this.#role, ['cloudformation:UpdateTerminationProtection'], stack.stackId);
    const start = stack.terminationProtection ? this.#lift({ Kind: 'stack', Id: stack.stackId }) : this.#function;
    for (const resource of first) resource.node.addDependency(start);

    const { table, access, bucket, archivePrefix, key, userPool } = storage;
    const archive = { Bucket: bucket.bucketName, Prefix: archivePrefix };
    const tablePolicy = new iam.Policy(this, 'TablePolicy', { roles: [this.#role] });
    allow(tablePolicy, ['s3:ListBucket'], bucket.bucketArn);
    allow(tablePolicy, ['dynamodb:UpdateTable', 'dynamodb:DescribeTable'], table.tableArn);
    allowKey(tablePolicy, key, 'dynamodb', ['kms:Decrypt']);
    table.node.addDependency(start, ...first);
    this.#last = this.#lift({ Kind: 'table', Id: table.tableName, ...archive }, tablePolicy);

    const cluster = resources.find(({ cfnResourceType }) => cfnResourceType === 'AWS::RDS::DBCluster');
    if (cluster) {
      const clusterPolicy = new iam.Policy(this, 'ClusterPolicy', { roles: [this.#role] });
      allow(clusterPolicy, ['rds:ModifyDBCluster'], access.cluster.clusterArn);
      cluster.node.addDependency(this.#last);
      this.#last = this.#lift({ Kind: 'cluster', Id: cluster.ref, ...archive }, clusterPolicy);
    }
    const pool = resources.find(({ cfnResourceType }) => cfnResourceType === 'AWS::Cognito::UserPool');
    if (pool && userPool) {
      const poolPolicy = new iam.Policy(this, 'PoolPolicy', { roles: [this.#role] });
      allow(poolPolicy, ['cognito-idp:ListUsers', 'cognito-idp:UpdateUserPool'], userPool.userPoolArn);
      pool.node.addDependency(this.#last);
      this.#last = this.#lift({ Kind: 'pool', Id: pool.ref }, poolPolicy);
    }
    const earlier = [...first, table.node.defaultChild, cluster, pool];
    for (const resource of resources) if (!earlier.includes(resource)) resource.node.addDependency(this.#last);
  }

  /** Makes the resources of `scope` wait for the protected ones. Roles cannot, since a grant may put them in the key's policy. */
  precede(scope: Construct): void {
    for (const resource of resourcesOf(scope)) {
      if (resource.cfnResourceType !== iam.CfnRole.CFN_RESOURCE_TYPE_NAME) resource.node.addDependency(this.#last);
    }
  }

  #lift(properties: ProtectedResource, ...dependencies: Construct[]): Construct {
    const resource = new CustomResource(this, `Lift-${properties.Kind}`, {
      resourceType: 'Custom::AnnalsRollback',
      serviceToken: this.#function.functionArn,
      serviceTimeout: Duration.minutes(6),
      properties,
      // So the function is invoked for no deletion but a rollback's.
      removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
    });
    resource.node.addDependency(...dependencies);
    return resource;
  }
}
