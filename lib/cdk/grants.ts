import { aws_iam as iam, type aws_kms as kms, Stack } from 'aws-cdk-lib';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import type { S3Object } from '../stores/objects/s3-object.js';
import type { Storage } from './storage.js';

// CDK's own grants are wider: they include the master secret, deleting objects, and changing items.

export function allow(grantee: iam.IGrantable, actions: string[], ...resourceArns: string[]): iam.Grant {
  return iam.Grant.addToPrincipal({ grantee, actions, resourceArns });
}

export function allowDatabase(
  grantee: iam.IGrantable,
  { access }: { access: Pick<Storage['access'], 'cluster'> },
  secret: ISecret,
): void {
  const calls = ['ExecuteStatement', 'BeginTransaction', 'CommitTransaction', 'RollbackTransaction'];
  allow(
    grantee,
    calls.map((call) => `rds-data:${call}`),
    access.cluster.clusterArn,
  );
  allowSecret(grantee, secret);
}

export function allowSecret(grantee: iam.IGrantable, secret: ISecret): void {
  // One that was imported by its name lacks the six random characters that end its ARN.
  allow(grantee, ['secretsmanager:GetSecretValue'], secret.secretFullArn ?? `${secret.secretArn}-??????`);
  allowKey(grantee, secret.encryptionKey, 'secretsmanager', ['kms:Decrypt']);
}

export function allowArchive(grantee: iam.IGrantable, storage: Storage, access: 'read' | 'append'): iam.Grant {
  const { bucket, archivePrefix } = storage;
  const writes = access === 'append';
  allowKey(grantee, bucket.encryptionKey, 's3', ['kms:Decrypt', ...(writes ? ['kms:GenerateDataKey'] : [])]);
  const objects = [
    's3:GetObject',
    's3:GetObjectVersion',
    ...(writes ? ['s3:PutObject', 's3:AbortMultipartUpload'] : []),
  ];
  // Without the right to list, S3 answers 403 for a missing key, and not 404.
  return allow(grantee, ['s3:ListBucket'], bucket.bucketArn).combine(
    allow(grantee, objects, bucket.arnForObjects(`${archivePrefix}/*`)),
  );
}

/** One object of a bucket that the construct does not know. */
export function allowObject(grantee: iam.IGrantable & Construct, { bucket, key }: S3Object): void {
  const arn = `arn:${Stack.of(grantee).partition}:s3:::${bucket}`;
  // In a policy these characters are wildcards or variables, unless they are written so.
  allow(grantee, ['s3:GetObject'], `${arn}/${key.replace(/[*?$]/g, (character) => `\${${character}}`)}`);
  // Without the right to list, S3 answers 403 for a missing key, and not 404.
  allow(grantee, ['s3:ListBucket'], arn);
}

export function allowCatalogue(
  grantee: iam.IGrantable,
  storage: Storage,
  access: 'read' | 'write',
): iam.Grant | undefined {
  const name = storage.glueDatabaseName;
  if (!name) return undefined;
  const calls =
    access === 'write'
      ? ['GetTables', 'CreateTable', 'UpdateTable', 'DeleteTable']
      : ['GetDatabase', 'GetDatabases', 'GetTable', 'GetTables'];
  return allow(
    grantee,
    calls.map((call) => `glue:${call}`),
    ...['catalog', `database/${name}`, `table/${name}/*`].map((resource) =>
      Stack.of(storage).formatArn({ service: 'glue', resource }),
    ),
  );
}

export function allowApprovals(grantee: iam.IGrantable, { table, key }: Storage, access: 'read' | 'append'): void {
  allow(grantee, ['dynamodb:Query', ...(access === 'append' ? ['dynamodb:PutItem'] : [])], table.tableArn);
  allowKey(grantee, key, 'dynamodb', ['kms:Decrypt']);
}

/** The key serves only calls that the service makes for the grantee. */
export function allowKey(grantee: iam.IGrantable, key: kms.IKey | undefined, service: string, actions: string[]): void {
  if (!key) return;
  const region = Stack.of(key).region;
  iam.Grant.addToPrincipal({
    grantee,
    actions,
    resourceArns: [key.keyArn],
    conditions: { StringEquals: { 'kms:ViaService': `${service}.${region}.amazonaws.com` } },
  });
}
