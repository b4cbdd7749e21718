/** Reads the few rows of a place that may be the person's, as text. */
import { z } from 'zod';
import { sessionSettings } from '../../database/settings.js';
import { ident, join, raw, type Sql, sql, textList } from '../../database/sql.js';
import type { Session } from '../../history/session.js';
import { spelt } from '../../history/tokens.js';
import { readJson } from '../../ledger/json-queries.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import type { Place, PlaceColumn } from './places.js';

export interface FoundRow {
  /** By the column's id, as values are compared. */
  readonly cells: ReadonlyMap<number, string>;
  /** The same as a query of the project prints them, and so as they were hashed. */
  readonly printed: ReadonlyMap<number, string>;
  /** How many rows are like it. */
  readonly count: number;
}

const textsSchema = z.array(z.string().nullable());

export function textOf({ name, type }: PlaceColumn): Sql {
  return sql`(${spelt(ident(name), type)} collate "C")`;
}

/** True of a row in which these columns hold one of the `keys`. */
export function hasKey(columns: readonly PlaceColumn[], keys: readonly (readonly string[])[]): Sql {
  const parts = columns.map((column) => sql`coalesce(${textOf(column)}, '')`);
  return sql`(concat_ws(chr(31), ${join(parts)}) = any(${textList(keys.map(joinKey))}))`;
}

export function joinKey(parts: readonly string[]): string {
  return parts.join('\x1f');
}

export function keyOf({ cells }: FoundRow, columns: readonly PlaceColumn[]): string[] {
  return columns.map(({ id }) => cells.get(id) ?? '');
}

export async function readRows(session: Session, place: Place, condition: Sql): Promise<FoundRow[]> {
  const { columns } = place;
  const printed = columns.map(({ name }) => sql`${ident(name)}::text collate "C"`);
  const query = sql`
    select jsonb_build_array(array[${join(columns.map(textOf))}], array[${join(printed)}], count(*))
    from (${place.rows}) as place
    where ${condition}
    group by array[${join(columns.map(textOf))}], array[${join(printed)}]`;
  const byId = (texts: readonly (string | null)[]): Map<number, string> =>
    new Map(columns.flatMap(({ id }, index) => (typeof texts[index] === 'string' ? [[id, texts[index]]] : [])));
  const rows = await readInZone(session, query, z.tuple([textsSchema, textsSchema, z.number()]));
  return rows.map(([cells, texts, count]) => ({ cells: byId(cells), printed: byId(texts), count }));
}

/** The rows of a query of one JSON column, in the project's time zone. */
export async function readInZone<T>({ database, project }: Session, query: Sql, schema: z.ZodType<T>): Promise<T[]> {
  const text = await secretsOf(project).revealStored(query.text);
  return readJson(database, raw(text), schema, { settings: sessionSettings(project.manifest.timezone) });
}
