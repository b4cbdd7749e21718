/**
 * CloudFormation cannot delete a protected cluster, table or stack, even when it rolls back their creation. This lifts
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
export const protectedResource = z.union([store, z.object({ Kind: z.literal('stack'), Id: z.string() })]);
export type ProtectedResource = z.infer<typeof protectedResource>;

export const rollbackEnvironment = z.object({ ANNALS_STACK_ID: z.string(), ANNALS_RDS_URL: z.url() });
export type RollbackEnvironment = z.infer<typeof rollbackEnvironment>;

const cloudFormation = new CloudFormationClient(SDK_TIMEOUTS);

/** Does nothing unless the operation that is being rolled back created the resource, and no run has archived anything. */
export async function liftProtection(resource: ProtectedResource, environment: RollbackEnvironment): Promise<void> {
  const { Kind: kind, Id: id } = resource;
  if (!(await isBeingTakenBack(id, environment.ANNALS_STACK_ID))) return;
  if (resource.Kind !== 'stack' && (await hasObjects(resource))) {
    return logger.warn('protection kept, because the archive has objects', { kind, id });
  }
  if (kind === 'cluster') await unprotectCluster(id, environment.ANNALS_RDS_URL);
  else if (kind === 'table') await unprotectTable(id);
  else
    await cloudFormation.send(
      new UpdateTerminationProtectionCommand({ StackName: id, EnableTerminationProtection: false }),
    );
  logger.info('protection lifted', { kind, id });
}

/** It asks CloudFormation, so a request from anyone else changes nothing. */
async function isBeingTakenBack(id: string, stackId: string): Promise<boolean> {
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

async function unprotectTable(TableName: string): Promise<void> {
  const client = new DynamoDBClient(SDK_TIMEOUTS);
  await client.send(new UpdateTableCommand({ TableName, DeletionProtectionEnabled: false }));
  // A table cannot be deleted while it is being updated.
  await waitUntilTableExists({ client, minDelay: 2, maxDelay: 5, maxWaitTime: 60 }, { TableName });
}

/** The only call that annals makes to RDS, which does not warrant its client as a dependency. */
async function unprotectCluster(DBClusterIdentifier: string, rdsUrl: string): Promise<void> {
  const url = new URL(process.env.AWS_ENDPOINT_URL ?? rdsUrl);
  const call = { Action: 'ModifyDBCluster', Version: '2014-10-31', DBClusterIdentifier, DeletionProtection: 'false' };
  const request = {
    method: 'POST',
    protocol: url.protocol,
    hostname: url.hostname,
    path: url.pathname,
    headers: { host: url.host, 'content-type': 'application/x-www-form-urlencoded' },
    body: new URLSearchParams(call).toString(),
  };
  const { headers } = await (await cloudFormation.config.signer()).sign(request, { signingService: 'rds' });
  const response = await fetch(url, { ...request, headers, signal: AbortSignal.timeout(30_000) });
  const code = /<Code>(\w+)/.exec(await response.text())?.[1];
  if (!response.ok) throw Object.assign(new Error(`RDS answered ${response.status}`), { name: code ?? 'RdsError' });
}
