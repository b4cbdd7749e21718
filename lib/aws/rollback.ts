/**
 * CloudFormation cannot delete a protected cluster, table, user pool or stack, even when it rolls back their creation. This lifts
 * the protection in that one case.
 */
import {
  CloudFormationClient,
  paginateDescribeStackEvents,
  type StackEvent,
  UpdateTerminationProtectionCommand,
} from '@aws-sdk/client-cloudformation';
import { DynamoDBClient, UpdateTableCommand, waitUntilTableExists } from '@aws-sdk/client-dynamodb';
import { ListObjectsV2Command } from '@aws-sdk/client-s3';
import { z } from 'zod';
import { defaultClient } from '../stores/objects/s3-archive.js';
import { logger, SDK_TIMEOUTS } from './handler.js';

const store = z.object({ Kind: z.enum(['cluster', 'table']), Id: z.string(), Bucket: z.string(), Prefix: z.string() });
/** `Id` is what CloudFormation calls the physical id. */
export const protectedResource = z.union([store, z.object({ Kind: z.enum(['stack', 'pool']), Id: z.string() })]);
export type ProtectedResource = z.infer<typeof protectedResource>;

export const rollbackEnvironment = z.object({ ANNALS_STACK_ID: z.string(), ANNALS_SERVICES_DOMAIN: z.string() });
export type RollbackEnvironment = z.infer<typeof rollbackEnvironment>;

const cloudFormation = new CloudFormationClient(SDK_TIMEOUTS);

const UNPROTECT = { stack: unprotectStack, table: unprotectTable, cluster: unprotectCluster, pool: unprotectPool };

/** Does nothing unless the operation that is being rolled back created the resource, and it is still unused. */
export async function liftProtection(resource: ProtectedResource, environment: RollbackEnvironment): Promise<void> {
  const { Kind: kind, Id: id } = resource;
  const domain = environment.ANNALS_SERVICES_DOMAIN;
  if (!(await isBeingRolledBack(id, environment.ANNALS_STACK_ID))) return;
  if ('Bucket' in resource && (await hasObjects(resource))) {
    return logger.warn('protection kept, because the archive has objects', { kind, id });
  }
  if (kind === 'pool' && (await hasUsers(id, domain))) {
    return logger.warn('protection kept, because the pool has users', { kind, id });
  }
  await UNPROTECT[kind](id, domain);
  logger.info('protection lifted', { kind, id });
}

/** It asks CloudFormation, so a request from anyone else changes nothing. */
async function isBeingRolledBack(id: string, stackId: string): Promise<boolean> {
  const events = await eventsOfCurrentOperation(stackId);
  const statusesOf = (resource: string): string[] =>
    events.flatMap(({ PhysicalResourceId, ResourceStatus = '' }) =>
      PhysicalResourceId === resource ? ResourceStatus : [],
    );
  const created = id === stackId ? 'CREATE_IN_PROGRESS' : 'CREATE_COMPLETE';
  return (statusesOf(stackId)[0] ?? '').includes('ROLLBACK') && statusesOf(id).includes(created);
}

/** Newest first, back to when the stack was last at rest. */
async function eventsOfCurrentOperation(StackName: string): Promise<StackEvent[]> {
  const events: StackEvent[] = [];
  for await (const { StackEvents = [] } of paginateDescribeStackEvents({ client: cloudFormation }, { StackName })) {
    for (const event of StackEvents) {
      if (event.PhysicalResourceId === StackName && !event.ResourceStatus?.endsWith('_IN_PROGRESS')) return events;
      events.push(event);
    }
  }
  return events;
}

async function hasObjects({ Bucket, Prefix }: z.infer<typeof store>): Promise<boolean> {
  const { Contents = [] } = await defaultClient().send(
    new ListObjectsV2Command({ Bucket, Prefix: `${Prefix}/`, MaxKeys: 1 }),
  );
  return Contents.length > 0;
}

async function hasUsers(UserPoolId: string, domain: string): Promise<boolean> {
  const answer = await callCognito(domain, 'ListUsers', { UserPoolId, Limit: 1 });
  return z.object({ Users: z.array(z.unknown()) }).parse(JSON.parse(answer)).Users.length > 0;
}

async function unprotectStack(StackName: string): Promise<void> {
  await cloudFormation.send(new UpdateTerminationProtectionCommand({ StackName, EnableTerminationProtection: false }));
}

async function unprotectTable(TableName: string): Promise<void> {
  const client = new DynamoDBClient(SDK_TIMEOUTS);
  await client.send(new UpdateTableCommand({ TableName, DeletionProtectionEnabled: false }));
  // A table cannot be deleted while it is being updated.
  await waitUntilTableExists({ client, minDelay: 2, maxDelay: 5, maxWaitTime: 60 }, { TableName });
}

async function unprotectCluster(DBClusterIdentifier: string, domain: string): Promise<void> {
  const call = { Action: 'ModifyDBCluster', Version: '2014-10-31', DBClusterIdentifier, DeletionProtection: 'false' };
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  await callService('rds', domain, headers, new URLSearchParams(call).toString());
}

async function unprotectPool(UserPoolId: string, domain: string): Promise<void> {
  // An update resets each setting that it leaves out, and by default anyone may register.
  const AdminCreateUserConfig = { AllowAdminCreateUserOnly: true };
  await callCognito(domain, 'UpdateUserPool', { UserPoolId, DeletionProtection: 'INACTIVE', AdminCreateUserConfig });
}

function callCognito(domain: string, action: string, input: object): Promise<string> {
  const headers = {
    'content-type': 'application/x-amz-json-1.1',
    'x-amz-target': `AWSCognitoIdentityProviderService.${action}`,
  };
  return callService('cognito-idp', domain, headers, JSON.stringify(input));
}

/** annals makes no other calls to RDS and Cognito, so their clients are not among its dependencies. */
async function callService(
  service: string,
  domain: string,
  headers: Record<string, string>,
  body: string,
): Promise<string> {
  const url = new URL(process.env.AWS_ENDPOINT_URL ?? `https://${service}.${domain}`);
  const { protocol, hostname, host, pathname: path } = url;
  const request = { method: 'POST', protocol, hostname, path, headers: { ...headers, host }, body };
  const signed = await (await cloudFormation.config.signer()).sign(request, { signingService: service });
  const response = await fetch(url, { ...request, headers: signed.headers, signal: AbortSignal.timeout(30_000) });
  const answer = await response.text();
  if (response.ok) return answer;
  const [, name = 'ServiceError'] = /(?:<Code>|"__type": ?")(\w+)/.exec(answer) ?? [];
  throw Object.assign(new Error(`${service} answered ${response.status}`), { name });
}
