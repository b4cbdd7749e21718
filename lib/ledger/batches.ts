import { z } from 'zod';
import type { Database } from '../database/database.js';
import { type Sql, sql } from '../database/sql.js';
import { readJson } from './json-queries.js';

/** Batch numbers: when we knew of a row, and of its end. Only snapshots have the second. */
export const OPENED_BY = 'annals_opened_by';
export const CLOSED_BY = 'annals_closed_by';

export function isOwnColumn({ name }: { readonly name: string }): boolean {
  return name === OPENED_BY || name === CLOSED_BY;
}

const relationSchema = z.object({ schema: z.string(), name: z.string() });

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
  z.object({ op: z.literal('undo'), batch: z.number() }),
  /** The rows are counted as superseded, though they are kept nowhere. `annals.erasures` has their hashes. */
  z.object({ op: z.literal('erase'), keys: z.number(), by: z.string(), reason: z.string() }),
  /** The history ends. `name` is the one that it had. */
  z.object({ op: z.literal('retire'), name: z.string(), by: z.string(), reason: z.string() }),
]);

export const batchSchema = z.object({
  /** From 1, in commit order. */
  number: z.number(),
  kind: z.enum(['run', 'adopted', 'repair', 'undo', 'erase', 'retire']),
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

/** A history table with all its batches, oldest first. */
export interface History extends TableRecord {
  readonly batches: readonly Batch[];
}

export function listHistoryTables(database: Database, scopeId: string): Promise<TableRecord[]> {
  const tables = sql`
    select annals.table_json(history) from annals.tables as history where scope_id = ${scopeId}::uuid order by name`;
  return readJson(database, tables, tableRecordSchema);
}

export async function loadHistory(database: Database, table: TableRecord): Promise<History> {
  const batches = sql`
    select annals.batch_json(batch) from annals.batches as batch
    where table_id = ${table.id}::uuid and number <= ${table.last.number}
    order by number`;
  return { ...table, batches: await readJson(database, batches, batchSchema) };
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
    select jsonb_build_array(shape.id, jsonb_build_array(min(number), max(number)))
    from annals.batches, jsonb_to_recordset(columns) as shape(id integer, fed boolean)
    where table_id = ${tableId}::uuid and shape.fed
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
