import type { Database, Row } from './database.js';
import { type Sql, sql } from './sql.js';
import { type Transaction, transactionalMethods } from './transactions.js';

/** The methods of a `Database` that need nothing from a driver but its transactions. */
export function transactionAndDryRunMethods(
  driver: Database['driver'],
  begin: () => Promise<Transaction>,
): Pick<Database, 'execute' | 'transact' | 'read' | 'dryRun'> {
  return {
    ...transactionalMethods(begin),
    async dryRun(work) {
      const transaction = await begin();
      try {
        return await work(savepointDatabase(driver, transaction));
      } finally {
        await transaction.end();
      }
    },
  };
}

/** A database whose every call is a savepoint of one transaction. */
function savepointDatabase(driver: Database['driver'], outer: Transaction): Database {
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
    ...transactionAndDryRunMethods(driver, () => savepoint(outer)),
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
