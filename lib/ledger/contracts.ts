import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, sql } from '../database/sql.js';
import { queryJson } from './json-queries.js';

/** The digest of the version of a contract that ran last, or null if none has. */
export function lastContractDigest(database: Database, scopeId: string, contractId: string): Promise<string | null> {
  const digest = sql`
    select to_jsonb(digest) from annals.contracts where scope_id = ${scopeId}::uuid and contract = ${contractId}
    order by number desc limit 1`;
  return queryJson(database, digest, z.string().nullable());
}

/** The `contract_broken` event of each of these contract reports that has a code. */
export function brokenContractEvents(
  database: Database,
  nodeName: string,
  reports: readonly object[],
): Promise<unknown[]> {
  return queryJson(database, sql`annals.broken_events(${nodeName}, ${json(reports)})`, z.array(z.json()));
}
