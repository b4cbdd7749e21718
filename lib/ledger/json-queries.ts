import type { z } from 'zod';
import type { Database, ReadOptions, Row } from '../database/database.js';
import { CANONICAL_SETTINGS } from '../database/settings.js';
import { type Sql, sql } from '../database/sql.js';

/** Few enough characters that a piece stays under the Data API's 64 KB a row, whatever they are. */
const PIECE_CHARACTERS = 10_000;

/** The value of a JSON expression of less than 1 MiB, in one call. SQL NULL reads as null. */
export async function queryJson<T>(database: Database, expression: Sql, schema: z.ZodType<T>): Promise<T> {
  return fromPieces(await database.query(inPieces(expression)), schema);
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

export function inPieces(expression: Sql): Sql {
  return sql`
    with answer as materialized (select (${expression})::text as document)
    select substr(document, start, ${PIECE_CHARACTERS})
    from answer, generate_series(1, length(document), ${PIECE_CHARACTERS}) as start
    order by start`;
}

export function fromPieces<T>(rows: readonly Row[], schema: z.ZodType<T>): T {
  return schema.parse(JSON.parse(rows.map(([piece]) => piece).join('') || 'null'));
}
