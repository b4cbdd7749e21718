import { randomUUID } from 'node:crypto';
import { CreateTableCommand, DeleteTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { onTestFinished } from 'vitest';
import { dynamoApprovals } from '../../lib/stores/approvals/dynamo-approvals.js';
import { clientConfig } from './aws.js';

/** Approvals in a new table of moto's, which is removed when the test ends. */
export async function testDynamoApprovals() {
  const client = new DynamoDBClient(clientConfig());
  const TableName = `approvals-${randomUUID()}`;
  await client.send(
    new CreateTableCommand({
      TableName,
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: ['pk', 'sk'].map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
      KeySchema: [
        { AttributeName: 'pk', KeyType: 'HASH' },
        { AttributeName: 'sk', KeyType: 'RANGE' },
      ],
    }),
  );
  onTestFinished(async () => void (await client.send(new DeleteTableCommand({ TableName }))));
  return dynamoApprovals({ tableName: TableName, client });
}
