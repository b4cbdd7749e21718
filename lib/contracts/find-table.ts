import type { Database } from '../database/database.js';
import { type Relation, sql } from '../database/sql.js';
import { UsageError } from '../errors.js';

/** A contract's `schema.table`, or its `table` in the given schema. */
export function relationNamed(table: string, schema: string): Relation {
  const parts = table.split('.');
  return { schema: parts.at(-2) ?? schema, name: parts.at(-1) ?? table };
}

/** A table that is no node: in the search path, or else in the one schema that has it. */
export async function findTable(database: Database, table: string): Promise<Relation> {
  if (table.includes('.')) return relationNamed(table, 'public');
  const found = await database.query(sql`
    select nspname::text, (nspname = any(current_schemas(false)))::text
    from pg_class join pg_namespace as namespace on namespace.oid = relnamespace
    where relname = ${table}::name and relkind in ('r', 'p', 'v', 'm', 'f')
      and nspname !~ '^(pg|annals)_' and nspname not in ('annals', 'information_schema')
    order by array_position(current_schemas(false), nspname), nspname`);
  const [schema, isInPath] = found[0] ?? [];
  if (found.length < 2 || isInPath === 'true') return { schema: schema ?? 'public', name: table };
  const choices = found.map(([name]) => `${name}.${table}`).join(' or ');
  throw new UsageError('ambiguous_table', `${table} may be ${choices}. Name one with --schema.`);
}
