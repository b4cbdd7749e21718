import { Duration, aws_ec2 as ec2, type aws_kms as kms, aws_rds as rds, Stack, Token } from 'aws-cdk-lib';
import { type ISecret, Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { acknowledge } from './acknowledge.js';
import { badProps } from './bad-props.js';
import { shortId } from './names.js';
import type { StorageProps } from './props.js';
import { RestoredCluster } from './restored-cluster.js';

const DATABASE = 'analytics';

export interface DatabaseAccess {
  readonly cluster: rds.IDatabaseCluster;
  readonly database: string;
  /** The login that runs use. */
  readonly secret: ISecret;
  /** On a cluster of our own. */
  readonly logins?: { readonly master: ISecret; readonly loader: ISecret; readonly reader: ISecret };
}

export function createCluster(scope: Construct, props: StorageProps, key: kms.IKey): DatabaseAccess {
  const { minAcu = 0, maxAcu = 16, pauseAfter } = props.capacity ?? {};
  const master = createLogin(scope, 'Master', key);
  const settings: rds.DatabaseClusterProps = {
    clusterIdentifier: firstClusterName(scope),
    engine: rds.DatabaseClusterEngine.auroraPostgres({ version: rds.AuroraPostgresEngineVersion.VER_18_6 }),
    writer: rds.ClusterInstance.serverlessV2('Writer', { publiclyAccessible: false }),
    serverlessV2MinCapacity: minAcu,
    serverlessV2MaxCapacity: maxAcu,
    serverlessV2AutoPauseDuration: pauseAfter,
    vpc: props.vpc ?? createVpc(scope),
    vpcSubnets: props.vpcSubnets ?? {},
    credentials: rds.Credentials.fromSecret(master, 'annals_master'),
    defaultDatabaseName: DATABASE,
    enableDataApi: true,
    iamAuthentication: true,
    storageEncryptionKey: key,
    backup: { retention: Duration.days(14) },
    deletionProtection: true,
  };
  const cluster =
    props.restoreFrom === undefined
      ? new rds.DatabaseCluster(scope, 'Cluster', settings)
      : new RestoredCluster(scope, 'Cluster', settings, props.restoreFrom);
  acknowledge(cluster, {
    RDS11: 'The port is reachable only from what `connections` admits; another number would hide nothing.',
  });
  const attached = (name: string): ISecret => createLogin(scope, name, key).attach(cluster);
  return {
    cluster,
    database: DATABASE,
    secret: attached('Run'),
    logins: { master, loader: attached('Loader'), reader: attached('Reader') },
  };
}

/** The Data API takes ARNs of at most 100 characters, which generated names can pass. */
export function firstClusterName(scope: Construct): string {
  return `annals-${shortId(scope)}`;
}

function createVpc(scope: Construct): ec2.IVpc {
  const vpc = new ec2.Vpc(scope, 'Vpc', {
    maxAzs: 2,
    natGateways: 0,
    subnetConfiguration: [{ name: 'Database', subnetType: ec2.SubnetType.PRIVATE_ISOLATED, cidrMask: 24 }],
    // It would take a custom resource, and nothing is in the default group.
    restrictDefaultSecurityGroup: false,
  });
  acknowledge(vpc, { VPC7: 'The VPC has no gateway and holds only the cluster, which is reached by the Data API.' });
  return vpc;
}

export function createLogin(scope: Construct, name: string, key: kms.IKey): Secret {
  const role = name.toLowerCase();
  const secret = new Secret(scope, `${name}Secret`, {
    secretName: `annals/${shortId(scope)}/${role}`,
    encryptionKey: key,
    // A change here makes CloudFormation generate a new password.
    generateSecretString: {
      secretStringTemplate: JSON.stringify({ username: `annals_${role}` }),
      generateStringKey: 'password',
      passwordLength: 40,
      excludePunctuation: true,
    },
  });
  acknowledge(secret, {
    SMG4: 'Rotation needs a function in the VPC and a paid endpoint. The runbooks say how to change a password.',
  });
  return secret;
}

export function useCluster(scope: Construct, cluster: rds.IDatabaseCluster, props: StorageProps): DatabaseAccess {
  const { secret, database } = props;
  if (!secret || !database) throw badProps(scope, 'An existing cluster needs secret and database too.');
  const stack = Stack.of(scope);
  const master = cluster instanceof rds.DatabaseCluster ? cluster.secret : undefined;
  if (master && [master, master.node.scope].includes(secret)) {
    throw badProps(
      scope,
      "secret is the cluster's master secret. Give runs a database role of their own, with its own secret.",
    );
  }
  if (!secret.secretFullArn)
    throw badProps(scope, 'The Data API needs the whole ARN of secret. Use Secret.fromSecretCompleteArn.');
  if (cluster.engine && cluster.engine.engineType !== 'aurora-postgresql') {
    throw badProps(scope, `cluster runs ${cluster.engine.engineType}, and annals needs Aurora PostgreSQL.`);
  }
  for (const part of ['account', 'region'] as const) {
    const [theirs, ours] = [cluster.env[part], stack[part]];
    if (!Token.isUnresolved(theirs) && !Token.isUnresolved(ours) && theirs !== ours) {
      throw badProps(
        scope,
        `cluster is in the ${part} ${theirs}, and the Data API serves only callers in that ${part}.`,
      );
    }
  }
  const resource = cluster.node.defaultChild;
  if (resource instanceof rds.CfnDBCluster) {
    // Checked at the end, since a later grant can still switch it on.
    scope.node.addValidation({
      validate: () => (stack.resolve(resource.enableHttpEndpoint) ? [] : ['cluster needs enableDataApi: true.']),
    });
  }
  return { cluster, database, secret };
}
