import { randomUUID } from 'node:crypto';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sha256 } from '../../lib/files/text/hash.js';
import { ledgerApprovals } from '../../lib/ledger/approvals.js';
import { migrate } from '../../lib/ledger/migrate.js';
import type { ApprovalStore } from '../../lib/stores/approvals/approval-store.js';
import { dynamoApprovals } from '../../lib/stores/approvals/dynamo-approvals.js';
import { testDynamoApprovals } from '../support/approval-stores.js';
import { clientConfig, describeWithMoto } from '../support/aws.js';
import { jsonReply, startGateway } from '../support/aws-gateway.js';
import { DRIVERS, openTestDatabase } from '../support/databases.js';

const log = { scope: randomUUID(), report: 'income' };

function record(sequence: number, comment = '', other = {}) {
  const body = JSON.stringify({ sequence, comment });
  return { ...log, sequence, body, hash: sha256(body), ...other };
}

function behavesAsAStore(open: () => Promise<ApprovalStore>) {
  test('gives back exactly what was appended, in order, from any point, a log at a time', async () => {
    const store = await open();
    expect(await store.list(log, 1)).toEqual([]);
    // Together they are more than one reply holds.
    const text = `“é” 🧾 \\ ' :pk $1 ${'x'.repeat(19_000)}`;
    const records = Array.from({ length: 60 }, (_, index) => record(index + 1, `${text} ${index}`));
    for (const one of [...records, record(1, '', { report: 'income#2' }), record(1, '', { scope: randomUUID() })]) {
      expect(await store.append(one)).toBe(true);
    }
    expect(await store.list(log, 1)).toEqual(records);
    expect(await store.list(log, 9)).toEqual(records.slice(8));
  });

  test('gives a sequence number to one record only, and takes that one again', async () => {
    const store = await open();
    expect(await store.append(record(1, 'first'))).toBe(true);
    expect(await store.append(record(1, 'second'))).toBe(false);
    expect(await store.append(record(1, 'first'))).toBe(true);
    expect(await store.list(log, 1)).toEqual([record(1, 'first')]);
  });

  test('appends records of several logs whole or not at all', async () => {
    const store = await open();
    const costs = { ...log, report: 'costs' };
    const both = [record(1, 'both'), record(2, 'both'), record(1, 'both', costs)];
    expect(await store.appendAll(both)).toBe(true);
    expect(await store.appendAll(both)).toBe(true);
    expect(await store.appendAll([record(2, 'late', costs), record(3, 'late'), record(2, 'late')])).toBe(false);
    expect([...(await store.list(log, 1)), ...(await store.list(costs, 1))]).toEqual(both);
  });
}

describe.each(DRIVERS)('approvals in the ledger (%s)', (driver) =>
  behavesAsAStore(async () => {
    const { database } = await openTestDatabase(driver);
    await migrate(database);
    return ledgerApprovals(database);
  }),
);

describeWithMoto('approvals in DynamoDB', () => behavesAsAStore(testDynamoApprovals));

test('takes a conflict with a transaction in DynamoDB as a lost turn, and throttling as a failure', async () => {
  let refusal = {};
  const gateway = await startGateway(async ({ headers }) =>
    `${headers['x-amz-target']}`.endsWith('Query') ? jsonReply({ Items: [] }) : { ...jsonReply(refusal), status: 400 },
  );
  onTestFinished(gateway.stop);
  const client = new DynamoDBClient({ ...clientConfig(gateway.url), maxAttempts: 1 });
  const store = dynamoApprovals({ tableName: 'approvals', client });
  const cancelled = (Code: string) => ({
    __type: 'com.amazonaws.dynamodb.v20120810#TransactionCanceledException',
    CancellationReasons: [{ Code: 'None' }, { Code }],
  });

  refusal = { __type: 'com.amazonaws.dynamodb.v20120810#TransactionConflictException' };
  expect(await store.append(record(1))).toBe(false);
  refusal = cancelled('TransactionConflict');
  expect(await store.appendAll([record(1), record(2)])).toBe(false);
  refusal = cancelled('ThrottlingError');
  await expect(store.appendAll([record(1), record(2)])).rejects.toMatchObject({ code: 'approvals_unreachable' });
});
