/**
 * A dry run is one transaction, and so keeps its locks. A second connection watches it, and ends it as soon as
 * another session waits for one of them. It then starts again.
 */
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { AnnalsError } from '../errors.js';
import type { Database, DryRunOptions } from './database.js';
import type { LockPolicy } from './lock-policy.js';
import { describeSession, whileLooking } from './other-sessions.js';
import { sql } from './sql.js';
import { rolledBack, type Transaction } from './transactions.js';

/** The class of the advisory lock by which a dry run's backend is known. */
const DRY_RUN_LOCK = 1634626103;

const LOOK_EVERY_MS = { pg: 25, 'data-api': 200 };
const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 5000;

interface Watched {
  readonly driver: keyof typeof LOOK_EVERY_MS;
  readonly query: Database['query'];
  readonly begin: () => Promise<Transaction>;
  readonly locks: LockPolicy;
}

/** Does `work` in a transaction that is rolled back, until it gets through with nobody waiting for it. */
export async function givingWay<T>(
  { driver, query, begin, locks }: Watched,
  work: (transaction: Transaction) => Promise<T>,
  { onRestart }: DryRunOptions,
): Promise<T> {
  let since: number | undefined;
  for (let made = 1; ; made++) {
    const key = randomInt(2 ** 31);
    let waiter: string | undefined;
    const look = async (): Promise<boolean> => {
      waiter = await endIfInTheWay(query, key);
      return waiter !== undefined;
    };
    const attempt = (): Promise<T> =>
      rolledBack(begin, async (transaction) => {
        await transaction.run(sql`select pg_advisory_xact_lock(${DRY_RUN_LOCK}, ${key})::text`);
        return work(transaction);
      });
    const [outcome] = await Promise.allSettled([whileLooking(attempt, LOOK_EVERY_MS[driver], look)]);
    if (waiter === undefined) {
      if (outcome.status === 'rejected') throw outcome.reason;
      return outcome.value;
    }

    since ??= performance.now();
    if (made > 1 && performance.now() - since >= locks.budgetMs) {
      throw new AnnalsError(
        'lock_timeout',
        `The dry run gave way to other sessions ${made} times, last to ${waiter}. Select fewer nodes, or try at a quieter time.`,
      );
    }
    onRestart?.(waiter);
    await sleep(Math.min(LONGEST_PAUSE_MS, made * FIRST_PAUSE_MS));
  }
}

/** Gives who waited. Dry runs do not give way to each other, or neither would finish. */
async function endIfInTheWay(query: Database['query'], key: number): Promise<string | undefined> {
  const [row] = await query(sql`
    with locks as materialized (select * from pg_locks),
    dry_runs as (
      select pid, objid from locks where locktype = 'advisory' and classid = ${DRY_RUN_LOCK} and objsubid = 2 and granted
    ),
    waiter as materialized (
      select own.pid as own_pid, ${describeSession(sql`waiting.pid`)} || coalesce(
        ', which needs ' || (pg_identify_object('pg_class'::regclass, waiting.relation, 0)).identity, ''
      ) as description
      from dry_runs as own, locks as waiting
      where own.objid = ${key} and not waiting.granted and waiting.pid not in (select pid from dry_runs)
        and case when not waiting.granted then own.pid = any(pg_blocking_pids(waiting.pid)) end
      limit 1
    )
    select description, pg_terminate_backend(own_pid)::text from waiter`);
  return row?.[0] ?? undefined;
}
