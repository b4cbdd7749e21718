import { z } from 'zod';
import type { Database } from '../database/database.js';
import { sql } from '../database/sql.js';
import { relationSchema } from './batches.js';
import { readJson } from './json-queries.js';

const lastBuildSchema = z.object({
  node: z.string(),
  relation: relationSchema,
  kind: z.string(),
  materialized: z.string().nullable(),
  /** With holes. */
  sql: z.string().nullable(),
  template: z.string().nullable(),
  inputs: z.array(z.object({ node: z.string(), schema: z.string(), name: z.string() })),
});

export type LastBuild = z.infer<typeof lastBuildSchema>;

/** How a node was last built, and after it the nodes that it reads through reports, views and tables. */
export function readLastBuilds(database: Database, scopeId: string, node: string): Promise<LastBuild[]> {
  const query = sql`
    with recursive reached(node) as (
      select ${node}::text
      union
      select jsonb_array_elements(entry.inputs)->>'node'
      from reached, annals.last_entry(${scopeId}::uuid, reached.node) as entry
      where entry.materialized in ('report', 'view', 'table')
    )
    select jsonb_build_object(
      'node', entry.node, 'relation', jsonb_build_object('schema', schema_name, 'name', table_name), 'kind', kind,
      'materialized', materialized, 'sql', body, 'template', template_hash, 'inputs', inputs
    )
    from reached
    cross join annals.last_entry(${scopeId}::uuid, reached.node) as entry
    left join annals.texts on hash = sql_hash
    order by entry.node <> ${node}`;
  return readJson(database, query, lastBuildSchema);
}
