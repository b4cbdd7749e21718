/** What the ledger knows of the builds of dbt that were recorded. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, type Relation, sql } from '../database/sql.js';
import { readJson } from './json-queries.js';
import { note, type Step } from './steps.js';

const recordedSchema = z.object({
  logicHash: z.string(),
  invocation: z.string().optional(),
  generatedAt: z.string().optional(),
  seeds: z.record(z.string(), z.string()).optional(),
  /** By table id, the batch of each tracked input that the report read. */
  batches: z.record(z.string(), z.number()).optional(),
});

/** The manifest from which a report was recorded. */
export type RecordedBuild = z.infer<typeof recordedSchema>;

export function noteRecordedBuild(build: RecordedBuild): Step {
  return note('dbt', sql`select ${json(build)}`);
}

export async function lastRecordedBuild(
  database: Database,
  scopeId: string,
  report: string,
): Promise<RecordedBuild | undefined> {
  const query = sql`
    select details->'dbt' from annals.last_entry(${scopeId}::uuid, ${report}) where details->'dbt' is not null`;
  return (await readJson(database, query, recordedSchema))[0];
}

/** Stored SQL by its hash. */
export async function readTexts(database: Database, hashes: readonly string[]): Promise<Map<string, string>> {
  const query = sql`
    select jsonb_build_array(hash, body) from annals.texts where hash in (select jsonb_array_elements_text(${json(hashes)}))`;
  return new Map(await readJson(database, query, z.tuple([z.string(), z.string()])));
}

/** Those of the relations that exist. It needs no ledger. */
export function readRelationKinds(
  database: Database,
  relations: readonly Relation[],
): Promise<(Relation & { readonly isView: boolean })[]> {
  const query = sql`
    select jsonb_build_object('schema', wanted.schema, 'name', wanted.name, 'isView', relkind = 'v')
    from jsonb_to_recordset(${json(relations)}) as wanted (schema text, name text)
    join pg_namespace as namespace on nspname = wanted.schema::name
    join pg_class on (relnamespace, relname) = (namespace.oid, wanted.name::name)`;
  return readJson(database, query, z.object({ schema: z.string(), name: z.string(), isView: z.boolean() }));
}
