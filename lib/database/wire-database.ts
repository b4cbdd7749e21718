import type pg from 'pg';
import { isPlainQuery, singleStatementOf } from './caller-statements.js';
import { copyIn, copyOut } from './copy.js';
import {
  type CopyBatch,
  type CopyOptions,
  type Database,
  OutcomeUnknownError,
  type Row,
  SqlError,
  type SubmitOptions,
} from './database.js';
import { transactionAndDryRunMethods } from './dry-run.js';
import { type LockPolicy, lockPolicy } from './lock-policy.js';
import { retryFirstPage } from './lock-retries.js';
import { retry } from './retry.js';
import { type Sql, sql } from './sql.js';
import { applySettings, type Transaction } from './transactions.js';
import {
  attemptsFor,
  fetchPages,
  fieldsOf,
  run,
  runAndCommit,
  send,
  throwOutcomeUnknown,
  translate,
} from './wire-statements.js';

/** A connection that one call has to itself. */
export interface Lease {
  readonly client: pg.ClientBase;
  /** Clears the session and gives the connection back. Never fails. */
  release(): Promise<void>;
  /** From now on neither the other calls, `close` nor the end of the process wait for this connection. */
  detach?(): void;
}

export interface Connections {
  readonly address?: Database['address'];
  lease(): Promise<Lease>;
  close(): Promise<void>;
}

/** `discard all`, except that functions keep their plans. */
export const CLEAR_SESSION = `
  close all; set session authorization default; reset role; reset all; deallocate all; unlisten *;
  select pg_catalog.pg_advisory_unlock_all(); discard temp; discard sequences`;

const BEGIN = 'begin isolation level read committed';
/** Without it, a server goes on with the statement of a client that was killed. */
const CHECK_CLIENT = 'client_connection_check_interval = 1000';
/** For a statement that may be handed over. Sending a notice to a client that has left would end it. */
const WITHOUT_CLIENT = [
  BEGIN,
  'set local client_connection_check_interval = 0',
  'set local client_min_messages = error',
];
/** A statement that is about to end is not handed over. */
const HAND_OVER_GRACE_MS = 500;

/** A `Database` over PostgreSQL's wire protocol, which a server and the embedded database both speak. */
export function wireDatabase(
  driver: 'pg' | 'pglite',
  connections: Connections,
  locks: LockPolicy = lockPolicy(),
): Database {
  async function withConnection(work: (lease: Lease) => Promise<Row[]>): Promise<Row[]> {
    const lease = await connections.lease();
    try {
      return await work(lease);
    } finally {
      await lease.release();
    }
  }

  let checksClient: boolean | undefined = driver === 'pglite' ? false : undefined;
  async function opening(client: pg.ClientBase): Promise<string[]> {
    checksClient ??= await canCheckClient(client);
    return checksClient ? [BEGIN, `set local ${CHECK_CLIENT}`] : [BEGIN];
  }

  /** The embedded database's session has its isolation set already, and cannot outlive its client. */
  const runAlone = async ({ client }: Lease, statement: Sql): Promise<Row[]> =>
    driver === 'pglite' ? run(client, statement) : runAndCommit(client, await opening(client), statement);

  const query = (statement: Sql): Promise<Row[]> =>
    retry(() => withConnection((lease) => runAlone(lease, statement)), attemptsFor);

  function submit(statement: Sql, { handOver }: SubmitOptions = {}): Promise<Row[]> {
    if (!handOver || driver === 'pglite') return withConnection((lease) => runAlone(lease, statement));
    return new Promise((resolve, reject) => {
      withConnection(async (lease) => {
        const forget = afterAbort(handOver, HAND_OVER_GRACE_MS, () => {
          lease.detach?.();
          reject(new OutcomeUnknownError(handOver.reason));
        });
        return runAndCommit(lease.client, WITHOUT_CLIENT, statement).finally(forget);
      }).then(resolve, reject);
    });
  }

  const open = (): Promise<WireTransaction> =>
    retry(async () => begin(await connections.lease(), driver, opening), attemptsFor);
  const methods = transactionAndDryRunMethods({ driver, query, begin: open, locks });

  async function* copyQuery(select: Sql, { settings, types }: CopyOptions): AsyncGenerator<CopyBatch> {
    const transaction = await open();
    try {
      // One statement lasts as long as its reader takes over the whole table.
      await applySettings(transaction, { ...settings, transaction_read_only: 'on', statement_timeout: '0' });
      yield* transaction.copyOut(select, types);
    } finally {
      await transaction.end();
    }
  }

  const copyWithRetries: Database['copyOut'] = (select, { settings, types }) =>
    retryFirstPage(methods.retryOnLocks, (more) => copyQuery(select, { settings: { ...more, ...settings }, types }));

  async function executeAlone(text: string): Promise<void> {
    const statement = singleStatementOf(text);
    if (!statement) return;
    // What works concurrently is in no reader's or writer's way, and would leave an invalid index if it timed out.
    const mayTimeOut = !/\bconcurrently\b/i.test(statement.text);
    await methods.retryOnLocks((settings) =>
      withConnection(async ({ client }) => {
        for (const [name, value] of mayTimeOut ? Object.entries(settings) : []) {
          await run(client, sql`select set_config(${name}, ${value}, false)`);
        }
        return send(client, statement).catch(throwOutcomeUnknown);
      }),
    );
  }

  return {
    driver,
    address: connections.address,
    copyOut: driver === 'pg' ? copyWithRetries : undefined,
    query,
    submit: (statement, options) => submit(statement, options).catch(throwOutcomeUnknown),
    executeAlone,
    ...methods,
    close: () => connections.close(),
  };
}

/** Windows and some other platforms refuse the setting. */
function canCheckClient(client: pg.ClientBase): Promise<boolean> {
  return send(client, { text: `do 'begin set local ${CHECK_CLIENT}; end'` }).then(
    () => true,
    (error: unknown) => (error instanceof SqlError ? false : Promise.reject(error)),
  );
}

/** Calls `action` a while after the signal has aborted. Gives a function that calls it off. */
function afterAbort(signal: AbortSignal, delayMs: number, action: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const start = (): void => {
    timer = setTimeout(action, delayMs);
  };
  if (signal.aborted) start();
  else signal.addEventListener('abort', start);
  return () => {
    signal.removeEventListener('abort', start);
    clearTimeout(timer);
  };
}

interface WireTransaction extends Transaction {
  copyOut(query: Sql, types: readonly string[]): AsyncIterable<CopyBatch>;
}

async function begin(
  { client, release }: Lease,
  driver: 'pg' | 'pglite',
  opening: (client: pg.ClientBase) => Promise<string[]>,
): Promise<WireTransaction> {
  let isOpen = true;
  let isReadOnly = false;
  const enforceReadOnly = async (): Promise<void> => {
    if (isReadOnly) await send(client, { text: 'set transaction read only' });
  };
  const copyBatch = ({ text }: Sql, batch: CopyBatch): Promise<number> =>
    copyIn(client, text, batch).catch((error: unknown) => Promise.reject(translate(error, { text })));
  const transaction: WireTransaction = {
    copyIn: driver === 'pg' ? copyBatch : undefined,
    async *copyOut({ text }, types) {
      try {
        yield* copyOut(client, text, types);
      } catch (error) {
        throw translate(error, { text });
      }
    },
    run: (statement) => run(client, statement),
    forbidWrites(forbidden = true) {
      isReadOnly = forbidden;
    },
    async perform(statement) {
      await enforceReadOnly();
      await send(client, statement);
    },
    async open(statement, size) {
      await enforceReadOnly();
      return {
        fields: await fieldsOf(client, statement),
        async *pages() {
          if (size === 'paged' && isPlainQuery(statement)) yield* fetchPages(client, statement);
          else yield await send(client, statement);
        },
      };
    },
    async commit() {
      isOpen = false;
      await send(client, { text: 'commit' }).catch(throwOutcomeUnknown);
    },
    async end() {
      // This fails only on a lost connection, whose transaction the server rolls back.
      if (isOpen) await client.query('rollback').catch(() => {});
      await release();
    },
  };
  try {
    const text = (await opening(client)).join('; ');
    await client.query(text).catch((error: unknown) => Promise.reject(translate(error, { text })));
    return transaction;
  } catch (error) {
    await transaction.end();
    throw error;
  }
}
