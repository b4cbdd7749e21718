import {
  DynamoDBClient,
  type Put,
  PutItemCommand,
  paginateQuery,
  TransactionCanceledException,
  TransactWriteItemsCommand,
} from '@aws-sdk/client-dynamodb';
import { z } from 'zod';
import { AnnalsError, hasErrorName, messageOf } from '../../errors.js';
import type { ApprovalLog, ApprovalRecord, ApprovalStore } from './approval-store.js';

export interface DynamoApprovalsOptions {
  /** A table with the string keys `pk` and `sk`. It takes only the rights to PutItem and Query. */
  readonly tableName: string;
  readonly client?: DynamoDBClient | undefined;
}

const text = z.object({ S: z.string() }).transform(({ S }) => S);
const itemSchema = z.object({ sk: text, body: text, hash: text });

/** Approvals in a DynamoDB table, as a deployment keeps them. */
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

  function putOf(record: ApprovalRecord): Put {
    const { sequence, body, hash } = record;
    return {
      TableName: tableName,
      Item: { pk: partitionKey(record), sk: sortKey(sequence), body: { S: body }, hash: { S: hash } },
      ConditionExpression: 'attribute_not_exists(pk)',
    };
  }

  async function isStored(write: Promise<unknown>, records: readonly ApprovalRecord[]): Promise<boolean> {
    try {
      await write;
      return true;
    } catch (error) {
      if (!isConflict(error)) throw unreachable(error);
    }
    // The SDK sends a write again when its reply is lost, so the items in the way may be these.
    for (const record of records) {
      const [stored] = await list(record, record.sequence);
      if (stored?.hash !== record.hash) return false;
    }
    return true;
  }

  return {
    location: `dynamodb:${tableName}`,
    list,
    append: (record) => isStored(client.send(new PutItemCommand(putOf(record))), [record]),
    appendAll(records) {
      const TransactItems = records.map((record) => ({ Put: putOf(record) }));
      return isStored(client.send(new TransactWriteItemsCommand({ TransactItems })), records);
    },
  };
}

/** Sends a transaction whose condition cannot hold. It writes nothing, and must be refused as a conflict is. */
export async function tryTransaction(TableName: string): Promise<void> {
  const Item = { pk: { S: 'check' }, sk: sortKey(0) };
  const TransactItems = [{ Put: { TableName, Item, ConditionExpression: 'attribute_exists(pk)' } }];
  const outcome = await new DynamoDBClient().send(new TransactWriteItemsCommand({ TransactItems })).then(
    () => 'It was not refused.',
    (error: unknown) => error,
  );
  if (isConflict(outcome)) return;
  throw new AnnalsError(
    'check_failed',
    `A transaction on ${TableName} did not end as it should: ${messageOf(outcome)}`,
  );
}

/** Another writer has an item's key, or is about to. A transaction is also cancelled when it is throttled. */
function isConflict(error: unknown): boolean {
  if (error instanceof TransactionCanceledException) {
    return (error.CancellationReasons ?? []).some(
      ({ Code }) => Code === 'ConditionalCheckFailed' || Code === 'TransactionConflict',
    );
  }
  return hasErrorName(error, 'ConditionalCheckFailedException') || hasErrorName(error, 'TransactionConflictException');
}

function partitionKey({ scope, report }: ApprovalLog): { S: string } {
  return { S: `${scope}#${report}` };
}

function sortKey(sequence: number): { S: string } {
  return { S: String(sequence).padStart(10, '0') };
}
