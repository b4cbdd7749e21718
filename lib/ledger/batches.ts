import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { queryJson, readJson } from './json-queries.js';

/** Batch numbers: when we knew of a row, and of its end. Only snapshots have the second. */
export const OPENED_BY = 'annals_opened_by';
export const CLOSED_BY = 'annals_closed_by';

export function isOwnColumn({ name }: { readonly name: string }): boolean {
  return name === OPENED_BY || name === CLOSED_BY;
}

export const relationSchema = z.object({ schema: z.string(), name: z.string() });

const columnSchema = z.object({
  /** Stays the same through renames and retypes, and is never used again. */
  id: z.number(),
  name: z.string(),
  type: z.string(),
  /**
   * Whether the node's query returned the column. Where it did not, the batch's rows hold NULL for "not seen".
   * The ledger and the archive store it under this key; code reads it with `isInQuery`.
   */
  fed: z.boolean(),
  /** What a column that is not the query's is for: one of dbt's five, or a report's own. */
  role: z.string().optional(),
});

const operationSchema = z.discriminatedUnion('op', [
  z.object({ op: z.literal('create') }),
  z.object({ op: z.literal('adopt') }),
  z.object({ op: z.literal('move'), from: relationSchema, to: relationSchema }),
  /** Rows that were there take `fill`, or NULL. */
  z.object({ op: z.literal('add'), column: z.number(), name: z.string(), fill: z.string().optional() }),
  z.object({ op: z.literal('rename'), column: z.number(), from: z.string(), to: z.string() }),
  /** Values without a zone are read in `timezone` when the new type has one. */
  z.object({ op: z.literal('retype'), column: z.number(), from: z.string(), to: z.string(), timezone: z.string() }),
  /** Current rows take the new end marker, in place. */
  z.object({ op: z.literal('marker'), from: z.string().nullable(), to: z.string().nullable() }),
  z.object({ op: z.literal('configure'), setting: z.string(), from: z.json(), to: z.json() }),
  /** The rows are again what they were before that batch. */
  z.object({ op: z.literal('undo'), batch: z.number() }),
  /** What that run saw no longer counts, and what later runs saw stays. Its rows, if any, came with batch `since`. */
  z.object({ op: z.literal('withdraw'), run: z.string(), since: z.number().nullable() }),
  /** An extract from before a recorded run: the ids of its columns, and how they were compared. */
  z.object({ op: z.literal('extract'), columns: z.array(z.number()), config: z.record(z.string(), z.json()) }),
  /**
   * The rows are counted as superseded, though they are kept nowhere. `annals.erasures` has their hashes.
   * With `columns` the rows stay, and values in those columns became tokens, as `annals.token_erasures` says.
   */
  z.object({
    op: z.literal('erase'),
    keys: z.number(),
    by: z.string(),
    reason: z.string(),
    columns: z.array(z.string()).optional(),
  }),
  /** The history ends. `name` is the one that it had. */
  z.object({ op: z.literal('retire'), name: z.string(), by: z.string(), reason: z.string() }),
]);

export const batchSchema = z.object({
  /** From 1, in commit order. */
  number: z.number(),
  kind: z.enum(['run', 'backfill', 'adopted', 'repair', 'undo', 'erase', 'retire']),
  runId: z.string(),
  clock: z.string(),
  committedAt: z.string(),
  /** Rows whose `annals_opened_by` is this batch. */
  opened: z.number(),
  /** Rows of earlier batches whose `annals_closed_by` is this one. */
  closed: z.number(),
  /** Rows that this batch copied to `annals.superseded`, to replace or remove them. */
  superseded: z.number(),
  /** The table's columns in order, without our own two. */
  columns: z.array(columnSchema),
  /** SQL expressions over the columns. */
  key: z.array(z.string()),
  /** The text of `dbt_valid_to` in current rows. */
  marker: z.string().nullable(),
  config: z.record(z.string(), z.json()),
  /** What was done to the table, in order, before the batch's rows were written. */
  operations: z.array(operationSchema),
});

/** What the ledger knows of a history table. */
export const tableRecordSchema = z.object({
  id: z.string(),
  scopeId: z.string(),
  node: z.string(),
  name: z.string(),
  kind: z.enum(['snapshot', 'incremental', 'report']),
  relation: relationSchema,
  last: batchSchema,
});

export type HistoryColumn = z.infer<typeof columnSchema>;
export type Operation = z.infer<typeof operationSchema>;
export type Batch = z.infer<typeof batchSchema>;
export type Shape = Pick<Batch, 'columns' | 'key' | 'marker' | 'config'>;
export type TableRecord = z.infer<typeof tableRecordSchema>;
export type TableIdentity = Pick<TableRecord, 'id' | 'node' | 'name' | 'kind' | 'relation'>;

/** A history table with the batches that its past shapes follow from. The others are too many to hold. */
export interface History extends TableRecord {
  /** Oldest first: the first batch, the last, and each that has operations or another shape than the one before. */
  readonly changes: readonly Batch[];
  /** A query to read in the table's place, while the table shows an enum's label that was renamed since. */
  readonly stored?: Sql;
}

const BATCHES_AT_ONCE = 1000;

export function listHistoryTables(database: Database, scopeId: string): Promise<TableRecord[]> {
  const tables = sql`
    select annals.table_json(history) from annals.tables as history where scope_id = ${scopeId}::uuid order by name`;
  return readJson(database, tables, tableRecordSchema);
}

export interface RowCounts {
  readonly opened: number;
  readonly closed: number;
}

/** By the run's id: the rows that it opened and closed in all history. A run that wrote no batch is left out. */
export async function rowCountsOfRuns(database: Database, runIds: readonly string[]): Promise<Map<string, RowCounts>> {
  const query = sql`
    select jsonb_build_object('run', run_id, 'opened', sum(opened), 'closed', sum(closed))
    from annals.batches
    where run_id in (select jsonb_array_elements_text(${json(runIds)})::uuid)
    group by run_id`;
  const counts = await readJson(database, query, z.object({ run: z.string(), opened: z.number(), closed: z.number() }));
  return new Map(counts.map(({ run, ...rows }) => [run, rows]));
}

export async function loadHistory(database: Database, table: TableRecord): Promise<History> {
  const changes = sql`
    select annals.batch_json(batch)
    from (
      select number, operations <> '[]' or shape is distinct from lag(shape) over (order by number) as is_change
      from annals.batches, md5(jsonb_build_array(columns, key, marker, config)::text) as shape
      where table_id = ${table.id}::uuid and number <= ${table.last.number}
    ) as compared
    join annals.batches as batch using (number)
    where table_id = ${table.id}::uuid and (is_change or number = ${table.last.number})
    order by number`;
  return { ...table, changes: await readJson(database, changes, batchSchema) };
}

export async function readBatch(database: Database, { id, last }: TableRecord, number: number): Promise<Batch> {
  if (number === last.number) return last;
  const batch = sql`
    select annals.batch_json(batch) from annals.batches as batch where table_id = ${id}::uuid and number = ${number}`;
  return queryJson(database, batch, batchSchema);
}

/** How many rows these batches opened, closed and superseded. */
export function rowsWritten(
  database: Database,
  { id }: TableRecord,
  { first, last }: { readonly first: number; readonly last: number },
): Promise<number> {
  const rows = sql`
    select coalesce(sum(opened + closed + superseded), 0) from annals.batches
    where table_id = ${id}::uuid and number between ${first} and ${last}`;
  return queryJson(database, rows, z.number());
}

/** The batches after batch `after`, oldest first. */
export function eachBatch(database: Database, table: TableRecord, after = 0): AsyncGenerator<Batch> {
  return eachOfBatches(database, table, after, sql`annals.batch_json(batch)`, batchSchema);
}

/** A JSON expression of each of those, whose row is `batch`. Other calls to the database may come in between. */
export async function* eachOfBatches<T>(
  database: Database,
  { id, last }: TableRecord,
  after: number,
  expression: Sql,
  schema: z.ZodType<T>,
): AsyncGenerator<T> {
  const pairSchema = z.tuple([z.number(), schema]);
  for (let done = after; done < last.number; ) {
    const query = sql`
      select jsonb_build_array(number, ${expression}) from annals.batches as batch
      where table_id = ${id}::uuid and number > ${done} and number <= ${last.number}
      order by number
      limit ${BATCHES_AT_ONCE}`;
    const page = await readJson(database, query, pairSchema);
    for (const [, value] of page) yield value;
    done = page.at(-1)?.[0] ?? last.number;
  }
}

/** The last batch that changed rows or is a late extract, and was not taken back. */
export async function lastStandingBatch(
  database: Database,
  { id, last, changes }: History,
): Promise<Batch | undefined> {
  const operations = changes.flatMap((batch) => batch.operations);
  const undone = operations.flatMap((one) => (one.op === 'undo' ? one.batch : []));
  const withdrawn = operations.flatMap((one) => (one.op === 'withdraw' ? one.run : []));
  const standing = sql`
    select annals.batch_json(batch) from annals.batches as batch
    where table_id = ${id}::uuid and number <= ${last.number} and kind <> 'undo'
      and (opened + closed + superseded > 0 or kind = 'backfill')
      and not ${json(undone)} @> to_jsonb(number)
      and not (kind in ('run', 'backfill') and ${json(withdrawn)} @> to_jsonb(run_id))
    order by number desc
    limit 1`;
  return (await readJson(database, standing, batchSchema))[0];
}

/** The number of the last batch that had committed at a time, or 0. */
export function lastBatchCommittedBy(database: Database, { id, last }: TableRecord, time: string): Promise<number> {
  const number = sql`
    select coalesce(max(number), 0) from annals.batches
    where table_id = ${id}::uuid and number <= ${last.number} and committed_at <= ${time}::timestamptz`;
  return queryJson(database, number, z.number());
}

export function rowsEverOpened(database: Database, tableIds: readonly string[]): Promise<number> {
  const rows = sql`
    select coalesce(sum(opened), 0) from annals.batches
    where table_id in (select value::uuid from jsonb_array_elements_text(${json(tableIds)}))`;
  return queryJson(database, rows, z.number());
}

/** Newest first. */
export function readLastBatches(database: Database, table: TableRecord, limit: number): Promise<Batch[]> {
  const batches = sql`
    select annals.batch_json(batch) from annals.batches as batch
    where table_id = ${table.id}::uuid and number <= ${table.last.number}
    order by number desc
    limit ${limit}`;
  return readJson(database, batches, batchSchema);
}

/** By a column's id, the first and the last batch in which the node's query returned it. */
export async function readColumnSpans(database: Database, tableId: string): Promise<Map<number, [number, number]>> {
  const spans = sql`
    select jsonb_build_array(shape.id, jsonb_build_array(min(first), max(last)))
    from (
      select columns, min(number) as first, max(number) as last from annals.batches
      where table_id = ${tableId}::uuid
      group by columns
    ) as shapes, jsonb_to_recordset(columns) as shape(id integer, fed boolean)
    where shape.fed
    group by shape.id`;
  return new Map(await readJson(database, spans, z.tuple([z.number(), z.tuple([z.number(), z.number()])])));
}

/** The number of the batch that a plan's steps are writing. A subquery, so that it is evaluated once. */
export function thisBatch(table: Pick<TableRecord, 'id'>): Sql {
  return sql`(select annals.next_batch(${table.id}::uuid))`;
}

/** How many rows the table should have, by the counts of its batches. */
export function rowsLeftByBatches(table: Pick<TableRecord, 'id'>): Sql {
  return sql`(select sum(opened - superseded) from annals.batches where table_id = ${table.id}::uuid)`;
}
