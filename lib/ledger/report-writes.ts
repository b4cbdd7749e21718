/** The statements with which a report's plan adds versions and fingerprints. Each belongs to the batch being written. */
import { type Sql, sql } from '../database/sql.js';
import { thisBatch } from './batches.js';

/** `versions` is a query of period, version, recorded_at, label, cause, digest, row_count and confirmed_at, in order. */
export function insertVersions(tableId: string, versions: Sql): Sql {
  return sql`
    insert into annals.report_versions (
      table_id, batch, period, version, recorded_at, label, cause, digest, row_count, confirmed_at
    )
    select ${tableId}::uuid, ${thisBatch({ id: tableId })}, versions.*
    from (${versions}) as versions`;
}

/** `fingerprints` is a query of `period`, `version` and `fingerprint`: source rows known to equal that version. */
export function insertFingerprints(tableId: string, runId: string, fingerprints: Sql): Sql {
  return sql`
    insert into annals.report_fingerprints (table_id, period, version, fingerprint, run_id)
    select ${tableId}::uuid, period, version, fingerprint, ${runId}::uuid
    from (${fingerprints}) as fingerprints
    on conflict do nothing`;
}

/** True if an earlier run stored this period, version and fingerprint. The three must be qualified by their table. */
export function isKnownFingerprint(tableId: string, periodVersionAndFingerprint: Sql): Sql {
  return sql`exists (
    select from annals.report_fingerprints as known
    where (known.table_id, known.period, known.version, known.fingerprint)
      = (${tableId}::uuid, ${periodVersionAndFingerprint})
  )`;
}
