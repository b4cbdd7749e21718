import { z } from 'zod';
import type { Database } from '../database/database.js';
import { sql } from '../database/sql.js';
import { readJson } from './json-queries.js';

const progressSchema = z.object({
  /** Rows of the ledger that are not in the archive's journal yet. */
  recordsPending: z.number(),
  /** How many of those are approvals. */
  approvalsPending: z.number(),
  tables: z.array(z.object({ name: z.string(), batches: z.number(), archived: z.number() })),
  verified: z.object({ at: z.string(), status: z.string() }).nullable(),
});

export type ArchiveProgress = z.infer<typeof progressSchema>;

/** How much of each table the ledger counts as archived, and how the last verification ended. */
export async function readArchiveProgress(database: Database, scopeId: string): Promise<ArchiveProgress> {
  const progress = sql`
    select jsonb_build_object(
      'recordsPending', (select count(*) from annals.archive_queue where scope_id = ${scopeId}::uuid),
      'approvalsPending', (select count(*) from annals.archive_queue where scope_id = ${scopeId}::uuid and source = 'approvals'),
      'tables', array(
        select jsonb_build_object(
          'name', name, 'batches', annals.next_batch(id) - 1,
          'archived', coalesce((annals.archive_head(scope_id, id::text)->>'number')::integer, 0)
        )
        from annals.tables
        where scope_id = ${scopeId}::uuid and not annals.is_discarded(tables)
        order by name
      ),
      'verified', (
        select jsonb_build_object('at', annals.iso(started_at), 'status', status)
        from annals.runs
        where scope_id = ${scopeId}::uuid and command = 'verify' and status <> 'running'
        order by started_at desc
        limit 1
      )
    )`;
  return progressSchema.parse((await readJson(database, progress, z.unknown()))[0]);
}
