import { DynamoDBClient, type TableDescription } from '@aws-sdk/client-dynamodb';
import type { Row } from '../../../database/database.js';
import { join, type Sql, sql } from '../../../database/sql.js';
import { AnnalsError } from '../../../errors.js';
import { counted, named, type Step } from '../../../ledger/steps.js';
import type { DynamoTable } from '../../../project/manifest.js';
import type { ActiveTransfer, Stage, TargetWriter } from '../../active-transfer.js';
import { declaredColumns } from '../../checks.js';
import { performSteps } from '../../perform-steps.js';
import { refuseLostStage } from '../../source/stage.js';
import { guardDeletions } from '../deletions.js';
import { refuseBadKeys } from '../merge.js';
import { isCheckedKey, keyOf } from '../table.js';
import { scanExistingItems } from './existing-items.js';
import { type Attribute, attributeOf, itemOf, validateRow } from './items.js';
import { dynamoTableCalls } from './table.js';

const TIMEOUTS = { connectionTimeout: 5_000, requestTimeout: 30_000, throwOnRequestTimeout: true };
const KEY_BYTES = { HASH: 2048, RANGE: 1024 };
const TYPE_NAMES = { S: 'text', N: 'a number', B: 'binary', BOOL: 'a boolean' };

/**
 * DynamoDB has no transaction of this size. So every row is validated before the first write, and stale items go
 * last: a broken transfer leaves each item old or new and none missing, and the next one finishes it.
 */
export async function dynamoTarget(
  transfer: ActiveTransfer,
  stage: Stage,
  to: DynamoTable,
  cleanUp: (end: () => void) => void,
): Promise<TargetWriter> {
  const { node, context, lease } = transfer;
  const name = transfer.connections.dynamoTableName(to);
  if ([context.approvals.location, context.scope.originalStores?.approvals].includes(`dynamodb:${name}`)) {
    throw new AnnalsError(
      'history_protected',
      `${name} holds the approvals, and ${node.name} would write over them. Name another table.`,
    );
  }
  const client = new DynamoDBClient({ region: to.region, requestHandler: TIMEOUTS });
  cleanUp(() => client.destroy());
  const table = dynamoTableCalls(client, name, lease.check);
  const description = await table.describe();
  if (!description) {
    throw new AnnalsError(
      'missing_target',
      `The DynamoDB table ${name} does not exist. Create it, or correct "to" in ${node.path}.`,
    );
  }
  const { attributes, key } = matchTable(transfer, stage, description);
  transfer.findings.details.output = {
    namespace: description.TableArn?.replace(/:table\/.*/, '') ?? 'dynamodb',
    name: `table/${name}`,
  };
  transfer.findings.details.outputColumns = attributes.map(({ name, type }) => ({ name, type }));

  /** Gives the number of rows. */
  async function eachPage(condition: Sql, visit: (rows: readonly Row[]) => Promise<void> | void): Promise<number> {
    let count = 0;
    const query = sql`select ${join(attributes.map(({ cell }) => cell))} from ${stage.table} where ${condition}`;
    for await (const { rows } of context.database.read(query.text, transfer)) {
      lease.check();
      await visit(rows);
      count += rows.length;
    }
    return count;
  }

  return async () => {
    const perform = (steps: readonly Step[]): Promise<unknown> =>
      performSteps({ execute: (script) => context.database.execute([script], transfer) }, steps);
    if (!isCheckedKey(transfer, key)) await perform(refuseBadKeys(stage.table, key));
    await eachPage(sql`true`, (rows) => {
      for (const row of rows) validateRow(attributes, row, key);
    });
    if (context.dryRun) return [];
    // Finding stale items takes a scan anyway. Without that, the table may be far larger than the source.
    const keyAttributes = key.flatMap((part) => attributes.filter((attribute) => attribute.name === part));
    const existing = node.deleteStale
      ? await scanExistingItems(transfer, stage, table, attributes, keyAttributes)
      : undefined;
    if (existing) await perform([refuseLostStage(stage), ...guardDeletions(transfer, stage, existing.counts)]);
    await lease.confirm();
    const opened = await eachPage(existing?.isChanged ?? sql`true`, (rows) =>
      table.write(rows.map((row) => ({ PutRequest: { Item: itemOf(attributes, row) } }))),
    );
    await perform([refuseLostStage(stage)]);
    let closed = 0;
    for await (const keys of existing?.staleKeys() ?? []) {
      await table.write(keys.map((Key) => ({ DeleteRequest: { Key } })));
      closed += keys.length;
    }
    return named('count the items', counted({ opened, closed }));
  };
}

/** A table has no columns to check, but it has a key, and each key of it or of an index has a type. */
function matchTable(
  transfer: ActiveTransfer,
  stage: Stage,
  table: TableDescription,
): { attributes: Attribute[]; key: string[] } {
  const mismatch = (fault: string): AnnalsError =>
    new AnnalsError(
      'structure_mismatch',
      `The DynamoDB table ${table.TableName} does not fit the transfer ${transfer.node.name}: ${fault}`,
    );
  const keyParts = [table, ...(table.GlobalSecondaryIndexes ?? []), ...(table.LocalSecondaryIndexes ?? [])].flatMap(
    ({ KeySchema = [] }) => KeySchema,
  );
  const attributes = declaredColumns(transfer, stage).map((column) => {
    const limits = keyParts.flatMap(({ AttributeName, KeyType = 'HASH' }) =>
      AttributeName === column.name ? KEY_BYTES[KeyType] : [],
    );
    const attribute = attributeOf(column, limits.length > 0 ? Math.min(...limits) : undefined);
    const wanted = table.AttributeDefinitions?.find(
      ({ AttributeName }) => AttributeName === column.name,
    )?.AttributeType;
    if (wanted && wanted !== attribute.type) {
      throw mismatch(`its key ${column.name} is ${TYPE_NAMES[wanted]} (${wanted}), and the column is ${column.type}.`);
    }
    if (column.name === '__proto__')
      throw mismatch('the AWS SDK cannot send an attribute called __proto__. Rename it.');
    return attribute;
  });
  const key = (table.KeySchema ?? []).flatMap(({ AttributeName }) => AttributeName ?? []);
  const absent = key.find((part) => !attributes.some(({ name }) => name === part));
  if (absent !== undefined) throw mismatch(`its key ${absent} is not among the columns that the transfer moves.`);
  const promised = keyOf(transfer, attributes, key);
  if (promised.length !== key.length || promised.some((part) => !key.includes(part))) {
    throw mismatch(`its key is (${key.join(', ')}), and that of the rows is (${promised.join(', ')}).`);
  }
  return { attributes, key };
}
