import type { Relation } from '../database/sql.js';

/** A contract's `schema.table`, or its `table` in the given schema. */
export function relationNamed(table: string, schema: string): Relation {
  const parts = table.split('.');
  return { schema: parts.at(-2) ?? schema, name: parts.at(-1) ?? table };
}
