/** The calls of `functions/capture-*.sql`: the trigger on a snapshot's source, and its log. */
import { z } from 'zod';
import type { Database, Settings } from '../database/database.js';
import { json, raw, type Sql, sql } from '../database/sql.js';
import type { TableRecord } from './batches.js';
import { queryJson } from './json-queries.js';
import { run, type Step } from './steps.js';

const impossibleSchema = z.object({
  /** Null until a trigger was made. */
  id: z.string().nullable(),
  /** Why the changes of one table do not tell those of the query. */
  never: z.string(),
});

const possibleSchema = z.object({
  id: z.string().nullable(),
  /** The one table that the query reads, by oid and as it is read. */
  source: z.object({ table: z.number(), from: z.string() }),
  /** A hash of the probes as PostgreSQL understood them. */
  expressions: z.string(),
  readCount: z.number(),
  isInstalled: z.boolean(),
  /** The table and its partitions, as far as this login may not put a trigger on them. */
  withoutRight: z.array(z.string()),
  /** The roles that own those, as far as this login is no member. */
  otherOwners: z.array(z.string()),
  /** Why the log alone does not tell how the source differs from the snapshot. */
  whyWhole: z.string().nullable(),
  /** The table is partitioned, and has an index by which the request's `key` does not repeat. */
  isUniqueOverParts: z.boolean(),
});

export const captureFactsSchema = z.union([impossibleSchema, possibleSchema]);

export type PossibleCapture = z.infer<typeof possibleSchema>;

const backlogSchema = z.object({ changes: z.number(), bytes: z.number(), oldest: z.string().nullable() });

export type Backlog = z.infer<typeof backlogSchema>;

const recordSchema = z.object({
  id: z.string(),
  node: z.string(),
  /** Null until the snapshot has run. */
  table: z.object({ name: z.string(), relation: z.object({ schema: z.string(), name: z.string() }) }).nullable(),
  hasTrigger: z.boolean(),
});

export type CaptureRecord = z.infer<typeof recordSchema>;

/** The node's query on the live source, whatever takes the place of `annals_query`. */
export const CAPTURED_QUERY: Sql = raw('pg_temp.annals_captured');

/** The query's rows for those of the log, each with `annals_place`, `annals_transaction` and `annals_sign`. */
export const LOGGED_QUERY: Sql = raw('pg_temp.annals_logged_query');

/** The `turn` and the time `dated_at` of each `transaction_id` that was taken. */
export const TURNS: Sql = raw('pg_temp.annals_turns');

/** What `takeLog` has found. */
export const LOG_READ = {
  all: sql`annals.log_read()`,
  /** The source is read too, as of the same moment. */
  isWhole: sql`(annals.log_read()->'isWhole' = 'true')`,
  /** That moment is later than the cut's. */
  hasLeftCut: sql`(annals.log_read()->'hasLeftCut' = 'true')`,
  /** The source had the same unique indexes at the last read. */
  keptIndexes: sql`(annals.log_read()->'keptIndexes' = 'true')`,
  gap: sql`(annals.log_read()->>'gap')`,
  /** How many transactions were left out, at least in part. */
  incomplete: sql`(annals.log_read()->'incomplete')::bigint`,
} as const;

/** Gives the capture's id. */
export async function installCapture(
  database: Database,
  { scope, node }: { readonly scope: string; readonly node: string },
  tableId: string | null,
  { source }: PossibleCapture,
  settings: Settings,
): Promise<string> {
  const install = sql`select annals.install_capture(${scope}::uuid, ${node}, ${tableId}::uuid, ${json(source)})::text`;
  const { rows } = await database.execute([install.text], { settings });
  return z.string().parse(rows[0]?.[0]);
}

export async function removeCapture(database: Database, id: string): Promise<void> {
  await database.execute([sql`select annals.remove_capture(${id}::uuid)::text`.text], { settings: {} });
}

export async function removeCaptureTrigger(database: Database, id: string): Promise<void> {
  await database.execute([sql`select annals.remove_capture_trigger(${id}::uuid)::text`.text], { settings: {} });
}

/** A query of the `id` of a history table's capture, if it has one. */
export function captureOf({ id }: Pick<TableRecord, 'id'>): Sql {
  return sql`select id from annals.captures where table_id = ${id}::uuid`;
}

/** For a history that ends. A capture whose snapshot has never run has no history, and goes with its node. */
export function removeCaptureOf(table: Pick<TableRecord, 'id'>): Step {
  return run(sql`select annals.remove_capture(id) from (${captureOf(table)}) as capture`);
}

export function changesInLog(id: Sql): Sql {
  return sql`(annals.capture_backlog(${id})->'changes')::bigint`;
}

export function readBacklog(database: Database, id: string): Promise<Backlog> {
  return queryJson(database, sql`annals.capture_backlog(${id}::uuid)`, backlogSchema);
}

export function listCaptures(database: Database, scopeId: string): Promise<CaptureRecord[]> {
  const captures = sql`(
    select coalesce(jsonb_agg(jsonb_build_object(
      'id', capture.id, 'node', capture.node,
      'table', case when history.id is not null then jsonb_build_object(
        'name', history.name, 'relation', jsonb_build_object('schema', schema_name, 'name', table_name)
      ) end,
      'hasTrigger', exists (select from annals.capture_function(capture.id))
    ) order by capture.node), '[]')
    from annals.captures as capture
    left join annals.tables as history on history.id = table_id
    where capture.scope_id = ${scopeId}::uuid
  )`;
  return queryJson(database, captures, z.array(recordSchema));
}

/** The condition that no other run has read the log, or removed it, since it was described. */
export function wasNotReadSince(id: string, readCount: number): Sql {
  return sql`exists (select from annals.captures where id = ${id}::uuid and read_count = ${readCount})`;
}

export function beginCaptureRead(id: string, query: Sql, expressions: string): Step {
  return run(sql`select annals.begin_capture_read(${id}::uuid, ${query.text}, ${expressions})`);
}

/** Makes the temporary table `annals_logged`, which will have the rows of `keyed`, a query of {@link LOGGED_QUERY}. */
export function openLog(keyed: Sql): Step[] {
  return [
    run(sql`select annals.open_log(${CAPTURED_QUERY.text})`),
    run(sql`create temp view annals_logged_keyed as\n${keyed}`),
    run(sql`create temp table annals_logged as select * from pg_temp.annals_logged_keyed with no data`),
  ];
}

export function takeLog(runId: string, id: string, isWhole: boolean): Step {
  return run(sql`select annals.take_log(${runId}::uuid, ${id}::uuid, ${CAPTURED_QUERY.text}, ${isWhole})`);
}

/** Gives the transactions in the logs of a cut's members their times, so that each has the same in all of them. */
export function dateCapturedTransactions(runId: string): Step {
  return run(sql`select annals.date_cut_transactions(${runId}::uuid)`);
}

export function keepCaptureRead(id: string, node: string, tableId: string, isSettled: boolean): Step {
  return run(sql`select annals.keep_capture_read(${id}::uuid, ${node}, ${tableId}::uuid, ${isSettled})`);
}

/** After {@link openLog} it leaves the rows that `keyed` gives, and otherwise none. */
export function eraseFromLog(id: string): Step {
  return run(sql`select annals.erase_from_log(${id}::uuid, to_regclass(${CAPTURED_QUERY.text}))`);
}

const lastQuerySchema = z.object({
  id: z.string(),
  sql: z.string().nullable(),
  inputs: z.array(z.object({ node: z.string(), schema: z.string(), name: z.string() })),
});

type LastCapturedQuery = z.infer<typeof lastQuerySchema>;

/** A history table's capture, and the stored SQL of the last run on the live source. */
export function readLastCapturedQuery(database: Database, { id }: TableRecord): Promise<LastCapturedQuery | null> {
  const found = sql`(
    select jsonb_build_object('id', capture.id, 'sql', body, 'inputs', coalesce(inputs, '[]'))
    from annals.captures as capture
    left join lateral (
      select body, inputs from annals.entries
      join annals.texts on hash = sql_hash
      where (scope_id, node, status) = (capture.scope_id, capture.node, 'success') and inputs <> '[]'
      order by position desc
      limit 1
    ) as last on true
    where table_id = ${id}::uuid
  )`;
  return queryJson(database, found, lastQuerySchema.nullable());
}
