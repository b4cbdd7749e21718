/** What the ledger knows of the archive: the head of each chain, and what is not archived yet. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { NO_ARCHIVE } from '../stores/objects/no-archive.js';
import { queuedRecordSchema } from './archive-records.js';
import { queryJson, readJson } from './json-queries.js';
import type { Run } from './runs.js';

/** The chain of runs, logic, seeds and approvals. Every other chain is named by its table's id. */
export const JOURNAL = 'journal';

/** In one entry of the journal. */
export const MOST_RECORDS = 500;

/** Half of what the Data API returns at once, since its reply escapes the JSON again. */
const ONE_CALL_BYTES = 500_000;

export const hashSchema = z.string().regex(/^[\da-f]{64}$/);
const headSchema = z.object({ number: z.int(), hash: hashSchema });
export const pinSchema = headSchema.extend({ table: z.guid(), name: z.string() });
export const chainHeadSchema = headSchema.extend({ table: z.string(), name: z.string() });

const backlogSchema = z.object({
  head: headSchema.nullable(),
  records: z.array(queuedRecordSchema),
  pins: z.array(pinSchema),
  tables: z.array(z.object({ id: z.string(), name: z.string(), head: headSchema.nullable(), last: z.number() })),
});

/** The last entry of a chain. */
export type Head = z.infer<typeof headSchema>;
/** A head with its chain. */
export type Pin = z.infer<typeof pinSchema>;
/** What the archive lacks at one moment: queued records, heads that the journal does not name yet, and batches. */
export type Backlog = z.infer<typeof backlogSchema>;
export type TableBacklog = Backlog['tables'][number];

/** What the ledger needs to know of an entry. Only those of the journal have records and pins. */
export interface EntrySummary {
  readonly head: Head;
  readonly recordIds: readonly string[];
  readonly pins: readonly Pick<Pin, 'table' | 'number'>[];
}

export function archiveHeads(database: Database, scopeId: string): Promise<Pin[]> {
  return readJson(database, headsQuery(scopeId), chainHeadSchema);
}

export function journalLength(heads: readonly Pin[]): number {
  return heads.find(({ table }) => table === JOURNAL)?.number ?? 0;
}

/** The journal's head, and whether a restore is unfinished. */
export function journalState(database: Database, scopeId: string): Promise<{ head: Head | null; restoring: boolean }> {
  const state = sql`
    jsonb_build_object(
      'head', annals.archive_head(${scopeId}::uuid, ${JOURNAL}),
      'restoring', exists (select from annals.restores where scope_id = ${scopeId}::uuid)
    )`;
  return queryJson(database, state, z.object({ head: headSchema.nullable(), restoring: z.boolean() }));
}

export async function readBacklog(database: Database, scopeId: string): Promise<Backlog> {
  const backlog = sql`annals.archive_backlog(${scopeId}::uuid, ${MOST_RECORDS})`;
  const ifSmall = sql`select backlog from ${backlog} as backlog where octet_length(backlog::text) < ${ONE_CALL_BYTES}`;
  return (
    (await queryJson(database, ifSmall, backlogSchema.nullable())) ??
    backlogSchema.parse((await readJson(database, sql`select ${backlog}`, z.unknown()))[0])
  );
}

/** The statement by which the ledger learns that the archive has an entry. */
export function recordArchived(scopeId: string, chain: string, entry: EntrySummary): Sql {
  return sql`select annals.note_archived(${scopeId}::uuid, ${chain}, ${summaryArguments(entry)})::text`;
}

/** False for an entry of the journal that holds what the ledger lacks. */
export function wroteEntry(database: Database, scopeId: string, entry: EntrySummary): Promise<boolean> {
  return queryJson(database, sql`annals.wrote_entry(${scopeId}::uuid, ${summaryArguments(entry)})`, z.boolean());
}

interface BatchPlace {
  readonly table: string;
  readonly batch: number;
}

/** The slices of a large batch that are in the archive already. */
export function storedSlices<Slice>(
  database: Database,
  { table, batch }: BatchPlace,
  schema: z.ZodType<Slice>,
): Promise<Slice[]> {
  const slices = sql`
    select to_jsonb(done) from annals.archive_slices as done where table_id = ${table}::uuid and batch = ${batch}`;
  return readJson(database, slices, schema);
}

export async function recordSlice(
  database: Database,
  { table, batch }: BatchPlace,
  { change, slice, files }: { readonly change: string; readonly slice: number; readonly files: readonly object[] },
): Promise<void> {
  await database.query(sql`
    insert into annals.archive_slices (table_id, batch, change, slice, files)
    values (${table}::uuid, ${batch}, ${change}, ${slice}, ${json(files)})
    on conflict do nothing`);
}

export async function recordArchiveMove(database: Database, scopeId: string, from: string, to: string): Promise<void> {
  await database.query(sql`update annals.scopes set archive = ${to} where id = ${scopeId}::uuid and archive = ${from}`);
}

/** Empties the queue of a scope that has no archive. `resetArchiveState` fills it again if the scope gets one. */
export async function discardQueue(database: Database, scopeId: string): Promise<void> {
  await database.query(sql`
    delete from annals.archive_queue
    where scope_id in (select id from annals.scopes where id = ${scopeId}::uuid and archive = ${NO_ARCHIVE})`);
}

/** Ties a scope to an empty archive, so that all its history is in the backlog. */
export async function resetArchiveState(database: Database, scopeId: string, location: string): Promise<void> {
  const id = sql`${scopeId}::uuid`;
  const reset = sql`
    lock annals.archive_queue in exclusive mode;
    delete from annals.archive_queue where scope_id = ${id};
    delete from annals.archive_heads where scope_id = ${id};
    delete from annals.archive_slices where table_id in (select id from annals.tables where scope_id = ${id});
    select annals.queue_journal(${id});
    update annals.scopes set archive = ${location} where id = ${id}`;
  await database.execute([reset.text], { settings: {} });
}

/** The age of the oldest thing that an ended run should have archived and did not, or 0. Later work is other runs'. */
export function archiveLagSeconds(database: Database, { id, scopeId }: Run): Promise<number> {
  const lag = sql`
    with unarchived (since) as (
      select committed_at
      from annals.tables as history
      left join annals.archive_heads as head on head.scope_id = history.scope_id and chain = history.id::text
      join annals.batches as batch on table_id = history.id and batch.number > coalesce(head.number, 0)
      where history.scope_id = ${scopeId}::uuid and not annals.is_discarded(history)
      union all
      select (content->>'finished_at')::timestamptz from annals.archive_queue
      where scope_id = ${scopeId}::uuid and source = 'runs'
    )
    select coalesce(ceil(extract(epoch from clock_timestamp() - min(since))), 0) from unarchived
    where since <= (select finished_at from annals.runs where id = ${id}::uuid)
      and (select archive from annals.scopes where id = ${scopeId}::uuid) <> ${NO_ARCHIVE}`;
  return queryJson(database, lag, z.number());
}

export function headsQuery(scopeId: string): Sql {
  return sql`
    select jsonb_build_object('table', chain, 'name', coalesce(name, chain), 'number', number, 'hash', hash)
    from annals.archive_heads as head
    left join annals.tables as history on history.id::text = chain
    where head.scope_id = ${scopeId}::uuid`;
}

function summaryArguments({ head, recordIds, pins }: EntrySummary): Sql {
  return sql`${json(head)}, ${json(recordIds)}, ${json(pins)}`;
}
