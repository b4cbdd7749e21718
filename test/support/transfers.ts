import { randomUUID } from 'node:crypto';
import {
  CreateTableCommand,
  type CreateTableCommandInput,
  DeleteTableCommand,
  DynamoDBClient,
  paginateScan,
} from '@aws-sdk/client-dynamodb';
import { onTestFinished } from 'vitest';
import { sessionSettings } from '../../lib/database/settings.js';
import { clientConfig } from './aws.js';
import { type Driver, openTestDatabase } from './databases.js';
import { type Files, testProject } from './project.js';

/** The file of a contract `id` with one object. */
export function contractFile(id: string, properties: object[], object: object = {}): Files {
  const contract = { apiVersion: 'v3.1.0', kind: 'DataContract', id, version: '1.0.0', status: 'active' };
  return {
    [`contracts/${id}.odcs.yaml`]: JSON.stringify({ ...contract, schema: [{ name: id, properties, ...object }] }),
  };
}

export const ID = { name: 'id', logicalType: 'integer', primaryKey: true };
export const NAME = { name: 'name', logicalType: 'string' };

export function transfersFile(transfers: object, rest: object = {}): Files {
  const connections = { other: { url_env: 'OTHER_URL' }, dynamo: { type: 'dynamodb' } };
  return { 'annals.yml': JSON.stringify({ connections, transfers, ...rest }, null, 1) };
}

/** A project whose `attempt` gives a transfer's result, whether or not it failed. */
export async function transferProject(files: Files, driver?: Driver) {
  const env: Record<string, string> = {};
  const project = await testProject({ files, driver, env });
  const attempt = async (...argv: string[]) => {
    const { stdout, output } = await project.cli('transfer', ...argv, '--json');
    const result = JSON.parse(stdout);
    return { ...(result.nodes?.find(({ kind }: { kind: string }) => kind === 'transfer') ?? result), output };
  };
  return { ...project, env, attempt };
}

/** The same, with a second database behind the connection `other`. */
export async function twoDatabases(files: Files, driver?: Driver) {
  const project = await transferProject(files, driver);
  const { database, url = '' } = await openTestDatabase('pg');
  project.env.OTHER_URL = url;
  const other = async (script: string) => (await database.execute([script], { settings: sessionSettings('UTC') })).rows;
  return { ...project, other, otherUrl: url };
}

/** A table in moto that does not exist until `create`. */
export function dynamoTable(TableName = `hot-${randomUUID()}`) {
  const client = new DynamoDBClient(clientConfig());
  const drop = () => client.send(new DeleteTableCommand({ TableName })).catch(() => undefined);
  onTestFinished(async () => void (await drop()));
  return {
    name: TableName,
    client,
    drop,
    create(key: Record<string, 'S' | 'N' | 'B'>, more: Partial<CreateTableCommandInput> = {}) {
      const parts = Object.entries(key);
      const input: CreateTableCommandInput = {
        TableName,
        BillingMode: 'PAY_PER_REQUEST',
        KeySchema: parts.map(([AttributeName], index) => ({ AttributeName, KeyType: index ? 'RANGE' : 'HASH' })),
        AttributeDefinitions: parts.map(([AttributeName, AttributeType]) => ({ AttributeName, AttributeType })),
        ...more,
      };
      return client.send(new CreateTableCommand(input));
    },
    async items() {
      const items = [];
      for await (const page of paginateScan({ client }, { TableName })) items.push(...(page.Items ?? []));
      return items;
    },
  };
}
