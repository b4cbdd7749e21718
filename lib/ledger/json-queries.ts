import type { z } from 'zod';
import { type Database, type ReadOptions, type Row, SqlError, type SubmitOptions } from '../database/database.js';
import { CANONICAL_SETTINGS } from '../database/settings.js';
import { type Sql, sql } from '../database/sql.js';

/** Few enough characters that a piece stays under the Data API's 64 KB a row, whatever they are. */
const PIECE_CHARACTERS = 10_000;

/** The value of a JSON expression of less than 1 MiB, in one call. SQL NULL reads as null. */
export async function queryJson<T>(database: Database, expression: Sql, schema: z.ZodType<T>): Promise<T> {
  const statement = inPieces(expression);
  const rows = await database.query(statement).catch((error: unknown) => {
    if (!needsReadCommitted(error)) throw error;
    return database.transact(({ query }) => query(statement), { settings: {} });
  });
  return fromPieces(rows, schema);
}

/** The same for an expression that writes, and may run for long. See `Database.submit`. */
export async function submitJson<T>(
  database: Database,
  expression: Sql,
  schema: z.ZodType<T>,
  options?: SubmitOptions,
): Promise<T> {
  const rows = await database.submit(inPieces(expression), options).catch((error: unknown) => {
    if (!needsReadCommitted(error)) throw error;
    return database.submit(sql`call annals.at_read_committed(${expression.text}, null)`, options);
  });
  return fromPieces(rows, schema);
}

/** A single statement through the Data API has the database's default isolation, which some functions refuse. */
function needsReadCommitted(error: unknown): boolean {
  return error instanceof SqlError && error.fields.sqlState === 'AN050';
}

/** The rows of a query that selects one JSON column, however many and large they are. */
export async function readJson<T>(
  database: Database,
  query: Sql,
  schema: z.ZodType<T>,
  options: ReadOptions = { settings: CANONICAL_SETTINGS },
): Promise<T[]> {
  const values: T[] = [];
  for await (const page of database.read(query.text, options)) {
    for (const [cell] of page.rows) values.push(schema.parse(JSON.parse(cell ?? 'null')));
  }
  return values;
}

function inPieces(expression: Sql): Sql {
  return sql`
    with answer as materialized (select (${expression})::text as document)
    select substr(document, start, ${PIECE_CHARACTERS})
    from answer, generate_series(1, length(document), ${PIECE_CHARACTERS}) as start
    order by start`;
}

function fromPieces<T>(rows: readonly Row[], schema: z.ZodType<T>): T {
  return schema.parse(JSON.parse(rows.map(([piece]) => piece).join('') || 'null'));
}
