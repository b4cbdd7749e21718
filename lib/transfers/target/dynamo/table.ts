import { setTimeout as sleep } from 'node:timers/promises';
import {
  BatchWriteItemCommand,
  DescribeTableCommand,
  type DynamoDBClient,
  ScanCommand,
  type TableDescription,
  type WriteRequest,
} from '@aws-sdk/client-dynamodb';
import pMap from 'p-map';
import { AnnalsError, hasErrorName, messageOf } from '../../../errors.js';
import type { Item } from './items.js';

export interface DynamoTableCalls {
  /** Nothing if there is no such table. */
  describe(): Promise<TableDescription | undefined>;
  /** Returns once DynamoDB has taken every request. */
  write(requests: readonly WriteRequest[]): Promise<void>;
  /** All items, a page at a time. A page may be empty. */
  scan(): AsyncGenerator<Item[]>;
}

const BATCH_ITEMS = 25;
const PARALLEL_BATCHES = 8;
/** Of the longest keys, this many still fit one call to the Data API. */
const PAGE_ITEMS = 400;
/** Counted since the last call that got an item through. Together they wait about a minute. */
const MOST_STALLS = 14;
const THROTTLED = /^(ProvisionedThroughputExceededException|ThrottlingException|RequestLimitExceeded)$/;

/** `check` is called before each call, and may throw to stop the work. */
export function dynamoTableCalls(client: DynamoDBClient, TableName: string, check: () => void): DynamoTableCalls {
  const failure = (error: unknown): AnnalsError =>
    new AnnalsError(
      'target_failed',
      `The DynamoDB table ${TableName} failed: ${messageOf(error)}. Running the transfer again finishes it.`,
    );

  /** Nothing when it was throttled. */
  async function attempt<Output>(call: () => Promise<Output>, stalls: number): Promise<Output | undefined> {
    if (stalls > MOST_STALLS) throw failure('it stayed throttled, so give it more capacity');
    if (stalls > 0) await sleep(Math.min(10_000, 25 * 2 ** stalls) * (0.5 + Math.random() / 2));
    check();
    return call().catch((error: unknown) => {
      if (error instanceof Error && THROTTLED.test(error.name)) return undefined;
      throw failure(error);
    });
  }

  async function sendBatch(batch: readonly WriteRequest[]): Promise<void> {
    for (let [left, stalls] = [[...batch], 0]; left.length > 0; ) {
      const command = new BatchWriteItemCommand({ RequestItems: { [TableName]: left } });
      const answer = await attempt(() => client.send(command), stalls);
      const unprocessed = answer ? (Object.values(answer.UnprocessedItems ?? {})[0] ?? []) : left;
      stalls = unprocessed.length < left.length ? 1 : stalls + 1;
      left = unprocessed;
    }
  }

  return {
    async describe() {
      try {
        return (await client.send(new DescribeTableCommand({ TableName }))).Table;
      } catch (error) {
        if (hasErrorName(error, 'ResourceNotFoundException')) return undefined;
        throw failure(error);
      }
    },

    async write(requests) {
      const batches = Array.from({ length: Math.ceil(requests.length / BATCH_ITEMS) }, (_, index) =>
        requests.slice(index * BATCH_ITEMS, (index + 1) * BATCH_ITEMS),
      );
      // A fault is thrown only once the batches under way have ended, so that none is written after the lease.
      const faults: unknown[] = [];
      const send = async (batch: readonly WriteRequest[]): Promise<void> => {
        if (faults.length === 0) await sendBatch(batch).catch((fault) => faults.push(fault));
      };
      await pMap(batches, send, { concurrency: PARALLEL_BATCHES });
      if (faults.length > 0) throw faults[0];
    },

    async *scan() {
      const scan = { TableName, ConsistentRead: true, Limit: PAGE_ITEMS };
      let ExclusiveStartKey: Item | undefined;
      for (let stalls = 0; ; ) {
        const command = new ScanCommand({ ...scan, ExclusiveStartKey });
        const page = await attempt(() => client.send(command), stalls);
        stalls = page ? 0 : stalls + 1;
        if (!page) continue;
        yield page.Items ?? [];
        ExclusiveStartKey = page.LastEvaluatedKey;
        if (!ExclusiveStartKey) return;
      }
    },
  };
}
