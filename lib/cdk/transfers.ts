import {
  CfnOutput,
  Duration,
  aws_iam as iam,
  type aws_lambda as lambda,
  Stack,
  aws_secretsmanager as secretsmanager,
} from 'aws-cdk-lib';
import { Construct } from 'constructs';
import type { DeployedConnection, StoresEnvironment } from '../aws/environment.js';
import { didYouMean } from '../files/text/suggest.js';
import type { DynamoTable } from '../project/manifest.js';
import { placesOf, s3ObjectOf, transfersOf } from '../project/transfer.js';
import { acknowledge } from './acknowledge.js';
import { badProps } from './bad-props.js';
import { addressOf } from './cluster-address.js';
import { codeOf, createFunction } from './functions.js';
import { allow, allowDatabase, allowKey, allowObject, allowSecret } from './grants.js';
import type { TransferProps } from './props.js';
import type { ParsedProject } from './read-project.js';
import type { Storage } from './storage.js';
import type { TransferConnection } from './transfer-connection.js';

interface Deployment {
  readonly storage: Storage;
  readonly project: ParsedProject;
  readonly environment: StoresEnvironment;
}

type Destination = TransferConnection['destination'];

const DYNAMO_CALLS = ['dynamodb:DescribeTable', 'dynamodb:BatchWriteItem', 'dynamodb:Scan'];

/** Lambda's runtime has Amazon's certificate authorities, those of RDS among them, but Node does not load them. */
const AMAZON_AUTHORITIES = '/var/runtime/ca-cert.pem';

/** The one function that holds a driver and the rights to other stores, and the only one that may sit in a VPC. */
class Transfers extends Construct {
  readonly function: lambda.Function;

  constructor(scope: Construct, { storage, project, environment }: Deployment, props: TransferProps) {
    super(scope, 'Transfers');
    const { transferVpc: vpc, transferVpcSubnets: vpcSubnets } = props;
    this.function = createFunction(this, 'Transfer', {
      description: 'annals: does the transfers of a run',
      code: codeOf(this, 'transfer', project),
      memorySize: 2048,
      timeout: Duration.minutes(15),
      environment: { ...environment, NODE_EXTRA_CA_CERTS: AMAZON_AUTHORITIES },
      ...(vpc && { vpc, vpcSubnets }),
    });
    allowDatabase(this.function, storage, storage.access.secret);
    const { role } = this.function;
    if (vpc && role) {
      role.addManagedPolicy(iam.ManagedPolicy.fromAwsManagedPolicyName('service-role/AWSLambdaVPCAccessExecutionRole'));
      acknowledge(role, { IAM4: 'Lambda needs this policy to make its network interfaces.' });
    }

    const given = new Map(Object.entries(props.transferConnections ?? {}));
    const places = transfersOf(project.manifest).flatMap(placesOf);
    const deployed = new Map<string, DeployedConnection>();
    for (const place of places) {
      const object = place.kind === 'csv' && s3ObjectOf(place);
      if (object) allowObject(this.function, object);
      if (place.kind !== 'postgres' && place.kind !== 'dynamodb') continue;
      const { connection } = place;
      const destination = given.get(connection)?.destination;
      if (destination && (destination.type === 'dynamodb') !== (place.kind === 'dynamodb')) {
        throw badProps(
          this,
          `transferConnections: ${connection} has the type ${place.kind} in annals.yml, and ${destination.type} here.`,
        );
      }
      if (place.kind === 'dynamodb') {
        const known = deployed.get(connection);
        const tables = known?.type === 'dynamodb' ? known.tables : [];
        deployed.set(connection, {
          type: 'dynamodb',
          tables: [...tables, [place.label, this.#allowTable(place, destination)]],
        });
      } else if (!deployed.has(connection)) deployed.set(connection, this.#allowPostgres(connection, destination));
    }
    this.function.addEnvironment('ANNALS_CONNECTIONS', Stack.of(this).toJsonString(Object.fromEntries(deployed)));
  }

  #allowPostgres(connection: string, destination: Destination | undefined): DeployedConnection {
    if (destination?.type === 'data-api') {
      const { cluster, secret, database } = destination;
      allowDatabase(this.function, { access: { cluster } }, secret);
      return {
        type: 'data-api',
        resourceArn: cluster.clusterArn,
        secretArn: secret.secretArn,
        database,
        address: addressOf(cluster),
      };
    }
    const secret = destination?.type === 'url' ? destination.secret : this.#createSecret(connection);
    allowSecret(this.function, secret);
    return { type: 'url', secretArn: secret.secretArn };
  }

  /** So that a project deploys with no props at all. The transfer fails, naming the secret, until it holds the URL. */
  #createSecret(connection: string): secretsmanager.ISecret {
    const description = `annals: put the postgres:// URL of the connection ${connection} here`;
    const secret = new secretsmanager.Secret(this, `Connection-${connection}`, { description });
    acknowledge(secret, { SMG4: "It holds another database's login, which only that database's owner can rotate." });
    new CfnOutput(this, `Secret-${connection}`, { description, value: secret.secretArn });
    return secret;
  }

  /** Gives the table's real name. */
  #allowTable({ connection, label, region }: DynamoTable, destination: Destination | undefined): string {
    if (destination?.type !== 'dynamodb') {
      const arn = Stack.of(this).formatArn({ service: 'dynamodb', region, resource: 'table', resourceName: label });
      allow(this.function, DYNAMO_CALLS, arn);
      return label;
    }
    const table = Object.hasOwn(destination.tables, label) ? destination.tables[label] : undefined;
    if (!table)
      throw badProps(this, `transferConnections: ${connection} lacks the table ${label}, which a transfer writes.`);
    allow(this.function, DYNAMO_CALLS, table.tableArn);
    allowKey(this.function, table.encryptionKey, 'dynamodb', ['kms:Decrypt']);
    return table.tableName;
  }
}

/** Nothing for a project without transfers. A prop that would have no effect is an error. */
export function createTransfers(
  scope: Construct,
  deployment: Deployment,
  props: TransferProps,
): lambda.Function | undefined {
  const transfers = transfersOf(deployment.project.manifest);
  const used = transfers.flatMap(placesOf).flatMap((place) => ('connection' in place ? place.connection : []));
  const unused = Object.keys(props.transferConnections ?? {}).find((name) => !used.includes(name));
  const fault =
    (unused !== undefined && `No transfer in annals.yml uses the connection ${unused}.${didYouMean(unused, used)}`) ||
    (props.transferVpc && transfers.length === 0 && 'transferVpc is given, and annals.yml has no transfers.') ||
    (props.transferVpcSubnets && !props.transferVpc && 'transferVpcSubnets needs transferVpc.');
  if (fault) throw badProps(scope, fault);
  return transfers.length === 0 ? undefined : new Transfers(scope, deployment, props).function;
}
