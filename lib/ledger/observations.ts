/** The runs and extracts that looked at a snapshot's source, also those that changed nothing and so have no batch. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { type Sql, sql } from '../database/sql.js';
import { batchSchema, type TableRecord } from './batches.js';
import { queryJson, readJson } from './json-queries.js';

const readingSchema = z.object({
  runId: z.string(),
  clock: z.string(),
  finishedAt: z.string(),
  isExtract: z.boolean(),
  /** It read by a watermark. Null where the entry does not tell. */
  isPartial: z.boolean().nullable(),
  /** It took transactions from the capture log. Their times lie between the last run's clock and its own. */
  isCaptured: z.boolean(),
  warnings: z.array(z.string()),
});

const briefBatchSchema = batchSchema
  .pick({ number: true, kind: true, runId: true, clock: true, committedAt: true })
  .extend({
    changedRows: z.boolean(),
    replacedRows: z.boolean(),
  });

export type Reading = z.infer<typeof readingSchema>;
export type BriefBatch = z.infer<typeof briefBatchSchema>;

/** An extract from before the snapshot's last run has an entry apart from the node's, and sets no clock for it. */
export function lateEntryId(nodeId: string): string {
  return `backfill.${nodeId}`;
}

/** In the order in which they were recorded. */
export function readReadings(database: Database, table: TableRecord): Promise<Reading[]> {
  const readings = sql`
    select jsonb_build_object(
      'runId', entry.run_id, 'clock', annals.iso(entry.clock), 'finishedAt', annals.iso(entry.finished_at),
      'isExtract', run.command = 'backfill',
      'isPartial', coalesce((details->>'partial')::boolean, (details#>>'{memo,fullPassAt}')::timestamptz <> entry.clock),
      'isCaptured', details @? '$.capture.transactions ? (@ > 0)',
      'warnings', jsonb_path_query_array(warnings, '$[*].code')
    )
    from annals.entries as entry
    join annals.runs as run on run.id = entry.run_id
    where ${isReadingOf(table)}
    order by position`;
  return readJson(database, readings, readingSchema);
}

/** How many {@link readReadings} gives now. */
export function countOfReadings(table: TableRecord): Sql {
  return sql`(select count(*) from annals.entries as entry where ${isReadingOf(table)})`;
}

export function readBriefBatches(database: Database, { id, last }: TableRecord): Promise<BriefBatch[]> {
  const batches = sql`
    select jsonb_build_object(
      'number', number, 'kind', kind, 'runId', run_id, 'clock', annals.iso(clock), 'committedAt', annals.iso(committed_at),
      'changedRows', opened + closed + superseded > 0,
      'replacedRows', superseded > 0
    )
    from annals.batches
    where table_id = ${id}::uuid and number <= ${last.number}
    order by number`;
  return readJson(database, batches, briefBatchSchema);
}

/** A query of the `number` and `clock` of the batches that runs wrote. `leftOut` is an array of numbers. */
export function batchesOfRuns(tableId: string, leftOut: Sql): Sql {
  return sql`
    select number, clock from annals.batches
    where table_id = ${tableId}::uuid and kind = 'run' and number <> all(${leftOut})`;
}

/** The numbers of the batches that a run wrote from what it read. */
export function batchNumbersOfRun(database: Database, tableId: string, runId: string): Promise<number[]> {
  const numbers = sql`
    select to_jsonb(number) from annals.batches
    where run_id = ${runId}::uuid and table_id = ${tableId}::uuid and kind = 'run'
    order by number`;
  return readJson(database, numbers, z.number());
}

/** Whether the node was last run with a clock after this time. */
export function wasRunAfter(database: Database, scopeId: string, nodeId: string, time: string): Promise<boolean> {
  const isLater = sql`
    exists (
      select from annals.last_entry(${scopeId}::uuid, ${nodeId}) as entry
      join annals.runs as run on run.id = entry.run_id
      where least(entry.clock, run.started_at) > ${time}::timestamptz
    )`;
  return queryJson(database, isLater, z.boolean());
}

/** The nodes of the snapshots and tracked inputs that a run or a backfill read. */
export function snapshotsReadIn(database: Database, runId: string): Promise<string[]> {
  const nodes = sql`
    select to_jsonb(history.node)
    from annals.tables as history
    join annals.entries as entry on entry.run_id = ${runId}::uuid and entry.scope_id = history.scope_id
    where history.kind = 'snapshot' and ${isReading(sql`history.id`, sql`history.node`, sql`(history.schema_name, history.table_name)`)}
    order by history.name`;
  return readJson(database, nodes, z.string());
}

function isReadingOf({ id, scopeId, node, relation }: TableRecord): Sql {
  const place = sql`(${relation.schema}, ${relation.name})`;
  return sql`entry.scope_id = ${scopeId}::uuid and ${isReading(sql`${id}::uuid`, sql`${node}`, place)}`;
}

/** The node may have been renamed or its table moved. Entries from before the first batch are a retired history's. */
function isReading(tableId: Sql, node: Sql, place: Sql): Sql {
  const batches = sql`annals.batches where table_id = ${tableId}`;
  return sql`
    entry.kind in ('snapshot', 'tracked') and (entry.node in (${node}, ${lateEntryId('')} || ${node}) or (entry.schema_name, entry.table_name) = ${place})
    and (
      entry.run_id in (select run_id from ${batches} and kind in ('run', 'backfill'))
      or (
        entry.status = 'success' and not starts_with(entry.node, ${lateEntryId('')})
        and (
          entry.finished_at > (select committed_at from ${batches} and number = 1)
          or entry.run_id = (select run_id from ${batches} and number = 1)
        )
      )
    )`;
}
