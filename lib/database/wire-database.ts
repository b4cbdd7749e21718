import pg from 'pg';
import { messageOf } from '../errors.js';
import { type CallerStatement, isPlainQuery, singleStatementOf } from './caller-statements.js';
import { copyIn, copyOut } from './copy.js';
import {
  type Cell,
  ConnectionError,
  type CopyBatch,
  type CopyOptions,
  type Database,
  OutcomeUnknownError,
  type Row,
  SqlError,
} from './database.js';
import { transactionAndDryRunMethods } from './dry-run.js';
import { isConflict, retry } from './retry.js';
import type { Sql } from './sql.js';
import { applySettings, type Field, type Transaction } from './transactions.js';

/** A connection that one call has to itself. */
export interface Lease {
  readonly client: pg.ClientBase;
  /** Clears the session and gives the connection back. Never fails. */
  release(): Promise<void>;
}

export interface Connections {
  lease(): Promise<Lease>;
  close(): Promise<void>;
}

/** `discard all`, except that functions keep their plans. */
export const CLEAR_SESSION = `
  close all; set session authorization default; reset role; reset all; deallocate all; unlisten *;
  select pg_catalog.pg_advisory_unlock_all(); discard temp; discard sequences`;

export const UNPARSED: pg.CustomTypesConfig = { getTypeParser: () => (printed: string) => printed };

const ATTEMPTS = 4;
const PAGE = { firstRows: 64, mostRows: 20_000, characters: 1_000_000 };

class ConnectionLostError extends ConnectionError {
  constructor(cause: unknown) {
    super(`The connection to the database was lost: ${messageOf(cause)}. Try again.`, cause);
  }
}

/** A `Database` over PostgreSQL's wire protocol, which a server and the embedded database both speak. */
export function wireDatabase(driver: 'pg' | 'pglite', connections: Connections): Database {
  async function withConnection(work: (client: pg.ClientBase) => Promise<Row[]>): Promise<Row[]> {
    const { client, release } = await connections.lease();
    try {
      return await work(client);
    } finally {
      await release();
    }
  }

  const open = (): Promise<WireTransaction> => retry(async () => begin(await connections.lease(), driver), attemptsFor);

  async function* copyQuery(query: Sql, { settings, types }: CopyOptions): AsyncGenerator<CopyBatch> {
    const transaction = await open();
    try {
      // One statement lasts as long as its reader takes over the whole table.
      await applySettings(transaction, { ...settings, transaction_read_only: 'on', statement_timeout: '0' });
      yield* transaction.copyOut(query, types);
    } finally {
      await transaction.end();
    }
  }

  return {
    driver,
    copyOut: driver === 'pg' ? copyQuery : undefined,
    query: (statement) => retry(() => withConnection((client) => run(client, statement)), attemptsFor),
    submit: (statement) => withConnection((client) => run(client, statement)).catch(throwOutcomeUnknown),
    async executeAlone(text) {
      const statement = singleStatementOf(text);
      if (statement) await withConnection((client) => send(client, statement)).catch(throwOutcomeUnknown);
    },
    ...transactionAndDryRunMethods(driver, open),
    close: () => connections.close(),
  };
}

interface WireTransaction extends Transaction {
  copyOut(query: Sql, types: readonly string[]): AsyncIterable<CopyBatch>;
}

async function begin({ client, release }: Lease, driver: 'pg' | 'pglite'): Promise<WireTransaction> {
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
    await send(client, { text: 'begin' });
    return transaction;
  } catch (error) {
    await transaction.end();
    throw error;
  }
}

/** Each page is sized by the one before, so that wide rows come in small numbers. */
async function* fetchPages(client: pg.ClientBase, statement: CallerStatement): AsyncGenerator<Row[]> {
  await send(client, { text: `declare annals_rows no scroll cursor for ${statement.text}` });
  for (let count = PAGE.firstRows; ; ) {
    const rows = await send(client, { text: `fetch ${count} from annals_rows` });
    yield rows;
    if (rows.length < count) return;
    let characters = 1;
    for (const row of rows) for (const cell of row) characters += 8 + (cell?.length ?? 0);
    count = Math.min(PAGE.mostRows, count * 16, Math.ceil((count * PAGE.characters) / characters));
  }
}

function run(client: pg.ClientBase, statement: Sql): Promise<Row[]> {
  const { text, values } = statement.bind((position) => `$${position}::text`);
  return send(client, values.length === 0 ? { text, locate: (position) => position } : { text }, values);
}

async function send(client: pg.ClientBase, statement: CallerStatement, values: Cell[] = []): Promise<Row[]> {
  // In the extended protocol the server itself refuses a second statement.
  const query = { text: statement.text, values, rowMode: 'array', types: UNPARSED, queryMode: 'extended' } as const;
  try {
    return (await client.query<Cell[]>(query)).rows;
  } catch (error) {
    throw translate(error, statement);
  }
}

/** Asks for a statement's columns without running it. */
function fieldsOf(client: pg.ClientBase, statement: CallerStatement): Promise<Field[]> {
  return new Promise((resolve, reject) => {
    let fields: pg.FieldDef[] = [];
    client.query({
      submit(connection: pg.Connection) {
        connection.stream.cork();
        connection.parse({ name: '', text: statement.text, types: [] }, true);
        connection.describe({ type: 'S', name: '' }, true);
        connection.sync();
        connection.stream.uncork();
      },
      handleRowDescription(message: { fields: pg.FieldDef[] }) {
        fields = message.fields;
      },
      handleError: (error: unknown) => reject(translate(error, statement)),
      handleReadyForQuery: () =>
        resolve(
          fields.map((field) => ({ name: field.name, typeId: field.dataTypeID, modifier: field.dataTypeModifier })),
        ),
    });
  });
}

function translate(error: unknown, { locate }: CallerStatement): Error {
  if (!(error instanceof pg.DatabaseError) || endsSession(error)) return new ConnectionLostError(error);
  const position = error.position === undefined ? undefined : locate?.(Number(error.position));
  return new SqlError(error.message, { sqlState: error.code, detail: error.detail, hint: error.hint, position }, error);
}

/** The severity is in the server's language, so the codes of a shutdown count too. */
function endsSession({ severity, code = '' }: pg.DatabaseError): boolean {
  return severity === 'FATAL' || severity === 'PANIC' || code.startsWith('57P');
}

function throwOutcomeUnknown(error: unknown): never {
  throw error instanceof ConnectionLostError ? new OutcomeUnknownError(error) : error;
}

function attemptsFor(error: unknown): number {
  const isTransient =
    error instanceof ConnectionLostError || (error instanceof SqlError && isConflict(error.fields.sqlState));
  return isTransient ? ATTEMPTS : 1;
}
