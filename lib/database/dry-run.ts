import type { Database, Row } from './database.js';
import { givingWay } from './give-way.js';
import type { LockPolicy } from './lock-policy.js';
import { lockRetrier, withLockRetries } from './lock-retries.js';
import { type Sql, sql } from './sql.js';
import { rolledBack, type Transaction, transactionalMethods } from './transactions.js';

interface Driver {
  readonly driver: Database['driver'];
  readonly query: Database['query'];
  readonly begin: () => Promise<Transaction>;
  readonly locks: LockPolicy;
}

/** The methods of a `Database` that need nothing from a driver but its transactions and queries. */
export function transactionAndDryRunMethods(
  given: Driver,
): Pick<Database, 'execute' | 'transact' | 'read' | 'dryRun' | 'retryOnLocks'> {
  const { driver, query, begin, locks } = given;
  const retryOnLocks = lockRetrier(query, locks);
  return {
    retryOnLocks,
    ...withLockRetries(transactionalMethods(begin), retryOnLocks),
    dryRun(work, options = {}) {
      const inTransaction = (transaction: Transaction) => work(savepointDatabase(driver, transaction, retryOnLocks));
      // The embedded database has no other session.
      return driver === 'pglite'
        ? rolledBack(begin, inTransaction)
        : givingWay({ ...given, driver }, inTransaction, options);
    },
  };
}

/** A database whose every call is a savepoint of one transaction. */
function savepointDatabase(
  driver: Database['driver'],
  outer: Transaction,
  retryOnLocks: Database['retryOnLocks'],
): Database {
  const begin = (): Promise<Transaction> => savepoint(outer);
  const run = async (statement: Sql): Promise<Row[]> => {
    const inner = await savepoint(outer);
    try {
      const rows = await inner.run(statement);
      await inner.commit();
      return rows;
    } finally {
      await inner.end();
    }
  };
  return {
    driver,
    query: run,
    submit: run,
    executeAlone: () => Promise.reject(new RangeError('A dry run runs nothing outside its transaction.')),
    retryOnLocks,
    ...withLockRetries(transactionalMethods(begin), retryOnLocks),
    dryRun: (work) => rolledBack(begin, (inner) => work(savepointDatabase(driver, inner, retryOnLocks))),
    close: () => Promise.resolve(),
  };
}

async function savepoint(outer: Transaction): Promise<Transaction> {
  await outer.run(sql`savepoint annals_call`);
  let isKept = false;
  return {
    ...outer,
    isSavepoint: true,
    async commit() {
      await outer.run(sql`close all`);
      isKept = true;
    },
    async end() {
      outer.forbidWrites(false);
      try {
        if (!isKept) await outer.run(sql`rollback to annals_call`);
        await outer.run(sql`release annals_call`);
      } catch {
        // The Data API ends a transaction at its first error. The next call reports that.
      }
    },
  };
}
