import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Database, OutcomeUnknownError, SqlError } from '../../database/database.js';
import { CANONICAL_SETTINGS as settings } from '../../database/settings.js';
import { sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';

// Each probe tries something that annals needs of the Data API and that AWS does not document. None writes anything.

const POLL_MS = 500;
const LONGEST_POLL_MS = 15_000;
const CANCELLED = '57014';

export function failUnless(holds: boolean, problem: string): asserts holds {
  if (!holds) throw new AnnalsError('check_failed', problem);
}

export async function probeSqlText(database: Database): Promise<string> {
  const query = `select $tag$:a; $1$tag$ as a, (array[1, 2, 3])[2:n] as b, '{"k": 1}'::jsonb ? 'k' as c, -- :d
    9007199254740993 as d, 'NaN'::float8 as e, interval '1 day' as f, 'é😀' as g, '' as h, null as i from (select 2 as n) as t`;
  const expected = JSON.stringify([[':a; $1', '{2}', 'true', '9007199254740993', 'NaN', '1 day', 'é😀', '', null]]);
  const found = JSON.stringify((await database.execute([query], { settings, readOnly: true })).rows);
  failUnless(found === expected, `It gave ${found} for ${expected}.`);
  return 'Dollar quotes, colons, ? and exact values pass through it.';
}

export async function probeErrors(database: Database): Promise<string> {
  const outcome = await database.query(sql`select (1 / 0)::text`).catch((error: unknown) => error);
  failUnless(outcome instanceof SqlError && outcome.fields.sqlState === '22012', `A division by zero gave: ${outcome}`);
  return 'Its errors carry their SQLSTATE.';
}

export async function probeSizes(database: Database): Promise<string> {
  const [[sent] = []] = await database.query(sql`select length(${'x'.repeat(1_000_000)})::text`);
  const query = "select repeat('x', 100000) from generate_series(1, 12)";
  const { rows } = await database.execute([query], { settings, readOnly: true });
  failUnless(
    sent === '1000000' && rows.flat().join('').length === 1_200_000,
    'A large request or result was cut short.',
  );
  return 'A request of 1 MB goes in, and a result over its limits comes out in pieces.';
}

export async function probeCancel(database: Database): Promise<string> {
  const statement = startSleep(database, 30);
  const { pid } = await statement.started();
  await database.query(sql`select pg_cancel_backend(${pid}::integer)::text`);
  const error = await statement.ended;
  failUnless(
    error instanceof SqlError && error.fields.sqlState === CANCELLED,
    'A statement went on after it was cancelled.',
  );
  return "A running statement can be cancelled, as a job's timeout needs.";
}

/** Its transaction's id shows whether it committed, without a table to write to. */
export async function probeLongStatement(database: Database, seconds: number): Promise<string> {
  const start = performance.now();
  const statement = startSleep(database, seconds);
  const { transaction } = await statement.started();
  const error = await statement.ended;
  if (error && !(error instanceof OutcomeUnknownError)) throw error;
  for (let pause = POLL_MS; ; pause = Math.min(pause * 2, LONGEST_POLL_MS)) {
    const [[status] = []] = await database.query(sql`select pg_xact_status(${transaction}::xid8)`);
    if (status === 'committed') break;
    const elapsed = Math.round((performance.now() - start) / 1000);
    failUnless(
      status === 'in progress',
      `A statement of ${seconds} seconds was ended after about ${elapsed}. No node may take longer.`,
    );
    await sleep(pause);
  }
  return `A statement of ${seconds} seconds ${error ? 'outlived its call, and committed' : 'committed within its call'}.`;
}

interface SleepingStatement {
  /** With its error, if it had one. */
  readonly ended: Promise<unknown>;
  started(): Promise<{ pid: string; transaction: string }>;
}

function startSleep(database: Database, seconds: number): SleepingStatement {
  const name = `annals-doctor-${randomUUID().slice(0, 8)}`;
  let hasEnded = false;
  const ended = database
    .submit(sql`
      select (pg_sleep(${String(seconds)}::integer) is null)::text
      from set_config('application_name', ${name} || ' ' || pg_current_xact_id()::text, true)`)
    .then(
      () => undefined,
      (error: unknown) => error,
    )
    .finally(() => {
      hasEnded = true;
    });
  const started: SleepingStatement['started'] = async () => {
    for (;;) {
      const isLastPoll = hasEnded;
      const [[pid, transaction] = []] = await database.query(sql`
        select pid::text, split_part(application_name, ' ', 2) from pg_stat_activity
        where starts_with(application_name, ${name})`);
      if (pid && transaction) return { pid, transaction };
      if (isLastPoll) throw (await ended) ?? new AnnalsError('check_failed', 'No other call saw the statement run.');
      await sleep(POLL_MS);
    }
  };
  return { ended, started };
}
