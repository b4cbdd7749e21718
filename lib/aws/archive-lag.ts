import { z } from 'zod';
import type { Database } from '../database/database.js';
import { sql } from '../database/sql.js';
import { queryJson } from '../ledger/json-queries.js';
import type { Run } from '../ledger/runs.js';

/** The age of the oldest thing that an ended run should have archived and did not, or 0. Later work is other runs'. */
export function archiveLagSeconds(database: Database, { id, scopeId }: Run): Promise<number> {
  const lag = sql`
    with owed (since) as (
      select committed_at
      from annals.tables as history
      left join annals.archive_heads as head on head.scope_id = history.scope_id and chain = history.id::text
      join annals.batches as batch on table_id = history.id and batch.number > coalesce(head.number, 0)
      where history.scope_id = ${scopeId}::uuid
      union all
      select (content->>'finished_at')::timestamptz from annals.archive_queue
      where scope_id = ${scopeId}::uuid and source = 'runs'
    )
    select coalesce(ceil(extract(epoch from clock_timestamp() - min(since))), 0) from owed
    where since <= (select finished_at from annals.runs where id = ${id}::uuid)`;
  return queryJson(database, lag, z.number());
}
