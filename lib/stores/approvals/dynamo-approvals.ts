import { DynamoDBClient, PutItemCommand, paginateQuery } from '@aws-sdk/client-dynamodb';
import { z } from 'zod';
import { AnnalsError, hasErrorName, messageOf } from '../../errors.js';
import type { ApprovalLog, ApprovalRecord, ApprovalStore } from './approval-store.js';

export interface DynamoApprovalsOptions {
  /** A table with the string keys `pk` and `sk`. Only PutItem and Query are called. */
  readonly tableName: string;
  readonly client?: DynamoDBClient | undefined;
}

const text = z.object({ S: z.string() }).transform(({ S }) => S);
const itemSchema = z.object({ sk: text, body: text, hash: text });

export function dynamoApprovals({ tableName, client = new DynamoDBClient() }: DynamoApprovalsOptions): ApprovalStore {
  const unreachable = (cause: unknown): AnnalsError =>
    new AnnalsError('approvals_unreachable', `The approvals table ${tableName} failed: ${messageOf(cause)}`, { cause });

  async function list({ scope, report }: ApprovalLog, from: number): Promise<ApprovalRecord[]> {
    const query = {
      TableName: tableName,
      ConsistentRead: true,
      KeyConditionExpression: 'pk = :pk and sk >= :sk',
      ExpressionAttributeValues: { ':pk': partitionKey({ scope, report }), ':sk': sortKey(from) },
    };
    const records: ApprovalRecord[] = [];
    try {
      for await (const page of paginateQuery({ client }, query)) {
        for (const { sk, body, hash } of z.array(itemSchema).parse(page.Items ?? [])) {
          records.push({ scope, report, sequence: Number(sk), body, hash });
        }
      }
    } catch (error) {
      throw unreachable(error);
    }
    return records;
  }

  async function append(record: ApprovalRecord): Promise<boolean> {
    const { sequence, body, hash } = record;
    const put = new PutItemCommand({
      TableName: tableName,
      Item: { pk: partitionKey(record), sk: sortKey(sequence), body: { S: body }, hash: { S: hash } },
      ConditionExpression: 'attribute_not_exists(pk)',
    });
    try {
      await client.send(put);
      return true;
    } catch (error) {
      if (!hasErrorName(error, 'ConditionalCheckFailedException')) throw unreachable(error);
    }
    // The SDK sends a put again when its reply is lost, so the item in the way may be this one.
    const [stored] = await list(record, sequence);
    return stored?.hash === hash;
  }

  return { location: `dynamodb:${tableName}`, list, append };
}

function partitionKey({ scope, report }: ApprovalLog): { S: string } {
  return { S: `${scope}#${report}` };
}

function sortKey(sequence: number): { S: string } {
  return { S: String(sequence).padStart(10, '0') };
}
