/** The ledger's rows in the form in which the archive keeps them. These schemas are part of the archive's format. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { sql } from '../database/sql.js';
import {
  batchSchema,
  eachOfBatches,
  relationSchema,
  type TableRecord,
  tableRecordSchema,
  thisBatch,
} from './batches.js';
import { queryJson, readJson } from './json-queries.js';

/** A row of the ledger: `source` is its table in the schema annals, and `content` its columns. */
export const recordSchema = z.object({ source: z.string(), content: z.record(z.string(), z.unknown()) });
export const queuedRecordSchema = recordSchema.extend({ id: z.guid() });

const collation = relationSchema.extend({
  provider: z.enum(['libc', 'icu', 'builtin']),
  locale: z.string(),
  deterministic: z.boolean(),
});

/** `column` is the column's id. */
export const collationSchema = relationSchema.extend({ column: z.number(), ...collation.shape });

/** Release 0.1.0 wrote none of the optional keys. */
export const userTypeSchema = z.discriminatedUnion('kind', [
  relationSchema.extend({ kind: z.literal('enum'), labels: z.array(z.string()) }),
  relationSchema.extend({
    kind: z.literal('domain'),
    base: z.string(),
    collation: collation.optional(),
    default: z.string().optional(),
    notNull: z.boolean().optional(),
    checks: z.array(z.object({ name: z.string(), definition: z.string() })).optional(),
  }),
  relationSchema.extend({ kind: z.literal('range'), base: z.string(), collation: collation.optional() }),
  relationSchema.extend({
    kind: z.literal('composite'),
    attributes: z.array(z.object({ name: z.string(), type: z.string(), collation: collation.optional() })),
  }),
  relationSchema.extend({ kind: z.literal('extension'), extension: z.string() }),
]);

export const identitySchema = tableRecordSchema.pick({ id: true, node: true, name: true, kind: true, relation: true });

const batchToArchiveSchema = z.object({
  table: identitySchema,
  batch: batchSchema,
  types: z.array(userTypeSchema),
  collations: z.array(collationSchema),
  records: z.array(recordSchema),
});

const archivedShapesSchema = z.object({ table: identitySchema, batches: z.array(batchSchema), last: batchSchema });
const chunkSchema = z.array(z.array(z.string().nullable()));

export type LedgerRecord = z.infer<typeof recordSchema>;
export type Collation = z.infer<typeof collation>;
export type ColumnCollation = z.infer<typeof collationSchema>;
export type UserType = z.infer<typeof userTypeSchema>;
export type BatchToArchive = z.infer<typeof batchToArchiveSchema>;

export const ARCHIVED_AT_ONCE = 500;

/** True of a row of `annals.batches` that gave a column its type. */
const setsColumnTypes = sql`(number = 1 or operations @> '[{"op": "add"}]' or operations @> '[{"op": "retype"}]')`;

/** Each of a table's batches after batch `after`, with its records. */
export function eachBatchWithRecords(
  database: Database,
  table: TableRecord,
  after = 0,
): AsyncGenerator<Pick<BatchToArchive, 'batch' | 'records'>> {
  const both = sql`jsonb_build_object('batch', annals.batch_json(batch), 'records', annals.batch_records(table_id, number))`;
  return eachOfBatches(database, table, after, both, batchToArchiveSchema.pick({ batch: true, records: true }));
}

/** A table's next batches after the `archived` ones. Of the others it gives the last, and those that have operations. */
export function batchesToArchive(database: Database, tableId: string, archived: number): Promise<BatchToArchive[]> {
  const isUnarchived = sql`number between ${archived + 1} and ${archived + ARCHIVED_AT_ONCE}`;
  const batches = sql`
    select jsonb_build_object(
      'table', (select annals.table_json(history) - 'last' from annals.tables as history where id = ${tableId}::uuid),
      'batch', annals.batch_json(batch),
      'types', case when ${isUnarchived} then annals.user_types(columns) else '[]' end,
      'collations', (select annals.collations_of(${tableId}::uuid)),
      'records', case when ${isUnarchived} then annals.batch_records(table_id, number) else '[]' end
    )
    from annals.batches as batch
    where table_id = ${tableId}::uuid
      and (${isUnarchived} or number in (1, ${thisBatch({ id: tableId })} - 1) or operations <> '[]')
    order by number`;
  return readJson(database, batches, batchToArchiveSchema);
}

/** Each archived table, oldest first, with its last archived batch and those that added or retyped a column. */
export function archivedShapes(database: Database, scopeId: string): Promise<z.infer<typeof archivedShapesSchema>[]> {
  // The end marker is recorded as it was written, and wanted as the table prints it.
  const archived = sql`
    select jsonb_build_object(
      'table', annals.table_json(history) - 'last',
      'last', annals.batch_json(last) || jsonb_build_object('marker', (
        select case
          when type like 'timestamp% with time zone' then last.marker::timestamptz::text
          when type like 'timestamp%' then last.marker::timestamp::text
          when type = 'date' then last.marker::date::text
          else last.marker
        end
        from jsonb_to_recordset(last.columns) as columns (role text, type text)
        where role = 'valid_to'
      )),
      'batches', array(
        select annals.batch_json(batch) from annals.batches as batch
        where table_id = history.id and number <= last.number and (number = last.number or ${setsColumnTypes})
        order by number
      )
    )
    from annals.tables as history
    join annals.archive_heads as head on (head.scope_id, head.chain) = (history.scope_id, history.id::text)
    join annals.batches as last on (last.table_id, last.number) = (history.id, head.number)
    join annals.batches as first on (first.table_id, first.number) = (history.id, 1)
    where history.scope_id = ${scopeId}::uuid
    order by first.committed_at, history.id`;
  return readJson(database, archived, archivedShapesSchema);
}

/** The chunks of an upload, each as the bytes of its file. */
export async function* uploadChunks(database: Database, upload: string): AsyncGenerator<Uint8Array> {
  for (let chunk = 0; ; chunk++) {
    const query = sql`select rows from annals.uploads where hash = ${upload} and chunk = ${chunk}`;
    const [rows] = await readJson(database, query, chunkSchema);
    if (!rows) return;
    yield Buffer.from(JSON.stringify(rows));
  }
}

/** The reports that have a table, or approvals. */
export async function reportNames(database: Database, scopeId: string): Promise<string[]> {
  const reports = await database.query(sql`
    select report from annals.approvals where scope_id = ${scopeId}::uuid
    union
    select name from annals.tables where scope_id = ${scopeId}::uuid and kind = 'report'`);
  return reports.flatMap(([name]) => name ?? []);
}

/** Unlike `listHistoryTables`, it also gives a table whose batches are malformed. */
export function tableNames(database: Database, scopeId: string): Promise<{ id: string; name: string }[]> {
  const tables = sql`
    select jsonb_build_object('id', id, 'name', name) from annals.tables
    where scope_id = ${scopeId}::uuid and not annals.is_discarded(tables)
    order by name`;
  return readJson(database, tables, identitySchema.pick({ id: true, name: true }));
}

export function tableWithId(database: Database, id: string): Promise<TableRecord> {
  const table = sql`select annals.table_json(history) from annals.tables as history where id = ${id}::uuid`;
  return queryJson(database, table, tableRecordSchema);
}
