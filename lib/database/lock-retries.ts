/**
 * Whoever waits for a lock makes everyone wait who comes after. So a statement waits only briefly, its transaction
 * is rolled back, which lets go of all that it holds, and it is sent again after a pause.
 */
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { AnnalsError } from '../errors.js';
import { type Database, type Settings, SqlError } from './database.js';
import type { LockPolicy } from './lock-policy.js';
import { describeSession, whileLooking } from './other-sessions.js';
import { sql } from './sql.js';

export const LOCK_NOT_AVAILABLE = '55P03';

/** Pauses grow to this many time-outs, so that the others have the table for most of the time. */
const LONGEST_PAUSE = 2.5;
const LOOKS_PER_WAIT = 4;
/** The last attempt waits long enough for a second connection to see who is in its way. */
const LAST_WAIT_MS = 1000;

/** The budget ran out, or the caller stopped the waiting. The work was rolled back. */
export class LockTimeoutError extends AnnalsError {
  constructor(waitedMs: number, obstacle: string | undefined, cause: unknown) {
    super(
      'lock_timeout',
      `Gave up after ${Math.ceil(waitedMs / 1000)} s of trying for ${obstacle ?? 'a lock that another session holds'}. ` +
        'End that transaction and run again, or allow more seconds in ANNALS_LOCK_BUDGET.',
      { cause },
    );
  }
}

/** For a time-out that a function of the ledger gives as a value. */
export function lockNotAvailable(): SqlError {
  return new SqlError('canceling statement due to lock timeout', { sqlState: LOCK_NOT_AVAILABLE });
}

/** `query` must not use the connection of the attempts. */
export function lockRetrier(query: Database['query'], { timeoutMs, budgetMs }: LockPolicy): Database['retryOnLocks'] {
  return async (attempt, stop) => {
    const name = `annals ${randomBytes(4).toString('hex')}`;
    let obstacle: string | undefined;
    const look = async (): Promise<boolean> => {
      const found = await obstacleOf(query, name);
      obstacle = found ?? obstacle;
      return found !== undefined;
    };
    let since: number | undefined;

    for (let made = 1; ; made++) {
      const isLast = since !== undefined && performance.now() - since >= budgetMs;
      const waitMs = isLast && !obstacle ? Math.max(timeoutMs, LAST_WAIT_MS) : timeoutMs;
      const settings = { lock_timeout: String(waitMs) };
      const began = performance.now();
      try {
        if (made === 1) return await attempt(settings);
        return await whileLooking(
          () => attempt({ ...settings, application_name: name }),
          waitMs / LOOKS_PER_WAIT,
          look,
        );
      } catch (error) {
        if (!(error instanceof SqlError) || error.fields.sqlState !== LOCK_NOT_AVAILABLE) throw error;
        since ??= performance.now() - timeoutMs;
        // An attempt that set itself a shorter time-out has held others up for less.
        const waitedMs = Math.min(timeoutMs, performance.now() - began);
        const pause = waitedMs * Math.min(LONGEST_PAUSE, made / 4) * (0.75 + Math.random() / 2);
        if (!isLast) await sleep(pause, undefined, stop && { signal: stop }).catch(() => undefined);
        if (isLast || stop?.aborted) throw new LockTimeoutError(performance.now() - since, obstacle, error);
      }
    }
  };
}

/** The lock that the session of this name waits for, and who has it. */
async function obstacleOf(query: Database['query'], applicationName: string): Promise<string | undefined> {
  const [row] = await query(sql`
    select format('a lock on %s, held by %s',
      coalesce((pg_identify_object('pg_class'::regclass, wanted.relation, 0)).identity, 'a row or another object'),
      string_agg(${describeSession(sql`blocker`)}, ' and ')
    )
    from pg_stat_activity as waiting
    join pg_locks as wanted on wanted.pid = waiting.pid and not wanted.granted,
    lateral (select distinct unnest(pg_blocking_pids(waiting.pid)) limit 3) as blockers (blocker)
    where waiting.application_name = ${applicationName}
    group by wanted.relation`);
  return row?.[0] ?? undefined;
}

type Transactional = Pick<Database, 'execute' | 'transact' | 'read'>;

/** The same methods, each with a lock time-out and tried again after it. */
export function withLockRetries(methods: Transactional, retryOnLocks: Database['retryOnLocks']): Transactional {
  const adding = <Options extends { readonly settings: Settings }>(options: Options, more: Settings): Options => ({
    ...options,
    settings: { ...more, ...options.settings },
  });
  return {
    execute: (scripts, options) => retryOnLocks((more) => methods.execute(scripts, adding(options, more))),
    transact: (work, options) => retryOnLocks((more) => methods.transact(work, adding(options, more))),
    read: (query, options) => retryFirstPage(retryOnLocks, (more) => methods.read(query, adding(options, more))),
  };
}

/** A query has its locks by the time of its first page. */
export async function* retryFirstPage<Page>(
  retryOnLocks: Database['retryOnLocks'],
  open: (settings: Settings) => AsyncIterable<Page>,
): AsyncGenerator<Page> {
  let { pages, next } = await retryOnLocks(async (settings) => {
    const opened = open(settings)[Symbol.asyncIterator]();
    return { pages: opened, next: await opened.next() };
  });
  try {
    for (; !next.done; next = await pages.next()) yield next.value;
  } finally {
    await pages.return?.();
  }
}
