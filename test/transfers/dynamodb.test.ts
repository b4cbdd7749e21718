import { setTimeout as sleep } from 'node:timers/promises';
import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { expect, it, onTestFinished, vi } from 'vitest';
import { openDataApi } from '../../lib/database/data-api/database.js';
import { dynamoApprovals } from '../../lib/stores/approvals/dynamo-approvals.js';
import { describeWithMoto, MOTO_URL } from '../support/aws.js';
import { type AwsCall, errorReply, forward, jsonReply, startGateway } from '../support/aws-gateway.js';
import { bareCli } from '../support/bare-cli.js';
import type { Driver } from '../support/databases.js';
import { testProject } from '../support/project.js';
import { contractFile, dynamoTable, ID, NAME, transferProject, transfersFile } from '../support/transfers.js';

const filesFor = (table: string, properties: object[]) => ({
  ...contractFile('out', properties),
  ...transfersFile({ out: { from: 'app.people', to: { connection: 'dynamo', table }, delete_stale: true } }),
});

async function toDynamo(properties: object[] = [ID, NAME], driver?: Driver) {
  const table = dynamoTable();
  const gateway = await startGateway((call) => forward(call, MOTO_URL ?? ''));
  vi.stubEnv('AWS_ENDPOINT_URL_DYNAMODB', gateway.url);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await gateway.stop();
  });
  const ids = async () => (await table.items()).map(({ id }) => Number(id?.N)).sort((a, b) => a - b);
  return { ...(await transferProject(filesFor(table.name, properties), driver)), table, gateway, ids };
}

const writesIn = (call: AwsCall): object[] | undefined =>
  String(call.headers['x-amz-target']).endsWith('BatchWriteItem')
    ? Object.values<object[]>(JSON.parse(call.body.toString()).RequestItems)[0]
    : undefined;

const range = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, index) => from + index);

describeWithMoto('a transfer to DynamoDB', () => {
  it('keeps values exact, and leaves nulls out', async () => {
    const { sql, table, attempt } = await toDynamo([
      ID,
      ...['n', 'f', 't', 'b', 'ok', 'at', 'j', 'a', 'none'].map((name) => ({ name })),
    ]);
    await table.create({ id: 'N' });
    await sql(`
      create table app.people as
      select 9007199254740993 as id, 1234567890123456789012345678.9012345678000 as n, 1e-7::float8 as f, '' as t, '\\x00ff'::bytea as b,
        false as ok, '2026-01-01 00:00:00.000001Z'::timestamptz as at, '{"n": 9007199254740993}'::jsonb as j, array['a', null] as a, null::text as none`);
    expect((await attempt('out')).error).toBeNull();
    const [item] = await table.items();
    expect({ ...item, f: Number(item?.f?.N) }).toEqual({
      id: { N: '9007199254740993' },
      n: { N: '1234567890123456789012345678.9012345678' },
      f: 1e-7,
      t: { S: '' },
      b: { B: new Uint8Array([0, 255]) },
      ok: { BOOL: false },
      at: { S: '2026-01-01T00:00:00.000001+00:00' },
      j: { S: '{"n": 9007199254740993}' },
      a: { S: '["a",null]' },
    });
    expect(await attempt('out')).toMatchObject({ status: 'success', opened: 0, closed: 0 });
  });

  it('validates every row before the first write', async () => {
    const { sql, table, attempt, gateway } = await toDynamo([{ name: 'id', primaryKey: true }, NAME, { name: 'n' }]);
    await table.create({ id: 'S' });
    await sql("create table app.people as select n::text as id, '' as name, 0.0 as n from generate_series(1, 200) n");
    const faults = {
      [`n = ${'1'.repeat(39)}`]: '38 digits',
      'n = 1e126': 'DynamoDB holds',
      'n = 1e-131': 'DynamoDB holds',
      "n = 'NaN'": 'finite',
      "name = repeat('é', 205000)": 'at most 409600',
      "id = ''": '0 bytes',
      "id = repeat('k', 2049)": '2049 bytes',
    };
    for (const [change, words] of Object.entries(faults)) {
      await sql(`insert into app.people values ('last', null, 1); update app.people set ${change} where id = 'last'`);
      expect((await attempt('out')).error, change).toMatchObject({
        code: 'invalid_row',
        message: expect.stringContaining(words),
      });
      await sql("delete from app.people where name is distinct from ''");
    }
    expect((await attempt('out', '--dry-run')).error).toBeNull();
    await sql("insert into app.people values ('', null, 1)");
    expect((await attempt('out', '--dry-run')).error.code).toBe('invalid_row');
    expect(gateway.calls.filter(writesIn)).toEqual([]);
  });

  it('reads on through the Data API after a page has taken longer than a transaction may idle', async () => {
    const { sql, table, gateway, ids, root, standIn = expect.unreachable() } = await toDynamo([ID, NAME], 'data-api');
    await table.create({ id: 'N' });
    await sql("create table app.people as select n as id, repeat('x', 50000) as name from generate_series(1, 20) n");
    let throttled: Promise<void> | undefined;
    gateway.intercept(async (call, pass) => {
      if (!writesIn(call) || throttled) return pass();
      throttled = sleep(1200);
      await throttled;
      return errorReply(400, 'ProvisionedThroughputExceededException');
    });
    standIn.limits.transactionIdleMs = 1000;
    const database = openDataApi({ ...standIn.cluster, client: standIn.client, keepAliveMs: 100 });
    const { status, output } = await bareCli({ cwd: root, env: { HOME: root }, stores: { database } })(
      'transfer',
      'out',
    );
    expect([status, await ids()], output).toEqual([0, range(1, 20)]);
  });

  it('checks the table and its key first', async () => {
    const { sql, table, attempt } = await toDynamo();
    await sql("create table app.people as select 1 as id, 'Ada' as name");
    expect((await attempt('out')).error.code).toBe('missing_target');
    for (const key of [{ id: 'S' }, { pk: 'N' }, { name: 'S' }, { id: 'N', name: 'S' }] as const) {
      await table.create(key as Record<string, 'S' | 'N'>);
      expect((await attempt('out')).error?.code, JSON.stringify(key)).toBe('structure_mismatch');
      await table.drop();
    }
  });

  it('deletes stale items over many pages, however their keys are spelt', async () => {
    const { sql, table, attempt } = await toDynamo([
      { ...NAME, primaryKey: true },
      { name: 'id', primaryKey: true },
    ]);
    await table.create({ name: 'S', id: 'N' });
    await sql("create table app.people as select 'é ' || n % 3 as name, n / 10.0 as id from generate_series(1, 450) n");
    await attempt('out');
    await table.client.send(
      new PutItemCommand({ TableName: table.name, Item: { name: { S: 'a\0b' }, id: { N: '1E+3' } } }),
    );
    await sql('delete from app.people where id > 42');
    expect(await attempt('out')).toMatchObject({ opened: 0, closed: 31 });
    expect(await table.items()).toHaveLength(420);

    await sql('delete from app.people where id > 1');
    expect((await attempt('out')).error.message).toContain('would delete 410 of the 420');
    await sql('delete from app.people');
    expect((await attempt('out')).error.code).toBe('mass_delete');
    expect(await attempt('out', '--allow-mass-delete')).toMatchObject({ closed: 420 });
  });

  it('puts only the items that differ from their rows, whoever changed them', async () => {
    const { sql, table, attempt, gateway } = await toDynamo();
    await table.create({ id: 'N' });
    await sql("create table app.people as select n as id, '' as name from generate_series(1, 8) n");
    await attempt('out');
    await sql("update app.people set name = case id when 1 then '-' when 2 then null else name end");
    const tampered = [
      { name: { S: 'x' } },
      { name: { B: new Uint8Array() } },
      { name: { S: '' }, more: { S: '' } },
      {},
    ];
    for (const [index, rest] of tampered.entries()) {
      await table.client.send(
        new PutItemCommand({ TableName: table.name, Item: { id: { N: `${index + 3}` }, ...rest } }),
      );
    }
    const before = gateway.calls.length;
    expect(await attempt('out')).toMatchObject({ opened: 6, closed: 0 });
    expect(gateway.calls.slice(before).flatMap((call) => writesIn(call) ?? [])).toHaveLength(6);
    const items = (await table.items()).sort((a, b) => Number(a.id?.N) - Number(b.id?.N));
    expect(items.map(({ id: _, ...rest }) => rest)).toEqual([
      { name: { S: '-' } },
      {},
      ...Array(6).fill({ name: { S: '' } }),
    ]);
  });

  it('sends unprocessed items again', async () => {
    const { sql, table, attempt, gateway, ids } = await toDynamo();
    await table.create({ id: 'N' });
    await sql("create table app.people as select n as id, 'x' as name from generate_series(1, 60) n");
    gateway.intercept(async (call, pass) => {
      const writes = writesIn(call);
      if (!writes || writes.length <= 10) return pass();
      const body = Buffer.from(JSON.stringify({ RequestItems: { [table.name]: writes.slice(0, 10) } }));
      await forward(
        { ...call, body, headers: { ...call.headers, 'content-length': String(body.length) } },
        MOTO_URL ?? '',
      );
      return jsonReply({ UnprocessedItems: { [table.name]: writes.slice(10) } });
    });
    expect((await attempt('out')).error).toBeNull();
    expect(await ids()).toEqual(range(1, 60));
  });

  it('deletes nothing when a write fails, and a rerun finishes it', async () => {
    const { sql, table, attempt, gateway, ids } = await toDynamo();
    await table.create({ id: 'N' });
    await sql("create table app.people as select n as id, 'x' as name from generate_series(1, 10) n");
    await attempt('out');
    await sql('truncate app.people; insert into app.people select generate_series(6, 100)');
    let writes = 0;
    gateway.intercept(async (call, pass) =>
      writesIn(call) && ++writes > 1 ? errorReply(400, 'AccessDeniedException') : pass(),
    );
    expect((await attempt('out')).error.code).toBe('target_failed');
    expect(await ids()).toEqual(range(1, 30));
    gateway.intercept(undefined);
    expect(await attempt('out')).toMatchObject({ status: 'success', closed: 5 });
    expect(await ids()).toEqual(range(6, 100));
  });

  it('never writes over the approvals', async () => {
    const table = dynamoTable();
    await table.create({ pk: 'S', sk: 'S' });
    const stores = { approvals: dynamoApprovals({ tableName: table.name }) };
    const { sql, cli } = await testProject({ files: filesFor(table.name, [{ name: 'pk' }, { name: 'sk' }]), stores });
    await sql("create table app.people as select 'a' as pk, 'b' as sk");
    expect((await cli('transfer', 'out', '--json')).stdout).toContain('history_protected');
  });
});
