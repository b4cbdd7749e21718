import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, sql } from '../database/sql.js';
import { queryJson } from './json-queries.js';

const keptSchema = z.object({ digest: z.string(), body: z.string().nullable() });

/** The version of a contract that ran last, or null if none has. Its text is left out if its digest is `known`. */
export function lastKeptContract(
  database: Database,
  scopeId: string,
  contractId: string,
  known: string,
): Promise<z.infer<typeof keptSchema> | null> {
  const last = sql`
    select jsonb_build_object('digest', digest, 'body', case when digest <> ${known} then body end)
    from annals.contracts where scope_id = ${scopeId}::uuid and contract = ${contractId}
    order by number desc limit 1`;
  return queryJson(database, last, keptSchema.nullable());
}

/** The `contract_broken` event of each of these contract reports that has a code. */
export function brokenContractEvents(
  database: Database,
  nodeName: string,
  reports: readonly object[],
): Promise<unknown[]> {
  return queryJson(database, sql`annals.broken_events(${nodeName}, ${json(reports)})`, z.array(z.json()));
}
