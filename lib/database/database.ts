/**
 * The one interface through which annals reaches PostgreSQL, and its errors. `pg/` (a server) and `pglite/` (the
 * embedded database) implement it through `wire-database.ts`, and `data-api/` through the RDS Data API.
 * `transactions.ts` holds what the three share, and `sql.ts` builds statements.
 */
import { AnnalsError } from '../errors.js';
import type { Sql } from './sql.js';

/** A database value: what `value::text` gives in PostgreSQL, or null. Nothing passes through a number or a Date. */
export type Cell = string | null;
export type Row = readonly Cell[];

export interface Column {
  readonly name: string;
  /** As `format_type` spells it, modifiers included. */
  readonly type: string;
}

export interface Table {
  readonly columns: readonly Column[];
  readonly rows: readonly Row[];
}

/** Run-time parameters for one transaction, such as `{ TimeZone: 'UTC' }`. */
export type Settings = Readonly<Record<string, string>>;

export interface ReadOptions {
  readonly settings: Settings;
  /** Statements that run first in the same transaction, such as temporary views. It is read-only after them. */
  readonly setup?: readonly string[];
}

interface ExecuteOptions {
  readonly settings: Settings;
  /** Run in a read-only transaction, which is rolled back. */
  readonly readOnly?: boolean;
}

export interface SubmitOptions {
  /** Soon after it aborts, the call ends with an unknown outcome. The statement then goes on without its client. */
  readonly handOver?: AbortSignal | undefined;
}

export interface DryRunOptions {
  /** Is told who needed one of the dry run's locks, before the work starts again. */
  readonly onRestart?: ((waiter: string) => void) | undefined;
}

export interface CopyOptions {
  readonly settings: Settings;
  /** Of the query's columns. The table that takes the rows must have the same, or `text` for one that is not built in. */
  readonly types: readonly string[];
}

/** Whole rows, as COPY writes and reads them. */
export interface CopyBatch {
  readonly format: 'text' | 'binary';
  readonly bytes: Uint8Array;
}

/** An open transaction. Its calls mean what those of the database do, and must not overlap. */
export interface OpenTransaction {
  query(statement: Sql): Promise<Row[]>;
  execute(script: string): Promise<Table>;
  /** Adds a batch of `copyOut` to a table, and gives the number of its rows. Only the `pg` driver has it. */
  readonly copyIn?: ((table: Sql, batch: CopyBatch) => Promise<number>) | undefined;
}

/** Where a driver was told to find its database. `host` may be the folder of a socket. */
export type DatabaseAddress =
  | { readonly kind: 'server'; readonly host: string; readonly port: number }
  | { readonly kind: 'cluster'; readonly arn: string }
  | { readonly kind: 'folder'; readonly path: string };

/**
 * A PostgreSQL database. No state survives from one call to the next, and calls may overlap. They run at read
 * committed whatever the database's default is, except `read`, and on the Data API `query` and `submit`.
 *
 * `query` and `submit` take annals' own fixed SQL, with everything else as values, because the Data API parses
 * their text. They select `text` columns only, at most 1 MiB in all and 64 KB a row. The other methods take any SQL.
 */
export interface Database {
  readonly driver: 'pg' | 'pglite' | 'data-api';
  /** Set only for a disposable target, whose ledger is not in the schema `annals`. */
  readonly ledgerSchema?: string | undefined;
  readonly address?: DatabaseAddress | undefined;

  /** One short statement that is safe to repeat: transient failures are retried. */
  query(statement: Sql): Promise<Row[]>;

  /**
   * One statement that commits by itself and may run for long. It is not sent again once it may have started.
   * @throws OutcomeUnknownError when the reply is lost or the call timed out while the statement goes on
   */
  submit(statement: Sql, options?: SubmitOptions): Promise<Row[]>;

  /**
   * Makes an attempt again after each lock time-out, within the budget. The attempt must apply the settings that it is
   * given. `execute`, `transact`, `read` and `copyOut` do this themselves.
   * @throws LockTimeoutError when the budget is spent or `stop` has aborted
   */
  retryOnLocks<T>(attempt: (settings: Settings) => Promise<T>, stop?: AbortSignal): Promise<T>;

  /**
   * Scripts of one or more statements each, in one transaction. The result is that of the very last statement,
   * with no columns if it returns no rows.
   */
  execute(scripts: readonly string[], options: ExecuteOptions): Promise<Table>;

  /**
   * Several calls in one transaction, which commits unless `work` throws. Make no other call meanwhile.
   * After a lock time-out, `work` is called again.
   */
  transact<T>(work: (transaction: OpenTransaction) => Promise<T>, options: { readonly settings: Settings }): Promise<T>;

  /** One statement outside any transaction, for `vacuum` and the like. */
  executeAlone(statement: string): Promise<void>;

  /**
   * The rows of a query of any size, a page at a time, from one snapshot, in a transaction that is rolled back.
   * There is always a first page, which may be empty. Make no other call to the database between two pages:
   * the embedded database has one connection.
   */
  read(query: string, options: ReadOptions): AsyncIterable<Table>;

  /** As `read`, but in batches for `copyIn`, which is much faster. Only the `pg` driver has it. */
  readonly copyOut?: ((query: Sql, options: CopyOptions) => AsyncIterable<CopyBatch>) | undefined;

  /**
   * Gives `work` a database whose calls, made one at a time, are all rolled back in the end. When another session
   * needs one of its locks, it is rolled back at once and `work` is called again.
   */
  dryRun<T>(work: (database: Database) => Promise<T>, options?: DryRunOptions): Promise<T>;

  close(): Promise<void>;
}

interface SqlErrorFields {
  readonly sqlState: string | undefined;
  readonly detail?: string | undefined;
  readonly hint?: string | undefined;
  /** In characters from 1, within the caller's own SQL text. */
  readonly position?: number | undefined;
}

/** PostgreSQL refused a statement, which therefore changed nothing. */
export class SqlError extends AnnalsError {
  readonly fields: SqlErrorFields;

  constructor(message: string, fields: SqlErrorFields, cause?: unknown) {
    super('sql_error', message, { cause });
    this.fields = fields;
  }
}

/** The Data API cancelled a statement that took longer than one of its calls may. */
export class CallTimeoutError extends SqlError {}

/** A value did not fit its type or an operation, as when a cast fails. */
export function isDataException(error: unknown): error is SqlError {
  return error instanceof SqlError && error.fields.sqlState?.startsWith('22') === true;
}

/** The SQLSTATE of a value that its type cannot read, or of a row that a constraint refuses. */
export function isBadValueState(sqlState: string | null | undefined): boolean {
  return /^2[23]/.test(sqlState ?? '');
}

/** The SQLSTATE of a connection that was lost or turned away, whatever its statement was. */
export function isLostConnectionState(sqlState: string | undefined): boolean {
  return /^(08|53300|57P)/.test(sqlState ?? '');
}

/** The database could not be reached, or refused the login. Nothing was run. */
export class ConnectionError extends AnnalsError {
  constructor(message: string, cause?: unknown) {
    super('database_unreachable', message, { cause });
  }
}

/** A paused cluster has not woken in time. Nothing was run, and the same call will soon succeed. */
export class DatabaseWakingError extends ConnectionError {}

/** The statement may have committed, may still be running, or may never have started. */
export class OutcomeUnknownError extends AnnalsError {
  constructor(cause: unknown) {
    super('outcome_unknown', 'The database did not say how a statement ended.', { cause });
  }
}
