import { randomUUID } from 'node:crypto';
import pg from 'pg';
import type { Connections, Lease } from '../../../lib/database/wire-database.js';
import { UNPARSED } from '../../../lib/database/wire-statements.js';
import { ServiceError } from './errors.js';
import { bindParameters, type Request } from './requests.js';
import { encodeResult } from './results.js';

export interface Limits {
  /** For every statement. */
  timeoutMs: number;
  /** For statements with `continueAfterTimeout` alone, so that the short ones around them are safe on a busy machine. */
  continuedTimeoutMs?: number;
  transactionIdleMs: number;
}

interface OpenTransaction extends Lease {
  isBusy: boolean;
  expiry?: NodeJS.Timeout;
}

/** The statement cannot run inside a transaction, or ends one itself. */
const NEEDS_TO_BE_ALONE = new Set(['25001', '2D000']);

/** Runs statements and transactions as the service does. Over PGlite an open transaction makes other calls wait. */
export function statementRunner(connections: Connections, limits: Limits) {
  const transactions = new Map<string, OpenTransaction>();

  function claim(id = '') {
    const transaction = transactions.get(id);
    if (!transaction) throw new ServiceError('TransactionNotFoundException', `Transaction ${id} is not found`);
    if (transaction.isBusy) throw new ServiceError('DatabaseErrorException', 'Transaction is still running a query');
    clearTimeout(transaction.expiry);
    return Object.assign(transaction, { isBusy: true });
  }

  function rest(id: string, transaction: OpenTransaction) {
    transaction.isBusy = false;
    transaction.expiry = setTimeout(() => abandon(id), limits.transactionIdleMs).unref();
  }

  async function end(id: string, command: 'commit' | 'rollback') {
    const transaction = transactions.get(id);
    transactions.delete(id);
    clearTimeout(transaction?.expiry);
    await transaction?.client.query(command).finally(transaction.release);
  }

  const abandon = (id: string) => end(id, 'rollback').catch(() => {});

  async function inTransaction(id: string, request: Request, statement: pg.QueryArrayConfig) {
    const transaction = claim(id);
    const { client } = transaction;
    try {
      const result = await (request.continueAfterTimeout ? client.query(statement) : withTimeout(client, statement));
      return await encodeResult(client, result, request);
    } catch (error) {
      await abandon(id);
      throw error;
    } finally {
      if (transactions.has(id)) rest(id, transaction);
    }
  }

  async function alone(request: Request, statement: pg.QueryArrayConfig) {
    const { client, release } = await connections.lease();
    try {
      const result = await (request.continueAfterTimeout ? client.query(statement) : undoneIfLate(client, statement));
      return await encodeResult(client, result, request);
    } finally {
      await release();
    }
  }

  async function undoneIfLate(client: pg.ClientBase, statement: pg.QueryArrayConfig) {
    await client.query('begin');
    try {
      const result = await withTimeout(client, statement);
      await client.query('commit');
      return result;
    } catch (error) {
      await client.query('rollback').catch(() => {});
      if (!(error instanceof pg.DatabaseError && NEEDS_TO_BE_ALONE.has(error.code ?? ''))) throw error;
      return withTimeout(client, statement);
    }
  }

  /** PGlite ignores `statement_timeout`, so the time taken is checked as well. */
  async function withTimeout(client: pg.ClientBase, statement: pg.QueryArrayConfig) {
    const { timeoutMs } = limits;
    await client.query(`set statement_timeout = ${timeoutMs}`);
    const start = performance.now();
    return client.query(statement).finally(() => {
      if (performance.now() - start < timeoutMs) return;
      throw new ServiceError('StatementTimeoutException', 'ERROR: canceling statement due to statement timeout');
    });
  }

  /** The caller is told of the time-out while the work goes on. PGlite holds up the timer until it is done. */
  function leftRunningIfLate<T>(work: Promise<T>) {
    const timeoutMs = limits.continuedTimeoutMs ?? limits.timeoutMs;
    const late = new ServiceError('StatementTimeoutException', 'Request timed out');
    const start = performance.now();
    return new Promise<T>((resolve, reject) => {
      const timer = setTimeout(reject, timeoutMs, late);
      work
        .finally(() => {
          clearTimeout(timer);
          if (performance.now() - start >= timeoutMs) throw late;
        })
        .then(resolve, reject);
    });
  }

  return {
    async Execute(request: Request) {
      const statement = {
        ...bindParameters(request),
        rowMode: 'array',
        types: UNPARSED,
        queryMode: 'extended',
      } as const;
      const id = request.transactionId;
      const work = id === undefined ? alone(request, statement) : inTransaction(id, request, statement);
      return request.continueAfterTimeout ? leftRunningIfLate(work) : work;
    },
    async BeginTransaction() {
      const transaction = { ...(await connections.lease()), isBusy: true };
      const transactionId = randomUUID();
      transactions.set(transactionId, transaction);
      rest(transactionId, transaction);
      await transaction.client.query('begin');
      return { transactionId };
    },
    async CommitTransaction({ transactionId = '' }: Request) {
      claim(transactionId);
      await end(transactionId, 'commit');
      return { transactionStatus: 'Transaction Committed' };
    },
    async RollbackTransaction({ transactionId = '' }: Request) {
      claim(transactionId);
      await end(transactionId, 'rollback');
      return { transactionStatus: 'Rollback Complete' };
    },
    openTransactions: () => transactions.size,
    async close() {
      await Promise.all([...transactions.keys()].map(abandon));
      await connections.close();
    },
  };
}
