import { z } from 'zod';
import type { Column, Database } from '../database/database.js';
import { join, json, nothing, type Sql, sql } from '../database/sql.js';
import { errorCodeSchema } from '../error-codes.js';
import { readJson } from './json-queries.js';

export const entrySchema = z.object({
  node: z.string(),
  name: z.string(),
  kind: z.string(),
  /** As in dbt: tests that ran end as `pass`, `warn` or `fail`. */
  status: z.enum(['success', 'error', 'skipped', 'pass', 'warn', 'fail']),
  opened: z.number(),
  closed: z.number(),
  ms: z.number(),
  details: z.record(z.string(), z.unknown()),
  warnings: z.array(z.object({ code: z.string(), message: z.string() })),
  error: z.object({ code: errorCodeSchema, message: z.string(), sqlState: z.string().nullish() }).nullable(),
});

/** How one node ended in one run. Its messages and details may hold row values. */
export type Entry = z.infer<typeof entrySchema>;
export type Warning = Entry['warnings'][number];

/** A relation that a node reads, as the ledger keeps it. */
export interface Input {
  readonly node: string;
  readonly kind: string;
  readonly schema: string;
  readonly name: string;
  /** Of the kind `untracked`: why the node did not read the input's history. */
  readonly why?: string | undefined;
}

/** The kind of a cut's entry. That makes the cut happen once, and is never shown. */
export const CUT = 'cut';

/** The kind of an entry for one batch of a microbatch model. Its node is the model's id, `@` and the batch's start. */
export const MICROBATCH = 'microbatch';

const KINDS_OF_NO_NODE = [CUT, MICROBATCH, 'contract_version'];

/** False of the entries that a node's work leaves beside its own. */
export function isOfNode({ kind }: Pick<Entry, 'kind'>): boolean {
  return !KINDS_OF_NO_NODE.includes(kind);
}

/** The same for a row of `annals.entries`. */
export const IS_OF_NODE: Sql = sql`kind not in (${join(KINDS_OF_NO_NODE.map((kind) => sql`${kind}`))})`;

export async function entriesOf(database: Database, runId: string): Promise<Entry[]> {
  const entries = sql`
    select annals.entry_json(entry) from annals.entries as entry
    where run_id = ${runId}::uuid and kind <> ${CUT}
    order by position`;
  return (await readJson(database, entries, entrySchema)).map(withFinalStatus);
}

/** A node whose post-hook failed after the commit has failed. The ledger keeps `success`, which says that its work stands. */
export function withFinalStatus(entry: Entry): Entry {
  return entry.status === 'success' && entry.error ? { ...entry, status: 'error' } : entry;
}

const endingSchema = z.object({ node: z.string(), finishedMs: z.number(), sql: z.string().nullable() });

/** By node id: when each of a run's nodes ended and, except for the `known` ones, its SQL with holes. */
export async function endingsOf(
  database: Database,
  runId: string,
  known: readonly string[],
): Promise<Map<string, z.infer<typeof endingSchema>>> {
  const query = sql`
    select jsonb_build_object('node', node, 'finishedMs', floor(extract(epoch from finished_at) * 1000), 'sql', body)
    from annals.entries
    left join annals.texts on hash = sql_hash and not jsonb_exists(${json(known)}, node)
    where run_id = ${runId}::uuid`;
  return new Map((await readJson(database, query, endingSchema)).map((ending) => [ending.node, ending]));
}

export function microbatchEntriesOf(database: Database, runId: string, model: string): Promise<Entry[]> {
  const entries = sql`
    select annals.entry_json(entry) from annals.entries as entry
    where run_id = ${runId}::uuid and kind = ${MICROBATCH} and starts_with(node, ${`${model}@`})
    order by position`;
  return readJson(database, entries, entrySchema);
}

export function hasFailed({ status }: Pick<Entry, 'status'>): boolean {
  return status === 'error' || status === 'fail';
}

/** Stores an entry's error and warnings, and `details` if given, for what is learnt only after its commit. */
export async function amendEntry(
  database: Database,
  runId: string,
  entry: Entry,
  details?: Entry['details'],
): Promise<Entry> {
  const kept = (text: string | null): Sql => sql`annals.without_erased(scope_id, ${text})`;
  await database.query(sql`
    update annals.entries
    set error_code = ${entry.error?.code ?? null}, error_message = ${kept(entry.error?.message ?? null)},
      warnings = ${kept(JSON.stringify(entry.warnings))}::jsonb${details ? sql`, details = ${kept(JSON.stringify(details))}::jsonb` : nothing}
    where run_id = ${runId}::uuid and node = ${entry.node}`);
  return withFinalStatus({ ...entry, details: details ?? entry.details });
}

/** The columns that a node's last successful run noted, if any. */
export async function lastColumnsOf(database: Database, scopeId: string, node: string): Promise<Column[]> {
  const query = sql`
    select details->'columns' from annals.last_entry(${scopeId}::uuid, ${node})
    where jsonb_typeof(details->'columns') = 'array'`;
  const [columns = []] = await readJson(database, query, z.array(z.object({ name: z.string(), type: z.string() })));
  return columns;
}
