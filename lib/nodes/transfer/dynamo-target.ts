import { DynamoDBClient, type TableDescription } from '@aws-sdk/client-dynamodb';
import type { Row } from '../../database/database.js';
import { join, json, qualified, type Sql, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { counted } from '../../ledger/steps.js';
import type { DynamoTable } from '../../project/transfer.js';
import { declaredColumns } from './checks.js';
import { type Attribute, attributeOf, type Item, itemOf, validateRow } from './dynamo-items.js';
import { type DynamoTableCalls, dynamoTableCalls } from './dynamo-table.js';
import type { Delivery, Job, Stage } from './job.js';
import { emptyingMessage, refuseBadKeys } from './merge.js';
import { performSteps } from './perform-steps.js';
import { stageLost } from './stage.js';
import { isCheckedKey, keyOf } from './target-table.js';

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

  async function eachPage(visit: (rows: readonly Row[]) => Promise<void> | void): Promise<void> {
    let count = 0;
    const query = sql`select ${join(attributes.map(({ cell }) => cell))} from ${stage.table}`;
    for await (const { rows } of context.database.read(query.text, job)) {
      lease.check();
      await visit(rows);
      count += rows.length;
    }
    if (count !== stage.rowCount) throw stageLost();
  }

  return async () => {
    const execute = (script: string) => context.database.execute([script], job);
    if (!isCheckedKey(job, key)) await performSteps({ execute }, refuseBadKeys(stage.table, key));
    await eachPage((rows) => {
      for (const row of rows) validateRow(attributes, row, key);
    });
    if (stage.rowCount === 0 && node.deleteStale && !context.allowMassDelete) {
      for await (const page of table.keys(key))
        if (page.length > 0) throw new AnnalsError('mass_delete', emptyingMessage(job));
    }
    await lease.confirm();
    await eachPage((rows) => table.write(rows.map((row) => ({ PutRequest: { Item: itemOf(attributes, row) } }))));
    const keyAttributes = key.flatMap((part) => attributes.filter((attribute) => attribute.name === part));
    const closed = node.deleteStale ? await deleteStaleItems(job, stage, table, keyAttributes) : 0;
    return [counted({ opened: stage.rowCount, closed })];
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

/** Asks the database which keys of each page the source lacks, so that no list of keys grows in memory. */
async function deleteStaleItems(
  job: Job,
  stage: Stage,
  table: DynamoTableCalls,
  key: readonly Attribute[],
): Promise<number> {
  const { database } = job.context;
  const kept = qualified(job.lease.table('keys'));
  const ofRow = key.map(({ type, cell }) => (type === 'S' ? sql`encode(convert_to(${cell}, 'UTF8'), 'hex')` : cell));
  const ofItem = key.map(({ type }, index) =>
    type === 'N' ? sql`trim_scale((value->>${index})::numeric)::text` : sql`value->>${index}`,
  );
  // Logged, unlike the rows: were a crash to empty it, every item would look stale.
  const { rows } = await database.execute(
    [
      sql`create table ${kept} as select ${digest(ofRow)} as digest from ${stage.table}; create index on ${kept} (digest); analyze ${kept}; select count(*) from ${kept}`
        .text,
    ],
    job,
  );
  if (Number(rows[0]?.[0]) !== stage.rowCount) throw stageLost();

  let deleted = 0;
  for await (const items of table.keys(key.map(({ name }) => name))) {
    const absent = await database.query(sql`
      select (place - 1)::text
      from jsonb_array_elements(${json(items.map((item) => keyTexts(item, key)))}) with ordinality as scanned (value, place)
      where not exists (select from ${kept} where digest = ${digest(ofItem)})`);
    await table.write(absent.map(([place]) => ({ DeleteRequest: { Key: items[Number(place)] } })));
    deleted += absent.length;
  }
  return deleted;
}

function digest(parts: readonly Sql[]): Sql {
  return sql`sha256(convert_to(concat_ws(' ', ${join(parts)}), 'UTF8'))`;
}

/** Text goes as hex, since an item may hold a NUL that PostgreSQL cannot. */
function keyTexts(item: Item, key: readonly Attribute[]): string[] {
  return key.map(({ name }) => {
    const { N, S = '', B } = item[name] ?? {};
    return N ?? (B ? Buffer.from(B) : Buffer.from(S)).toString('hex');
  });
}
