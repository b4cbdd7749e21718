import { setTimeout as sleep } from 'node:timers/promises';
import {
  BeginTransactionCommand,
  CommitTransactionCommand,
  ExecuteStatementCommand,
  type ExecuteStatementRequest,
} from '@aws-sdk/client-rds-data';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import type { DataApiStandIn } from '../../support/data-api-stand-in.js';
import { describeWithServer, openTestDatabase, type TestDatabase } from '../../support/databases.js';

let opened: TestDatabase;
let standIn: DataApiStandIn;

type Options = Partial<ExecuteStatementRequest>;
const run = (sql: string, options: Options = {}) =>
  standIn.client.send(new ExecuteStatementCommand({ ...standIn.cluster, sql, ...options }));
const firstCell = async (sql: string, options?: Options) => (await run(sql, options)).records?.[0]?.[0];
const count = async () => (await firstCell('select count(*) from t'))?.longValue;
const begin = async () => ({
  transactionId: (await standIn.client.send(new BeginTransactionCommand(standIn.cluster))).transactionId,
});
const commit = ({ transactionId }: Options) =>
  standIn.client.send(new CommitTransactionCommand({ ...standIn.cluster, transactionId }));
const failsWith = (name: string, call: Promise<unknown>, message = '') =>
  expect(call).rejects.toMatchObject({ name: `${name}Exception`, message: expect.stringContaining(message) });
const text = (name: string, stringValue = '1') => ({ name, value: { stringValue } });

beforeAll(async () => {
  opened = await openTestDatabase('data-api');
  standIn = opened.standIn ?? expect.unreachable();
  await run('create table t (n integer)');
});
beforeEach(async () => {
  Object.assign(standIn.limits, { timeoutMs: 45_000, transactionIdleMs: 180_000 });
  await run('delete from t');
});
afterAll(() => opened.close());

test.each<[string, string, Options?]>([
  ['two statements', 'select 1; select 2'],
  ['a semicolon in dollar quotes', 'do $$ begin null; end $$'],
  ['a slice', 'select (array[1])[1:n]'],
  ['a question mark', `select '{}'::jsonb ? 'a'`],
  ['long SQL', `select '${'x'.repeat(65_536)}'`],
  ['a large request', 'select length(:a)', { parameters: [text('a', 'x'.repeat(4 * 2 ** 20))] }],
  ['a missing parameter', 'select :a'],
  ['a repeated parameter', 'select :a', { parameters: [text('a'), text('a')] }],
  ['an odd name', 'select 1', { parameters: [text('a-b')] }],
  ['an array', 'select :a', { parameters: [{ name: 'a', value: { arrayValue: { longValues: [1] } } }] }],
  ['a schema', 'select 1', { schema: 'public' }],
])('refuses %s', (_, sql, options) => failsWith('Validation', run(sql, options)));

test('types its parameters, and leaves quoted names alone', async () => {
  await failsWith('DatabaseError', run('insert into t values (:a)', { parameters: [text('a')] }), 'SQLState: 42804');
  const parameters = [
    { name: 'a', value: { longValue: 1 } },
    { ...text('b', '{}'), typeHint: 'JSON' as const },
  ];
  expect(await firstCell(`select concat(pg_typeof(:a), ' :a; ', pg_typeof(:b));`, { parameters })).toEqual({
    stringValue: 'bigint :a; jsonb',
  });
  const iso = { ...text('a', '2024-01-01T00:00:00Z'), typeHint: 'TIMESTAMP' as const };
  await failsWith('DatabaseError', run('select :a', { parameters: [iso] }));
});

test.each([
  `interval '1 day'`,
  `'r'::"char"`,
  `'t'::regclass`,
  `'NaN'::float8`,
  'pg_sleep(0)',
  'array[[1]]',
  `repeat('x', 66000)`,
  `repeat('x', 60000) from generate_series(1, 18)`,
])('cannot return %s', (expression) => failsWith('UnsupportedResult', run(`select ${expression}`)));

test('loses what the service loses', async () => {
  const { records } = await run(
    `select 9007199254740993, '2024-01-01 02:00:00.123456+02'::timestamptz, '{"a": 1}'::jsonb, array[1], null`,
  );
  expect(records?.[0]).toEqual([
    { longValue: 9007199254740992 },
    { stringValue: '2024-01-01 00:00:00.123456' },
    { stringValue: '{"a":1}' },
    { arrayValue: { longValues: [1] } },
    { isNull: true },
  ]);
});

test('commits a write before it finds the result unsupported, and counts no rows beside returning', async () => {
  await failsWith('UnsupportedResult', run(`insert into t values (1) returning interval '1 s'`));
  expect((await run('update t set n = 2')).numberOfRecordsUpdated).toBe(1);
  expect((await run('update t set n = 3 returning n')).numberOfRecordsUpdated).toBe(0);
});

test('keeps state only within a transaction', async () => {
  await run('create temp table gone ()');
  await failsWith('DatabaseError', run('table gone'), 'SQLState: 42P01');
  const transaction = await begin();
  await run(`set search_path = 'kept'`, transaction);
  expect(await firstCell('show search_path', transaction)).toEqual({ stringValue: 'kept' });
  await commit(transaction);
  expect(await firstCell('show search_path')).not.toEqual({ stringValue: 'kept' });
});

test('forgets a transaction after its commit, an error or a long silence', async () => {
  const committed = await begin();
  await run('insert into t values (1)', committed);
  await commit(committed);
  await failsWith('TransactionNotFound', commit(committed));

  const failed = await begin();
  await failsWith('DatabaseError', run('select 1 / 0', failed), 'ERROR: division by zero; SQLState: 22012');
  await failsWith('TransactionNotFound', run('select 1', failed));

  const idle = await begin();
  standIn.limits.transactionIdleMs = 20;
  await run('insert into t values (2)', idle);
  await expect.poll(standIn.openTransactions, { timeout: 30_000 }).toBe(0);
  await failsWith('TransactionNotFound', commit(idle));
  expect(await count()).toBe(1);
});

test('undoes a statement that times out, unless it may continue', async () => {
  standIn.limits.timeoutMs = 50;
  await failsWith('StatementTimeout', run('insert into t select 1 from pg_sleep(0.2)'), 'canceling statement');
  const continued = run('insert into t select 2 from pg_sleep(0.3)', { continueAfterTimeout: true });
  await failsWith('StatementTimeout', continued, 'Request timed out');
  standIn.limits.timeoutMs = 45_000;
  await expect.poll(() => firstCell('select sum(n) from t'), { timeout: 30_000 }).toEqual({ longValue: 2 });
});

test('turns away wrong ARNs, and calls to a paused cluster', async () => {
  await failsWith('HttpEndpointNotEnabled', run('select 1', { resourceArn: 'wrong' }));
  await failsWith('SecretsError', run('select 1', { secretArn: 'wrong' }));
  standIn.pause(1);
  await failsWith('DatabaseResuming', run('insert into t values (1)'));
  expect(await count()).toBe(0);
});

test("shows the SDK's retry writing twice when a reply is lost, and once when the call never ran", async () => {
  standIn.inject({ at: 'before' });
  await run('insert into t values (1)');
  expect(await count()).toBe(1);
  standIn.inject({ at: 'after', fault: 'drop' });
  await run('insert into t values (1)');
  expect(await count()).toBe(3);
});

describeWithServer('over a server', () => {
  test('refuses a call while another runs in the same transaction', async () => {
    const [holder, waiter] = [await begin(), await begin()];
    await run('lock t', holder);
    const waiting = run('lock t', waiter);
    while (!(await firstCell(`select true from pg_locks where not granted and relation = 't'::regclass`)))
      await sleep(10);
    await failsWith('DatabaseError', run('select 1', waiter), 'Transaction is still running a query');
    await commit(holder);
    await waiting;
    await commit(waiter);
  });
});
