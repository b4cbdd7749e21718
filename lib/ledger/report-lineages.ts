/** What made each version of a report: the format of `annals.report_lineages`, and the queries of it. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { batchSchema, tableRecordSchema, thisBatch } from './batches.js';
import type { Input } from './entries.js';
import { readJson } from './json-queries.js';

const columnsSchema = z.array(z.object({ name: z.string(), type: z.string() }));

/** `relation` is the name by which SQL that reads the step may refer to it. */
const stepIdentity = { node: z.string(), name: z.string(), relation: z.string() };

/** Why an input of a tracked report was not tracked. */
const untracked = z.string().optional();

const stepSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('model'),
    ...stepIdentity,
    /** The hash of its SQL with holes, in `annals.texts`. */
    sql: z.string(),
    /** The hash of what its author wrote: template, macros and vars. */
    template: z.string().nullable(),
    /** For each hole's node, the index of the step that fills it. */
    inputs: z.record(z.string(), z.number()),
    incremental: z.boolean(),
    untracked,
  }),
  z.object({ type: z.literal('seed'), ...stepIdentity, upload: z.string(), columns: columnsSchema }),
  z.object({ type: z.literal('snapshot'), ...stepIdentity, table: z.string(), batch: z.number() }),
  /** A relation whose past nobody kept. */
  z.object({ type: z.literal('live'), ...stepIdentity, kind: z.string(), untracked }),
]);

/**
 * The logic and data of a version. Each step follows those it reads, and the last is the report's model. A node is
 * there twice when a stale table had read it in another state.
 */
const lineageSchema = z.object({ format: z.literal(1), timezone: z.string(), steps: z.array(stepSchema) });

export type Lineage = z.infer<typeof lineageSchema>;
export type LineageStep = Lineage['steps'][number];
export type SnapshotStep = Extract<LineageStep, { type: 'snapshot' }>;

const readsSchema = z.record(
  z.string(),
  z.looseObject({
    kind: z.string(),
    name: z.string(),
    run: z.string().nullable(),
    table: z.string().nullable(),
    batch: z.number().nullable(),
    why: z.string().optional(),
  }),
);

/** The answer of {@link upstreamEntriesQuery}: the entries of the runs that built a model and all that it read. */
export const upstreamEntriesSchema = z.object({
  reads: readsSchema,
  entries: z.array(
    z.object({
      run: z.string(),
      node: z.string(),
      name: z.string(),
      materialized: z.string().nullable(),
      sql: z.string().nullable(),
      template: z.string().nullable(),
      upload: z.string().nullable(),
      columns: columnsSchema.nullable(),
      inputs: z.array(z.string()),
      reads: readsSchema.nullable(),
    }),
  ),
  snapshots: z.array(tableRecordSchema),
});

export type UpstreamEntries = z.infer<typeof upstreamEntriesSchema>;

/** The state in which the model and its inputs would be read now. */
export function readsQuery(scopeId: string, ...inputs: readonly Input[]): Sql {
  return sql`annals.reads_of(${scopeId}::uuid, ${json(inputs)})`;
}

export function upstreamEntriesQuery(scopeId: string, ...inputs: readonly Input[]): Sql {
  return sql`select annals.entries_behind(${readsQuery(scopeId, ...inputs)})`;
}

const provenanceRecordSchema = z.object({
  batch: batchSchema,
  lineage: lineageSchema.nullable(),
  texts: z.array(z.tuple([z.string(), z.string()])),
  uploads: z.array(z.string()),
  snapshots: z.array(tableRecordSchema),
});

/** A batch of a report with its lineage, and the SQL, uploads and snapshots that the lineage names. */
export async function readProvenanceRecord(
  database: Database,
  tableId: string,
  batch: number,
): Promise<z.infer<typeof provenanceRecordSchema> | undefined> {
  const query = sql`
    with steps as (
      select jsonb_array_elements(lineage->'steps') as step
      from annals.report_lineages
      where table_id = ${tableId}::uuid and batch = ${batch}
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
    where table_id = ${tableId}::uuid and number = ${batch}`;
  return (await readJson(database, query, provenanceRecordSchema))[0];
}

/** Stores the lineage of the batch being written. Logic that was used before gets its old number again. */
export function insertLineage(tableId: string, lineage: Lineage, logicHash: string): Sql {
  return sql`
    insert into annals.report_lineages (table_id, batch, logic_number, logic_hash, lineage)
    select ${tableId}::uuid, ${thisBatch({ id: tableId })},
      coalesce(min(logic_number) filter (where logic_hash = ${logicHash}), max(logic_number) + 1, 1),
      ${logicHash}, ${json(lineage)}
    from annals.report_lineages
    where table_id = ${tableId}::uuid`;
}

/** True of a lineage that read an input whose past nobody kept. */
function readsLive(lineage: Sql): Sql {
  return sql`jsonb_path_exists(${lineage}, '$.steps[*] ? (@.type == "live" || @.incremental == true)')`;
}

/** True if the last lineage of a report has the same logic as this one, and only this one can be replayed. */
export function isFirstReplayable(tableId: string, lineage: Lineage, logicHash: string): Sql {
  return sql`(not ${readsLive(json(lineage))} and (
    select logic_hash = ${logicHash} and ${readsLive(sql`lineage`)}
    from annals.report_lineages where table_id = ${tableId}::uuid order by batch desc limit 1
  ))`;
}

/**
 * For a version that read a live input: the first later batch that had the same logic, kept all its inputs, and found
 * the period unchanged. Its lineage gives the version's rows too.
 */
export async function findConfirmingBatch(
  database: Database,
  tableId: string,
  { period, batch }: { readonly period: readonly (string | null)[]; readonly batch: number },
): Promise<number | undefined> {
  const query = sql`
    select to_jsonb(later.batch)
    from annals.report_lineages as own
    join annals.report_lineages as later using (table_id, logic_hash)
    where table_id = ${tableId}::uuid and own.batch = ${batch} and ${readsLive(sql`own.lineage`)}
      and later.batch > own.batch and not ${readsLive(sql`later.lineage`)}
      and not exists (
        select from annals.report_versions as next
        where next.table_id = ${tableId}::uuid and next.period = (${json(period)})::text
          and next.batch between own.batch + 1 and later.batch
      )
    order by later.batch
    limit 1`;
  return (await readJson(database, query, z.number()))[0];
}

/** A query of `batch`, `logic_number`, `logic_hash` and `lineage`. */
export function lineagesQuery(tableId: string): Sql {
  return sql`select batch, logic_number, logic_hash, lineage from annals.report_lineages where table_id = ${tableId}::uuid`;
}

/** True if the `earlier` lineage read the node of one of these steps in another table. */
export function readOtherHistory(earlier: Sql, steps: readonly SnapshotStep[]): Sql {
  const tables = Object.fromEntries(steps.map(({ node, table }) => [node, table]));
  return sql`exists (
    select from jsonb_array_elements(${earlier}->'steps') as step where step->>'table' <> ${json(tables)}->>(step->>'node')
  )`;
}

/** True if a snapshot had rows written after the `earlier` lineage read it, up to its batch in `batches` (by table id). */
export function hasWritesSince(earlier: Sql, batches: Readonly<Record<string, number>>): Sql {
  return sql`exists (
    select
    from (
      select step->>'table' as history, max((step->>'batch')::integer) as batch
      from jsonb_array_elements(${earlier}->'steps') as step
      where step->>'type' = 'snapshot'
      group by 1
    ) as read
    join annals.batches as written on written.table_id = read.history::uuid
    where written.number > read.batch and written.number <= (${json(batches)}->>read.history)::integer
      and written.opened + written.closed + written.superseded > 0
  )`;
}
