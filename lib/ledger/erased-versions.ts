/** The digests of the reports' versions whose rows an erasure changed. */

import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { readJson } from './json-queries.js';
import { dropComparisons } from './report-comparisons.js';
import { periodNameOf } from './report-versions.js';
import { run, type Step } from './steps.js';
import type { TokenErasure } from './token-erasures.js';

const VERSIONS = sql`annals.report_versions`;

/** Lets these statements past the trigger that allows only inserts. Nobody else sees it switched off. */
export function pastAppendOnly(table: Sql, steps: readonly Step[]): Step[] {
  return [
    run(sql`alter table ${table} disable trigger annals_append_only`),
    ...steps,
    run(sql`alter table ${table} enable trigger annals_append_only`),
  ];
}

function setRowCount(count: Sql): Sql {
  return sql`row_count = ${count}, first_row_count = nullif(coalesce(first_row_count, versions.row_count), ${count})`;
}

/** `digests` is a query of `period`, `version`, `digest` and `row_count`. A version of `batches` that it lacks has no rows. */
export function setDigests(tableId: string, digests: Sql, batches: Sql): Step[] {
  const update = sql`
    update ${VERSIONS} as versions
    set digest = fresh.digest, ${setRowCount(sql`fresh.row_count`)}, earlier_digests = earlier_digests || versions.digest
    from (
      select period, version, coalesce(found.digest, annals.digest(null)) as digest, coalesce(found.row_count, 0) as row_count
      from ${VERSIONS} left join (${digests}) as found using (period, version)
      where table_id = ${tableId}::uuid and batch in (${batches})
    ) as fresh
    where (table_id, versions.period, versions.version) = (${tableId}::uuid, fresh.period, fresh.version)
      and versions.digest <> fresh.digest`;
  return [...pastAppendOnly(VERSIONS, [run(update)]), dropFingerprints(tableId), dropComparisons(tableId)];
}

/** A query of the versions among the same `digests` that have another on record, each described as `item`. */
export function versionsWithOtherDigest(tableId: string, digests: Sql): Sql {
  return sql`
    select format('%s version %s', ${periodNameOf('versions')}, version) as item
    from ${VERSIONS} as versions join (${digests}) as fresh using (period, version)
    where table_id = ${tableId}::uuid and versions.digest <> fresh.digest`;
}

/** A query of what an erasure's record keeps of these batches' versions. `batches` is a query. */
export function erasedVersionsOf(tableId: string, batches: Sql): Sql {
  return sql`
    select jsonb_build_object('period', period, 'version', version, 'rows', row_count, 'digests', array_to_string(earlier_digests || digest, ' '))
    from ${VERSIONS}
    where table_id = ${tableId}::uuid and earlier_digests is not null and batch in (${batches})
    order by period, version`;
}

/** Puts that back. A version that has a later erasure's digest already keeps it. */
export function restoreDigests({ table_id: tableId, changed: { versions = [] } }: TokenErasure): Step[] {
  if (versions.length === 0) return [];
  const update = sql`
    update ${VERSIONS} as versions set digest = chain[cardinality(chain)], earlier_digests = chain[:cardinality(chain) - 1],
      ${setRowCount(sql`erased.rows`)}
    from jsonb_to_recordset(${json(versions)}) as erased (period text, version integer, rows bigint, digests text),
      string_to_array(digests, ' ') as chain
    where (table_id, versions.period, versions.version) = (${tableId}::uuid, erased.period, erased.version)
      and versions.digest = any(chain[:cardinality(chain) - 1])`;
  return [...pastAppendOnly(VERSIONS, [run(update)]), dropComparisons(tableId)];
}

function dropFingerprints(tableId: string): Step {
  return run(sql`delete from annals.report_fingerprints where table_id = ${tableId}::uuid`);
}

const erasedVersionSchema = z.object({
  report: z.string(),
  period: z.array(z.string().nullable()),
  version: z.number(),
  digest: z.string(),
  earlier: z.array(z.string()),
});

export type ErasedVersion = z.infer<typeof erasedVersionSchema>;

export function readErasedVersions(database: Database, scopeId: string): Promise<ErasedVersion[]> {
  const versions = sql`
    select jsonb_build_object('report', name, 'period', period::jsonb, 'version', version, 'digest', digest, 'earlier', earlier_digests)
    from ${VERSIONS} join annals.tables on id = table_id
    where scope_id = ${scopeId}::uuid and earlier_digests is not null
    order by name, period, version`;
  return readJson(database, versions, erasedVersionSchema);
}

/** By a report's id, its batches whose lineage names one of these tables, uploads or stored texts. */
export async function readBatchesThatRead(
  database: Database,
  scopeId: string,
  ids: readonly string[],
): Promise<Map<string, number[]>> {
  const batches = sql`
    select jsonb_build_array(table_id, jsonb_agg(distinct batch))
    from annals.report_lineages join annals.tables on id = table_id, jsonb_array_elements(lineage->'steps') as step
    where scope_id = ${scopeId}::uuid and ${json(ids)} @> coalesce(step->'table', step->'upload', step->'sql')
    group by table_id`;
  return new Map(await readJson(database, batches, z.tuple([z.string(), z.array(z.number())])));
}
