/** What the plans of snapshots ask of the ledger, as fragments for their SQL. */

import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { readJson } from './json-queries.js';
import { lateEntryId } from './observations.js';
import { periodNameOf } from './report-versions.js';

/** A query of the numbers of the batches whose query did not return the column. */
export function batchesWithoutColumn(tableId: string, columnId: number): Sql {
  return sql`select number from ${batchesOf(tableId)} and not columns @> ${json([{ id: columnId, fed: true }])}`;
}

/** True if a run wrote the batch, and its query returned the column. */
export function wasReadByRun(tableId: string, batch: Sql, columnId: Sql): Sql {
  return sql`exists (
    select from ${batchesOf(tableId)} and number = ${batch} and kind = 'run'
      and columns @> jsonb_build_array(jsonb_build_object('id', ${columnId}, 'fed', true))
  )`;
}

/** A query of one column's text in the superseded rows that these batches had opened. */
export function supersededCellsOpenedBy(tableId: string, columnId: number, batches: Sql): Sql {
  return sql`
    select cells->>${String(columnId)} from annals.superseded
    where table_id = ${tableId}::uuid and opened_by in (${batches})`;
}

/** A query of the number of the batch in which this run adopted rows. */
export function batchAdoptedIn(tableId: string, runId: string): Sql {
  return sql`
    select number from ${batchesOf(tableId)}
      and run_id = ${runId}::uuid and kind = 'adopted' and opened + closed > 0`;
}

/** The clock of the last batch up to which ids may have been made from another key. */
export function lastClockOfOtherKey(tableId: string): Sql {
  return sql`(
    select max(clock) from ${batchesOf(tableId)}
      and (kind in ('adopted', 'repair') or operations @> '[{"op": "configure", "setting": "key"}]'))`;
}

/** How many rows these batches closed on average. `numbers` is a query. */
export function averageClosed(tableId: string, numbers: Sql): Sql {
  return sql`(select avg(closed) from ${batchesOf(tableId)} and number in (${numbers}))`;
}

/** A query of the report versions that read this batch or a later one, each described as `item`. */
export function versionsThatRead(tableId: string, batch: number): Sql {
  return sql`
    select format('%s %s version %s', report.name, ${periodNameOf('report_versions')}, version) as item
    from annals.report_lineages as lineage
    join annals.report_versions using (table_id, batch)
    join annals.tables as report on report.id = table_id
    where jsonb_path_exists(lineage, '$.** ? (@.table == $table && @.batch >= $batch)', ${json({ table: tableId, batch })})`;
}

/** The identities of the extracts that were played into a snapshot and not taken back. */
export async function playedExtracts(database: Database, scopeId: string, nodeId: string): Promise<Set<string>> {
  const played = sql`
    select details->'extract' from annals.entries as entry
    where scope_id = ${scopeId}::uuid and node in (${nodeId}, ${lateEntryId(nodeId)}) and status = 'success'
      and details ? 'extract'
      and position > (
        select coalesce(max(position), 0) from annals.entries
        where scope_id = ${scopeId}::uuid and node = ${nodeId} and status = 'success' and kind = 'retire'
      )
      and not exists (
        select from annals.batches as played
        join annals.batches as undo on undo.table_id = played.table_id and undo.kind = 'undo'
        where played.run_id = entry.run_id and undo.operations @> jsonb_build_array(jsonb_build_object('batch', played.number))
      )
      and not exists (
        select from annals.batches
        where kind = 'undo' and operations @> jsonb_build_array(jsonb_build_object('run', entry.run_id))
      )`;
  return new Set(await readJson(database, played, z.string()));
}

/** A query of the `number`, `kind`, `run_id`, `clock`, `opened`, `closed` and `superseded` of a table's batches. */
export function batchCounts(tableId: string): Sql {
  return sql`select number, kind, run_id, clock, opened, closed, superseded from ${batchesOf(tableId)}`;
}

/** By its id, how many rows each of a scope's snapshots has, by the counts of its batches. */
export async function countSnapshotRows(database: Database, scopeId: string): Promise<Map<string, number>> {
  const counts = sql`
    select jsonb_build_array(table_id, sum(opened - superseded))
    from annals.batches join annals.tables as history on history.id = table_id
    where scope_id = ${scopeId}::uuid and history.kind = 'snapshot'
    group by table_id`;
  return new Map(await readJson(database, counts, z.tuple([z.string(), z.number()])));
}

function batchesOf(tableId: string): Sql {
  return sql`annals.batches where table_id = ${tableId}::uuid`;
}
