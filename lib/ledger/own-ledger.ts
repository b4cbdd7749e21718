/**
 * A disposable target has a ledger of its own, so that its role needs no right on the schema `annals`, and no release
 * that it runs migrates that. All SQL is written for `annals`, and this file redirects it on its way to the database.
 */
import type { Database, OpenTransaction } from '../database/database.js';
import type { Sql } from '../database/sql.js';
import { LEDGER_SCHEMA, ledgerObjects } from './migrate.js';

/** Also after a line break as JSON writes it. */
const LEDGER_NAME = /(?:(?<![\w.])|(?<=\\[nrt]))annals\.(\w+)/g;

/** The same database, with the ledger's tables and functions in `schema`, which needs no quotes. */
export function withLedgerIn(schema: string, database: Database): Database {
  const objects = ledgerObjects();
  const redirect = (text: string): string =>
    text.replace(LEDGER_NAME, (written, name: string) => (objects.has(name) ? `${schema}.${name}` : written));
  // The values of an insert are data, such as a seed's rows. Those of a call may be plans, which hold SQL.
  const redirected = (statement: Sql): Sql =>
    statement.rewritten(redirect, statement.holds(`insert into ${LEDGER_SCHEMA}.`) ? (value) => value : redirect);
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
    copyOut: copyOut && ((query, options) => copyOut(redirected(query), options)),
    dryRun: (work, options) => database.dryRun((inner) => work(withLedgerIn(schema, inner)), options),
  };
}
