import { DynamoDBClient, type TableDescription } from '@aws-sdk/client-dynamodb';
import type { Row } from '../../database/database.js';
import { join, type Sql, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { counted, type Step } from '../../ledger/steps.js';
import type { DynamoTable } from '../../project/transfer.js';
import { declaredColumns } from '../checks.js';
import type { Delivery, Job, Stage } from '../job.js';
import { emptyingMessage, refuseBadKeys } from '../merge.js';
import { performSteps } from '../perform-steps.js';
import { refuseLostStage } from '../stage.js';
import { isCheckedKey, keyOf } from '../target-table.js';
import { takeInventory } from './inventory.js';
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
  job: Job,
  stage: Stage,
  to: DynamoTable,
  cleanUp: (end: () => void) => void,
): Promise<Delivery> {
  const { node, context, lease } = job;
  const name = job.connections.dynamoTableName(to);
  if (context.approvals.location === `dynamodb:${name}`) {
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
  const { attributes, key } = matchTable(job, stage, description);
  job.findings.transfer.output = {
    namespace: description.TableArn?.replace(/:table\/.*/, '') ?? 'dynamodb',
    name: `table/${name}`,
  };
  job.findings.transfer.outputColumns = attributes.map(({ name, type }) => ({ name, type }));

  /** Gives the number of rows. */
  async function eachPage(condition: Sql, visit: (rows: readonly Row[]) => Promise<void> | void): Promise<number> {
    let count = 0;
    const query = sql`select ${join(attributes.map(({ cell }) => cell))} from ${stage.table} where ${condition}`;
    for await (const { rows } of context.database.read(query.text, job)) {
      lease.check();
      await visit(rows);
      count += rows.length;
    }
    return count;
  }

  return async () => {
    const perform = (steps: readonly Step[]): Promise<unknown> =>
      performSteps({ execute: (script) => context.database.execute([script], job) }, steps);
    if (!isCheckedKey(job, key)) await perform(refuseBadKeys(stage.table, key));
    await eachPage(sql`true`, (rows) => {
      for (const row of rows) validateRow(attributes, row, key);
    });
    if (context.dryRun) return [];
    // Finding stale items takes a scan anyway. Without that, the table may be far larger than the source.
    const keyAttributes = key.flatMap((part) => attributes.filter((attribute) => attribute.name === part));
    const inventory = node.deleteStale ? await takeInventory(job, stage, table, attributes, keyAttributes) : undefined;
    if (stage.rowCount === 0 && inventory?.count && !context.allowMassDelete) {
      throw new AnnalsError('mass_delete', emptyingMessage(job));
    }
    await lease.confirm();
    const opened = await eachPage(inventory?.isChanged ?? sql`true`, (rows) =>
      table.write(rows.map((row) => ({ PutRequest: { Item: itemOf(attributes, row) } }))),
    );
    await perform([refuseLostStage(stage)]);
    let closed = 0;
    for await (const keys of inventory?.staleKeys() ?? []) {
      await table.write(keys.map((Key) => ({ DeleteRequest: { Key } })));
      closed += keys.length;
    }
    return [counted({ opened, closed })];
  };
}

/** A table has no columns to check, but it has a key, and each key of it or of an index has a type. */
function matchTable(job: Job, stage: Stage, table: TableDescription): { attributes: Attribute[]; key: string[] } {
  const mismatch = (fault: string): AnnalsError =>
    new AnnalsError(
      'structure_mismatch',
      `The DynamoDB table ${table.TableName} does not fit the transfer ${job.node.name}: ${fault}`,
    );
  const keyParts = [table, ...(table.GlobalSecondaryIndexes ?? []), ...(table.LocalSecondaryIndexes ?? [])].flatMap(
    ({ KeySchema = [] }) => KeySchema,
  );
  const attributes = declaredColumns(job, stage).map((column) => {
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
  const promised = keyOf(job, attributes, key);
  if (promised.length !== key.length || promised.some((part) => !key.includes(part))) {
    throw mismatch(`its key is (${key.join(', ')}), and that of the rows is (${promised.join(', ')}).`);
  }
  return { attributes, key };
}
