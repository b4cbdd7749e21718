/** Sends one statement over a connection, and turns the driver's failures into errors of `database.ts`. */
import pg from 'pg';
import { messageOf } from '../errors.js';
import type { CallerStatement } from './caller-statements.js';
import { type Cell, ConnectionError, OutcomeUnknownError, type Row, SqlError } from './database.js';
import { sendAsOneTransaction } from './one-transaction.js';
import { isConflict } from './retry.js';
import type { Sql } from './sql.js';
import { sizeOfRow, streamRows } from './stream-rows.js';
import type { Field } from './transactions.js';

export const UNPARSED: pg.CustomTypesConfig = { getTypeParser: () => (printed: string) => printed };

const ATTEMPTS = 4;
const PAGE = { firstRows: 64, mostRows: 20_000, characters: 1_000_000, mostCharacters: 4_000_000 };

class ConnectionLostError extends ConnectionError {
  constructor(cause: unknown) {
    super(`The connection to the database was lost: ${messageOf(cause)}. Try again.`, cause);
  }
}

export function run(client: pg.ClientBase, statement: Sql): Promise<Row[]> {
  const bound = bind(statement);
  return send(client, bound, bound.values);
}

export async function send(client: pg.ClientBase, statement: CallerStatement, values: Cell[] = []): Promise<Row[]> {
  // In the extended protocol the server itself refuses a second statement.
  const query = { text: statement.text, values, rowMode: 'array', types: UNPARSED, queryMode: 'extended' } as const;
  try {
    return (await client.query<Cell[]>(query)).rows;
  } catch (error) {
    throw translate(error, statement);
  }
}

export async function runAndCommit(client: pg.ClientBase, opening: readonly string[], statement: Sql): Promise<Row[]> {
  const bound = bind(statement);
  try {
    return await sendAsOneTransaction(client, opening, bound);
  } catch (error) {
    await client.query('rollback').catch(() => {});
    throw translate(error, bound);
  }
}

/** Each fetch is sized by the one before. One that turns out larger is cut into several pages. */
export async function* fetchPages(client: pg.ClientBase, statement: CallerStatement): AsyncGenerator<Row[]> {
  await send(client, { text: `declare annals_rows no scroll cursor for ${statement.text}` });
  for (let count = PAGE.firstRows; ; ) {
    const text = `fetch ${count} from annals_rows`;
    let fetched = 0;
    let characters = 1;
    try {
      for await (const rows of streamRows(client, text, PAGE.mostCharacters)) {
        fetched += rows.length;
        for (const row of rows) characters += sizeOfRow(row);
        yield rows;
      }
    } catch (error) {
      throw translate(error, { text });
    }
    if (fetched < count) return;
    count = Math.min(PAGE.mostRows, count * 16, Math.ceil((count * PAGE.characters) / characters));
  }
}

/** Asks for a statement's columns without running it. */
export function fieldsOf(client: pg.ClientBase, statement: CallerStatement): Promise<Field[]> {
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

function bind(statement: Sql): CallerStatement & { readonly values: Cell[] } {
  const bound = statement.bind((position) => `$${position}::text`);
  return bound.values.length === 0 ? { ...bound, locate: (position) => position } : bound;
}

export function translate(error: unknown, { locate }: CallerStatement): Error {
  if (!(error instanceof pg.DatabaseError) || endsSession(error)) return new ConnectionLostError(error);
  const position = error.position === undefined ? undefined : locate?.(Number(error.position));
  return new SqlError(error.message, { sqlState: error.code, detail: error.detail, hint: error.hint, position }, error);
}

/** The severity is in the server's language, so the codes of a shutdown count too. */
function endsSession({ severity, code = '' }: pg.DatabaseError): boolean {
  return severity === 'FATAL' || severity === 'PANIC' || code.startsWith('57P');
}

export function throwOutcomeUnknown(error: unknown): never {
  throw error instanceof ConnectionLostError ? new OutcomeUnknownError(error) : error;
}

export function attemptsFor(error: unknown): number {
  const isTransient =
    error instanceof ConnectionLostError || (error instanceof SqlError && isConflict(error.fields.sqlState));
  return isTransient ? ATTEMPTS : 1;
}
