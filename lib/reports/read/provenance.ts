import { withEarlierLabels } from '../../history/renamed-labels.js';
import { type Batch, type History, loadHistory, readBatch, type TableRecord } from '../../ledger/batches.js';
import { findConfirmingBatch, type Lineage, readProvenanceRecord } from '../../ledger/report-lineages.js';
import type { Version } from '../../ledger/report-versions.js';
import type { ReportSession } from '../report-table.js';

export interface StoredVersion {
  readonly version: Version;
  /** The report's batch that wrote it. */
  readonly batch: Batch;
}

/** A version with all that the ledger keeps of its making. */
export interface Provenance extends StoredVersion {
  /** Null for an imported version. */
  readonly lineage: Lineage | null;
  /** Each model's SQL with holes, by hash. */
  readonly texts: ReadonlyMap<string, string>;
  /** The hashes of the seeds' uploads that are still there. */
  readonly uploads: readonly string[];
  /** By table id. */
  readonly snapshots: ReadonlyMap<string, History>;
}

export async function loadStoredVersion(
  { database }: ReportSession,
  report: TableRecord,
  version: Version,
): Promise<StoredVersion> {
  return { version, batch: await readBatch(database, report, version.batch) };
}

export async function loadProvenance(
  { database }: ReportSession,
  report: TableRecord,
  version: Version,
): Promise<Provenance> {
  const record = await readProvenanceRecord(database, report.id, version.batch);
  if (!record) throw new RangeError(`${report.name} has no batch ${version.batch}`);
  const snapshots = new Map<string, History>();
  for (const table of record.snapshots)
    snapshots.set(table.id, await withEarlierLabels(database, await loadHistory(database, table)));
  return { ...record, version, texts: new Map(record.texts), snapshots };
}

/** The same for a replay. A version from before its inputs were tracked takes the run that later found it unchanged. */
export async function loadReplayable(
  session: ReportSession,
  report: TableRecord,
  version: Version,
): Promise<Provenance> {
  const batch = (await findConfirmingBatch(session.database, report.id, version)) ?? version.batch;
  return { ...(await loadProvenance(session, report, { ...version, batch })), version };
}
