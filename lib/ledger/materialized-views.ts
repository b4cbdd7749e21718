import { z } from 'zod';
import type { Database } from '../database/database.js';
import { CANONICAL_SETTINGS } from '../database/settings.js';
import { json, type Sql, sql } from '../database/sql.js';
import type { NodeRelation } from './describe.js';
import { readJson } from './json-queries.js';

const stateSchema = z.object({
  /** It is defined by the query that is being described. */
  hasQuery: z.boolean(),
  /** One of the models that it reads was built after it. */
  hasNewerInput: z.boolean(),
  /** Its query may be one that `--empty` rendered. */
  isEmptied: z.boolean(),
  indexes: z.array(
    z.object({ name: z.string(), unique: z.boolean(), method: z.string(), columns: z.array(z.string()) }),
  ),
  /** What the ledger has of the run that last made or refreshed it. */
  last: z
    .object({
      sql: z.string().nullable(),
      templateHash: z.string().nullable(),
      inputs: z.array(z.object({ node: z.string(), kind: z.string(), schema: z.string(), name: z.string() })),
    })
    .nullable(),
});

export type MaterializedViewState = z.infer<typeof stateSchema>;

/** A lookup for `describe`, of a materialized view that reads these models. It gives NULL if there is no such view. */
export function materializedViewLookup({ scope, node, relation }: NodeRelation, models: readonly string[]): Sql {
  return sql`
    select jsonb_build_object(
      'hasQuery', pg_get_viewdef(stored.oid) = pg_get_viewdef('pg_temp.annals_query'::regclass),
      'hasNewerInput', exists (
        select from jsonb_array_elements_text(${json(models)}) as model, annals.last_entry(${scope}::uuid, model) as input
        where input.position > coalesce(last.position, 0)
      ),
      'isEmptied', last.details->'emptied' is not null,
      'indexes', (
        select coalesce(jsonb_agg(jsonb_build_object(
          'name', relname, 'unique', indisunique, 'method', amname,
          'columns', array(select pg_get_indexdef(indexrelid, at, true) from generate_series(1, indnkeyatts) as at)
        ) order by relname), '[]')
        from pg_index join pg_class on pg_class.oid = indexrelid join pg_am on pg_am.oid = relam
        where indrelid = stored.oid
      ),
      'last', case when last.materialized = 'materialized_view' then jsonb_build_object(
        'sql', (select body from annals.texts where hash = last.sql_hash),
        'templateHash', last.template_hash,
        'inputs', last.inputs
      ) end
    )
    from pg_class as stored
    left join annals.last_entry(${scope}::uuid, ${node}) as last on true
    where stored.oid = annals.relation_oid(${relation.schema}, ${relation.name}) and relkind = 'm'`;
}

export function parseMaterializedView(lookup: string | null): MaterializedViewState | undefined {
  return lookup === null ? undefined : stateSchema.parse(JSON.parse(lookup));
}

/** The query that a refresh runs, with every name in full. Nothing if there is no such view, or `--empty` made it. */
export async function readStoredQuery(
  database: Database,
  { scope, node, relation }: NodeRelation,
): Promise<string | undefined> {
  const query = sql`
    select to_jsonb(rtrim(pg_get_viewdef(stored.oid), ';'))
    from pg_class as stored
    left join annals.last_entry(${scope}::uuid, ${node}) as last on true
    where stored.oid = annals.relation_oid(${relation.schema}, ${relation.name}) and relkind = 'm'
      and last.details->'emptied' is null`;
  const settings = { ...CANONICAL_SETTINGS, search_path: 'pg_catalog' };
  return (await readJson(database, query, z.string(), { settings }))[0];
}
