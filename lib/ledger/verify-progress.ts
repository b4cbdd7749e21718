/** What a verify job keeps between invocations. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { sql } from '../database/sql.js';
import { queryJson, readJson } from './json-queries.js';

/** As base64, a part fits one request of the Data API. */
const PART_BYTES = 1_500_000;

/** A text that changes whenever an erasure changes history, the ledger or the archive. Scopes share stored SQL, so all count. */
export function erasuresSoFar(database: Database): Promise<string> {
  const counts = sql`
    select jsonb_build_array(
      count(*), count(*) filter (where batch.number <= head.number),
      (select count(*) from annals.rewritten_entries)
    )
    from annals.batches as batch
    left join annals.archive_heads as head on chain = table_id::text
    where kind = 'erase'`;
  return queryJson(database, counts, z.array(z.number()).transform(String));
}

/** Nothing if none was saved, or it was saved on another basis. */
export async function loadVerifyProgress(
  database: Database,
  runId: string,
  basis: string,
): Promise<Buffer | undefined> {
  const parts = await readJson(
    database,
    sql`select to_jsonb(content) from annals.verify_progress where run_id = ${runId}::uuid and basis = ${basis} order by part`,
    z.string(),
  );
  return parts.length > 0 ? Buffer.concat(parts.map((part) => Buffer.from(part, 'base64'))) : undefined;
}

export async function saveVerifyProgress(
  database: Database,
  runId: string,
  basis: string,
  content: Buffer,
): Promise<void> {
  await database.transact(
    async ({ query }) => {
      // An event that is delivered twice makes two invocations of one run.
      await query(sql`select id::text from annals.runs where id = ${runId}::uuid for no key update`);
      await query(sql`delete from annals.verify_progress where run_id = ${runId}::uuid`);
      for (let part = 0; part * PART_BYTES < content.length; part++) {
        const text = content.toString('base64', part * PART_BYTES, (part + 1) * PART_BYTES);
        await query(sql`
          insert into annals.verify_progress (run_id, part, basis, content)
          values (${runId}::uuid, ${part}, ${basis}, ${text})`);
      }
    },
    { settings: {} },
  );
}

/** Also that of runs which nothing takes up any more. */
export async function forgetVerifyProgress(database: Database, runId: string): Promise<void> {
  await database.query(sql`
    delete from annals.verify_progress where run_id = ${runId}::uuid or saved_at < now() - interval '14 days'`);
}
