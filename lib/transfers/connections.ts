import {
  ConnectionError,
  type Database,
  isLostConnectionState,
  OutcomeUnknownError,
  SqlError,
} from '../database/database.js';
import { certificateAdvice } from '../database/pg/certificates.js';
import { describeRelation, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import type { DynamoTable, PostgresTable } from '../project/manifest.js';

export interface Remote {
  readonly database: Database;
  /** OpenLineage's, which holds no login. */
  readonly namespace: string;
}

/** Where the connections of annals.yml lead. Only this differs between the CLI and Lambda. */
export interface Connections {
  /** The caller closes it. */
  postgres(table: PostgresTable): Promise<Remote>;
  dynamoTableName(table: DynamoTable): string;
}

const REASONS: Readonly<Record<string, string>> = {
  ECONNREFUSED: 'nothing listens at its address',
  ENOTFOUND: 'its host is unknown',
  EAI_AGAIN: 'its host is unknown',
  '28P01': 'the password was refused',
  '28000': 'the login was refused',
  '3D000': 'its database does not exist',
  '53300': 'the server has too many connections',
};

/**
 * Opens a connection whose faults are the transfer's own: they must not pass for an outage of the project's database,
 * which ends the whole run, and they must not name an address or a login.
 */
export async function openRemote(
  connections: Connections,
  table: PostgresTable,
): Promise<{ database: Database; dataset: { namespace: string; name: string } }> {
  const { database: driver, namespace } = await connections.postgres(table);
  const rethrowAsOwn = (error: unknown): never => {
    throw asOwnFailure(error, table.connection);
  };
  async function* withOwnFailures<Page>(pages: AsyncIterable<Page>): AsyncGenerator<Page> {
    try {
      yield* pages;
    } catch (error) {
      rethrowAsOwn(error);
    }
  }
  const { copyOut } = driver;
  const database: Database = {
    ...driver,
    query: (statement) => driver.query(statement).catch(rethrowAsOwn),
    execute: (scripts, options) => driver.execute(scripts, options).catch(rethrowAsOwn),
    read: (query, options) => withOwnFailures(driver.read(query, options)),
    copyOut: copyOut && ((query, options) => withOwnFailures(copyOut(query, options))),
    async transact(work, options) {
      // The work also reads the project's database, whose faults stay what they are.
      let thrown: unknown;
      const guarded: typeof work = ({ query, execute, copyIn }) =>
        work({
          query: (statement) => query(statement).catch(rethrowAsOwn),
          execute: (script) => execute(script).catch(rethrowAsOwn),
          copyIn: copyIn && ((table, batch) => copyIn(table, batch).catch(rethrowAsOwn)),
        }).catch((error: unknown) => {
          thrown = error;
          throw error;
        });
      return driver
        .transact(guarded, options)
        .catch((error: unknown) => (error === thrown ? Promise.reject(error) : rethrowAsOwn(error)));
    },
  };
  try {
    const [row] = await database.query(sql`select current_database()::text`);
    return { database, dataset: { namespace, name: `${row?.[0]}.${describeRelation(table.relation)}` } };
  } catch (error) {
    await driver.close();
    throw error;
  }
}

function asOwnFailure(error: unknown, connection: string): unknown {
  if (error instanceof OutcomeUnknownError) {
    return new AnnalsError(
      'connection_failed',
      `The connection ${connection} did not say whether its transaction committed. The target is either as it was or complete. Run the transfer again.`,
    );
  }
  const isLost = error instanceof SqlError && isLostConnectionState(error.fields.sqlState);
  if (!isLost && !(error instanceof ConnectionError)) return error;
  const code = codeOf(error);
  const advice = certificateAdvice(code);
  if (advice) {
    return new AnnalsError(
      'connection_failed',
      `The connection ${connection} failed: its server's certificate was refused (${code}). ${advice}`,
    );
  }
  const reason = Object.hasOwn(REASONS, code) ? REASONS[code] : `it was lost, timed out or refused (${code})`;
  return new AnnalsError(
    'connection_failed',
    `The connection ${connection} failed: ${reason}. Check its address, login and sslmode, and that the network lets annals reach it.`,
  );
}

/** The code or the name of the innermost error. Its message may hold the address. */
function codeOf(error: unknown): string {
  const inner = error instanceof AggregateError ? error.errors[0] : error instanceof Error ? error.cause : undefined;
  if (inner instanceof Error) return codeOf(inner);
  if (error instanceof SqlError) return error.fields.sqlState ?? error.code;
  return error instanceof Error ? String('code' in error ? error.code : error.name) : 'unknown';
}
