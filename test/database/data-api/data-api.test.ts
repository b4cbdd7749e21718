import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { openDataApi } from '../../../lib/database/data-api/database.js';
import { ConnectionError, DatabaseWakingError, OutcomeUnknownError } from '../../../lib/database/database.js';
import { sql } from '../../../lib/database/sql.js';
import { openTestDatabase } from '../../support/databases.js';

const settings = {};
const INSERT = sql`insert into t values (1)`;
const COUNT = sql`select count(*)::text from t`;

async function open() {
  const { database, standIn = expect.unreachable() } = await openTestDatabase('data-api');
  await database.query(sql`create table t (n integer)`);
  standIn.calls.length = 0;
  return { database, standIn };
}

test('waits for a paused cluster on every path', async () => {
  const { database, standIn } = await open();
  standIn.pause(3);
  await database.submit(INSERT);
  standIn.pause(3);
  await database.execute([INSERT.text], { settings });
  standIn.pause(3);
  expect(await database.query(COUNT)).toEqual([['2']]);
  expect(standIn.calls.filter(({ error }) => error)).toHaveLength(9);
});

test('waits while a waking cluster throttles, and keeps the attempts that other faults get', async () => {
  const { database, standIn } = await open();
  // Four of these are throttlings, which would leave the other fault no attempt.
  standIn.pause(6);
  standIn.inject({ at: 'after', fault: 'DatabaseUnavailableException' });
  expect(await database.query(COUNT)).toEqual([['0']]);
  expect(standIn.calls.slice(5).map(({ error }) => error)).toEqual([
    'ThrottlingException',
    'DatabaseUnavailableException',
    undefined,
  ]);
});

test('says that the cluster is waking once its time is spent', async () => {
  const { standIn } = await open();
  standIn.pause(Infinity);
  const impatient = openDataApi({ ...standIn.cluster, client: standIn.client, wakingMs: 100 });
  await expect(impatient.submit(INSERT)).rejects.toBeInstanceOf(DatabaseWakingError);
  await expect(impatient.execute([INSERT.text], { settings })).rejects.toBeInstanceOf(DatabaseWakingError);
});

test('keeps a read, a transaction and a dry run open while their callers wait for something else', async () => {
  const { database: unkept, standIn } = await open();
  const database = openDataApi({ ...standIn.cluster, client: standIn.client, keepAliveMs: 20 });
  standIn.limits.transactionIdleMs = 600;
  const wait = () => sleep(750);
  async function readSlowly(from: typeof database) {
    let count = 0;
    for await (const { rows } of from.read("select repeat('x', 1000) from generate_series(1, 1000)", { settings })) {
      if (count === 0) await wait();
      count += rows.length;
    }
    return count;
  }

  await expect(readSlowly(unkept)).rejects.toBeInstanceOf(ConnectionError);
  // A ping that fails is followed by another.
  standIn.inject({ at: 'before', match: (call) => call.sql === "select ''::text" });
  expect(await readSlowly(database)).toBe(1000);
  await database.transact(({ query }) => query(INSERT).then(wait), { settings });
  const inDryRun = await database.dryRun(async ({ query }) => {
    await query(INSERT).then(wait);
    return query(COUNT);
  });
  expect([inDryRun, await database.query(COUNT)]).toEqual([[['2']], [['1']]]);

  const made = standIn.calls.length;
  await sleep(60);
  expect([standIn.calls.length, standIn.openTransactions()]).toEqual([made, 0]);
});

test('lets no call overlap the one that keeps its transaction open', async () => {
  const { standIn } = await open();
  const database = openDataApi({ ...standIn.cluster, client: standIn.client, keepAliveMs: 1 });
  await database.transact(
    async ({ query }) => {
      for (let pause = 0; pause < 30; pause++) await query(INSERT).then(() => sleep(pause % 4));
    },
    { settings },
  );
  expect(standIn.calls.filter(({ error }) => error)).toEqual([]);
  expect(await database.query(COUNT)).toEqual([['30']]);
});

test('sends a submitted statement once, whatever becomes of the reply and though the client would retry', async () => {
  const { database, standIn } = await open();
  for (const fault of ['InternalServerErrorException', 'DatabaseUnavailableException', 'drop'] as const) {
    standIn.inject({ at: 'after', fault });
    await expect(database.submit(INSERT)).rejects.toBeInstanceOf(OutcomeUnknownError);
  }
  await expect(database.submit(sql`${INSERT} returning interval '1 s'`)).rejects.toBeInstanceOf(OutcomeUnknownError);
  expect(standIn.calls.map((call) => [call.continueAfterTimeout, call.transactionId])).toEqual(
    Array(4).fill([true, undefined]),
  );
  expect(await database.query(COUNT)).toEqual([['4']]);
});

test('does not know the outcome of a statement that outlasts its call', async () => {
  const { database, standIn } = await open();
  standIn.limits.continuedTimeoutMs = 30;
  await expect(database.submit(sql`insert into t select 1 from pg_sleep(0.3)`)).rejects.toBeInstanceOf(
    OutcomeUnknownError,
  );
  await expect.poll(() => database.query(COUNT), { timeout: 30_000 }).toEqual([['1']]);
});

test('repeats a query after passing faults, but not for ever', async () => {
  const { database, standIn } = await open();
  standIn.inject({ at: 'before', fault: 'ThrottlingException' });
  standIn.inject({ at: 'before', fault: 'ServiceUnavailableError' });
  standIn.inject({ at: 'after', fault: 'drop' });
  expect(await database.query(COUNT)).toEqual([['0']]);
  standIn.inject({ at: 'before', times: Infinity });
  await expect(database.query(COUNT)).rejects.toBeInstanceOf(ConnectionError);
});

test('rolls a script back when a reply is lost, unless it is that of the commit', async () => {
  const { database, standIn } = await open();
  standIn.inject({ at: 'after', match: (call) => call.sql?.startsWith('do ') });
  await expect(database.execute([INSERT.text], { settings })).rejects.toBeInstanceOf(ConnectionError);
  expect(standIn.openTransactions()).toBe(0);
  standIn.inject({ at: 'after', match: (call) => call.operation === 'CommitTransaction' });
  await expect(database.execute([INSERT.text], { settings })).rejects.toBeInstanceOf(OutcomeUnknownError);
  expect(await database.query(COUNT)).toEqual([['1']]);
});

test('fails a read rather than skip a page whose reply was lost', async () => {
  const { database, standIn } = await open();
  await expect(async () => {
    for await (const _ of database.read(`select repeat('x', 1000) from generate_series(1, 3000)`, { settings })) {
      standIn.inject({ at: 'after' });
    }
  }).rejects.toBeInstanceOf(ConnectionError);
});

test('explains a script that meets the time-out', async () => {
  const { database, standIn } = await open();
  standIn.limits.timeoutMs = 100;
  await expect(database.execute(['select pg_sleep(0.4)'], { settings })).rejects.toMatchObject({
    message: expect.stringContaining('45 seconds'),
    fields: { sqlState: '57014' },
  });
});

test('says that nothing ran when the cluster, secret or database is wrong', async () => {
  const { standIn } = await open();
  for (const field of ['resourceArn', 'secretArn', 'database']) {
    const database = openDataApi({ ...standIn.cluster, [field]: 'wrong', client: standIn.client });
    await expect(database.submit(INSERT)).rejects.toBeInstanceOf(ConnectionError);
  }
  expect(standIn.calls).toHaveLength(3);
});

test('reads both spellings of an error', async () => {
  const { database } = await open();
  const script = `do $$ begin raise 'a; b' using detail = E'two\\nlines', hint = 'h', errcode = 'AN001'; end $$`;
  for (let round = 0; round < 2; round++) {
    await expect(database.query(sql`select 1 +`)).rejects.toMatchObject({ fields: { position: 11 } });
    await expect(database.execute([script], { settings })).rejects.toMatchObject({
      message: 'a; b',
      fields: { sqlState: 'AN001', detail: 'two\nlines', hint: 'h' },
    });
    await database.query(COUNT);
  }
});

test("fills each call with rows, and keeps the caller's SQL out of the text", async () => {
  const { database, standIn } = await open();
  let count = 0;
  const query = `select repeat('x', n % 2000) as telltale from generate_series(1, 4000) as n`;
  for await (const { rows } of database.read(query, { settings })) count += rows.length;
  expect(count).toBe(4000);
  const sizes = standIn.calls.map((call) => call.replyBytes ?? 0).filter((bytes) => bytes > 10_000);
  expect(sizes.map((bytes) => bytes > 1_000_000)).toEqual([true, true, true, true, true, false]);
  expect(standIn.calls.filter((call) => call.sql?.includes('telltale'))).toEqual([]);
});
