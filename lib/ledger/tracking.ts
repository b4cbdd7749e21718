/** What the ledger knows of tracked inputs. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { tableRecordSchema } from './batches.js';
import { entrySchema, type Input } from './entries.js';
import { erasedKeysSchema } from './erased-keys.js';
import { readJson } from './json-queries.js';

const inputSchema = z.object({ node: z.string(), kind: z.string(), schema: z.string(), name: z.string() });

const reachedSchema = z.object({
  input: inputSchema,
  /** If annals built it as a view: the run that did, and its SQL with holes. */
  view: z.object({ run: z.string(), sql: z.string(), inputs: z.array(inputSchema) }).nullable(),
  /** How the tracking of it ended in this run, if the run tracked it. */
  tracking: entrySchema.nullable(),
  history: tableRecordSchema.nullable(),
  /** The keys that its history passes over. */
  erasures: z.array(erasedKeysSchema),
});

/** A relation that a query reads, directly or through views. */
export type ReachedInput = z.infer<typeof reachedSchema>;

/** `prefix` turns an input's node into the node that tracks it. */
export function readReachedInputs(
  database: Database,
  { scopeId, runId, prefix }: { readonly scopeId: string; readonly runId: string; readonly prefix: string },
  inputs: readonly Input[],
): Promise<ReachedInput[]> {
  const query = sql`
    select jsonb_build_object(
      'input', value,
      'view', (
        select jsonb_build_object('run', run_id, 'sql', body, 'inputs', inputs)
        from annals.entries join annals.texts on hash = sql_hash
        where (run_id, node) = ((value->>'run')::uuid, reached.key) and materialized = 'view'
      ),
      'tracking', (
        select annals.entry_json(entry) from annals.entries as entry
        where (run_id, node) = (${runId}::uuid, ${prefix} || reached.key)
      ),
      'history', described,
      'erasures', annals.erased_keys(${scopeId}::uuid, ${prefix} || reached.key, (described->>'id')::uuid)
    )
    from jsonb_each(annals.reads_of(${scopeId}::uuid, ${json(inputs)})) as reached
    left join lateral (
      select annals.table_json(history) as described from annals.tables as history
      where (scope_id, node) = (${scopeId}::uuid, ${prefix} || reached.key)
    ) as history on true
    order by reached.key`;
  return readJson(database, query, reachedSchema);
}

/** The condition that no run has built the view again, or written the history, since they were read. */
export function isAsReached(scopeId: string, { input, view, history }: ReachedInput): Sql {
  if (view) return sql`(select run_id from annals.last_entry(${scopeId}::uuid, ${input.node})) = ${view.run}::uuid`;
  return history ? sql`annals.next_batch(${history.id}::uuid) = ${history.last.number + 1}` : sql`true`;
}
