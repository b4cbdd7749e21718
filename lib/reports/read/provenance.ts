import { z } from 'zod';
import { sql } from '../../database/sql.js';
import {
  type Batch,
  batchSchema,
  type History,
  loadHistory,
  type TableRecord,
  tableRecordSchema,
} from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import { type Lineage, lineageSchema } from '../lineage.js';
import type { ReportSession } from '../report-table.js';
import type { Version } from './versions.js';

/** A version with all that the ledger keeps of its making. */
export interface Provenance {
  readonly version: Version;
  /** The report's batch that wrote it. */
  readonly batch: Batch;
  /** Null for an imported version. */
  readonly lineage: Lineage | null;
  /** Each model's SQL with holes, by hash. */
  readonly texts: ReadonlyMap<string, string>;
  /** The hashes of the seeds' uploads that are still there. */
  readonly uploads: readonly string[];
  /** By table id. */
  readonly snapshots: ReadonlyMap<string, History>;
}

const recordSchema = z.object({
  batch: batchSchema,
  lineage: lineageSchema.nullable(),
  texts: z.array(z.tuple([z.string(), z.string()])),
  uploads: z.array(z.string()),
  snapshots: z.array(tableRecordSchema),
});

export async function loadProvenance(
  { database }: ReportSession,
  report: TableRecord,
  version: Version,
): Promise<Provenance> {
  const query = sql`
    with steps as (
      select jsonb_array_elements(lineage->'steps') as step
      from annals.report_lineages
      where table_id = ${report.id}::uuid and batch = ${version.batch}
    )
    select jsonb_build_object(
      'batch', annals.batch_json(written),
      'lineage', (select lineage from annals.report_lineages where table_id = written.table_id and batch = number),
      'texts', array(
        select jsonb_build_array(hash, body) from annals.texts where hash in (select step->>'sql' from steps)
      ),
      'uploads', array(select distinct hash from annals.uploads where hash in (select step->>'upload' from steps)),
      'snapshots', array(
        select annals.table_json(history) from annals.tables as history where id::text in (select step->>'table' from steps)
      )
    )
    from annals.batches as written
    where table_id = ${report.id}::uuid and number = ${version.batch}`;
  const [record] = await readJson(database, query, recordSchema);
  if (!record) throw new RangeError(`${report.name} has no batch ${version.batch}`);
  const snapshots = new Map<string, History>();
  for (const table of record.snapshots) snapshots.set(table.id, await loadHistory(database, table));
  return { ...record, version, texts: new Map(record.texts), snapshots };
}
