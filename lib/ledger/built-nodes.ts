/** What the ledger's entries say of the nodes that were ever built, whether or not the project still has them. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { sql } from '../database/sql.js';
import { relationSchema } from './batches.js';
import { readJson } from './json-queries.js';

const edgeSchema = z.object({ node: z.string(), input: z.string(), kind: z.string(), relation: relationSchema });

const builtSchema = z.object({
  node: z.string(),
  name: z.string(),
  materialized: z.string().nullable(),
  relation: relationSchema,
  /** dbt built it, and annals only recorded that. */
  isOfDbt: z.boolean(),
});

const seedUploadSchema = z.object({
  node: z.string(),
  name: z.string(),
  upload: z.string(),
  columns: z.array(z.object({ name: z.string(), type: z.string() })),
});

export type Edge = z.infer<typeof edgeSchema>;
export type BuiltNode = z.infer<typeof builtSchema>;

/** Each input that a node has ever had. */
export function readEdges(database: Database, scopeId: string): Promise<Edge[]> {
  const edges = sql`
    select distinct jsonb_build_object(
      'node', node, 'input', input->'node', 'kind', input->'kind',
      'relation', jsonb_build_object('schema', input->'schema', 'name', input->'name')
    )
    from (select distinct node, inputs from annals.entries where scope_id = ${scopeId}::uuid) as entries,
      jsonb_array_elements(inputs) as input`;
  return readJson(database, edges, edgeSchema);
}

/** The last node to have written each relation that is no history table: models, seeds, and tests that store failures. */
export function readBuiltNodes(database: Database, scopeId: string): Promise<BuiltNode[]> {
  const built = sql`
    select distinct on (schema_name, table_name) jsonb_build_object(
      'node', node, 'name', name, 'materialized', materialized, 'isOfDbt', command = 'record',
      'relation', jsonb_build_object('schema', schema_name, 'name', table_name)
    )
    from annals.entries join annals.runs on runs.id = run_id
    where entries.scope_id = ${scopeId}::uuid
      and (kind = 'test' or (kind in ('model', 'seed') and entries.status = 'success'))
      and (select relkind from pg_class where oid = annals.relation_oid(schema_name, table_name)) in ('r', 'p', 'm')
      and (schema_name, table_name) not in (select schema_name, table_name from annals.tables)
    order by schema_name, table_name, position desc`;
  return readJson(database, built, builtSchema);
}

/** The seeds' rows that the ledger still has. */
export function readSeedUploads(database: Database, scopeId: string): Promise<z.infer<typeof seedUploadSchema>[]> {
  const uploads = sql`
    select distinct on (upload) jsonb_build_object('node', node, 'name', name, 'upload', upload, 'columns', details->'columns')
    from annals.entries
    where scope_id = ${scopeId}::uuid and kind = 'seed' and details->'columns' is not null
      and upload in (select hash from annals.uploads)
    order by upload, position desc`;
  return readJson(database, uploads, seedUploadSchema);
}
