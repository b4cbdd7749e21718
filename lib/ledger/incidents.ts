import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, sql } from '../database/sql.js';
import { entrySchema } from './entries.js';
import { readJson } from './json-queries.js';

const foundSchema = z.object({ run: z.string(), time: z.string(), caller: z.string(), entry: entrySchema });

interface IncidentFilter {
  /** A contract's id, or a transfer's name. */
  readonly id: string;
  /** The ids of the transfers that `id` stands for. One that failed early has no details that name it. */
  readonly transfers: readonly string[];
  /** An entry with this warning counts even if it did not fail. */
  readonly warningCode: string;
}

/** The entries that failed under a contract, without their details, the newest first. */
export function incidentEntries(
  database: Database,
  scopeId: string,
  { id, transfers, warningCode }: IncidentFilter,
  limit: number,
): Promise<z.infer<typeof foundSchema>[]> {
  const found = sql`
    select jsonb_build_object(
      'run', run.id, 'time', annals.iso(entry.finished_at), 'caller', run.caller,
      'entry', annals.entry_json(entry) || '{"details": {}}'
    )
    from annals.entries as entry join annals.runs as run on run.id = entry.run_id
    where entry.scope_id = ${scopeId}::uuid
      and ((error_code is not null and entry.status <> 'skipped') or warnings @> ${json([{ code: warningCode }])})
      and (
        details @> ${json({ contracts: [{ contract: id }] })}
        or details @> ${json({ transfer: { contract: id } })}
        or (kind = 'transfer' and (name = ${id} or (details = '{}' and ${json(transfers)} ? node)))
      )
    order by position desc
    limit ${limit}`;
  return readJson(database, found, foundSchema);
}
