/**
 * A disposable target has a ledger of its own, so that its role needs no right on the schema `annals`, and no release
 * that it runs migrates that. All SQL is written for `annals`, and this file redirects it on its way to the database.
 */
import type { Database, OpenTransaction } from '../database/database.js';
import { raw, type Sql } from '../database/sql.js';
import { LEDGER_SCHEMA } from './migrate.js';
import { FUNCTIONS_THAT_RUN_SQL, redirectTo } from './redirect-sql.js';

/** The same database, with the ledger's tables and functions in `schema`, which needs no quotes. */
export function withLedgerIn(schema: string, database: Database): Database {
  const { script: redirect, ownText, argumentsOf } = redirectTo(schema);
  const redirected = (statement: Sql): Sql => {
    const called = FUNCTIONS_THAT_RUN_SQL.find((name) => statement.holds(`${LEDGER_SCHEMA}.${name}(`));
    return statement.rewritten(ownText, (called && argumentsOf(called)) || ((value) => value));
  };
  const inTransaction = (transaction: OpenTransaction): OpenTransaction => ({
    ...transaction,
    query: (statement) => transaction.query(redirected(statement)),
    execute: (script) => transaction.execute(redirect(script)),
  });
  const { copyOut } = database;
  return {
    ...database,
    ledgerSchema: schema,
    query: (statement) => database.query(redirected(statement)),
    submit: (statement, options) => database.submit(redirected(statement), options),
    execute: (scripts, options) => database.execute(scripts.map(redirect), options),
    transact: (work, options) => database.transact((transaction) => work(inTransaction(transaction)), options),
    executeAlone: (statement) => database.executeAlone(redirect(statement)),
    read: (query, options) => database.read(redirect(query), { ...options, setup: options.setup?.map(redirect) }),
    copyOut: copyOut && ((query, options) => copyOut(raw(redirect(query.text)), options)),
    dryRun: (work, options) => database.dryRun((inner) => work(withLedgerIn(schema, inner)), options),
  };
}
