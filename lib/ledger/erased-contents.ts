/** The ledger's own contents in an erasure with tokens: finding values in them, replacing those, and reading the result. */
import { z } from 'zod';
import { type Database, OutcomeUnknownError } from '../database/database.js';
import { ident, join, json, type Relation, raw, type Sql, sql, textList } from '../database/sql.js';
import { type LedgerRecord, recordSchema } from './archive-records.js';
import type { HistoryColumn } from './batches.js';
import { readJson } from './json-queries.js';
import { named, refuseIf, run, type Step } from './steps.js';
import { type TokenPlace, textWithTokens, wholeToken } from './tokens.js';
import { uploadedRows } from './uploads.js';

const textSchema = z.object({
  kind: z.enum(['sql', 'run', 'message', 'approval', 'period', 'contract', 'reason']),
  /** Of stored SQL and of a contract its hash, and of a run its id. */
  id: z.string(),
  name: z.string(),
  text: z.string(),
});

/** A text that the ledger keeps, with the name of the node, report or contract that it is of. */
export type LedgerText = z.infer<typeof textSchema>;

/** The scope's texts that match one of the `like` patterns, which are in lower case. */
export function findLedgerTexts(
  database: Database,
  scopeId: string,
  patterns: readonly string[],
): Promise<LedgerText[]> {
  const scope = sql`${scopeId}::uuid`;
  const texts = sql`
    select jsonb_build_object('kind', kind, 'id', id, 'name', name, 'text', text)
    from (
      select 'sql', hash, name, body from annals.texts
      join (select distinct sql_hash, name from annals.entries where scope_id = ${scope}) as used on sql_hash = hash
      union all
      select 'run', id::text, command, request::text from annals.runs where scope_id = ${scope}
      union all
      select 'message', run_id::text, name, concat_ws(' ', error_message, warnings, details) from annals.entries
      where scope_id = ${scope}
      union all
      select 'approval', hash, report, concat_ws(' ', event->>'comment', event->>'by', event->'signers')
      from annals.approvals, cast(body as jsonb) as event where scope_id = ${scope}
      union all
      select distinct 'period', period, name, annals.period_name(period)
      from annals.report_versions join annals.tables on id = table_id where scope_id = ${scope}
      union all
      select 'contract', digest, contract, body from annals.contracts where scope_id = ${scope}
      union all
      select 'reason', number::text, name, jsonb_path_query_array(operations, '$[*].reason')::text
      from annals.batches join annals.tables on id = table_id
      where scope_id = ${scope} and batches.kind in ('erase', 'retire')
    ) as kept (kind, id, name, text)
    where lower(text collate "C") like any(${textList(patterns)})`;
  return readJson(database, texts, textSchema);
}

/** The snapshots whose capture log has rows: any, if the table is among `tableIds`, or else one that matches a pattern. */
export async function findWaitingLogs(
  database: Database,
  scopeId: string,
  tableIds: readonly string[],
  patterns: readonly string[],
): Promise<string[]> {
  const logs = await database.query(sql`
    select name, history.id::text, annals.capture_log(capture.id)::text
    from annals.captures as capture join annals.tables as history on history.id = table_id
    where capture.scope_id = ${scopeId}::uuid and annals.capture_log(capture.id) is not null`);
  const waiting: string[] = [];
  for (const [name, id, log] of logs) {
    const matches = sql`lower(concat(old_row, new_row) collate "C") like any(${textList(patterns)})`;
    const query = `select 1 from ${log} where ${tableIds.includes(id ?? '') || matches.text} limit 1`;
    if ((await database.execute([query], { settings: {}, readOnly: true })).rows.length > 0) waiting.push(name ?? '');
  }
  return waiting;
}

/** A text keeps its hash, so a later run with the same SQL does not store the value again. */
export function replaceInTexts(place: TokenPlace, hashes: readonly string[]): Sql {
  return sql`
    update annals.texts set body = coalesce(${textWithTokens(place, sql`body`)}, body) where hash = any(${textList(hashes)})`;
}

/** So does a contract. */
export function replaceInContracts(place: TokenPlace, digests: readonly string[]): Sql {
  return sql`
    update annals.contracts set body = coalesce(${textWithTokens(place, sql`body`)}, body)
    where digest = any(${textList(digests)}) and scope_id = (select scope_id from annals.tables where id = ${place.tableId}::uuid)`;
}

export function replaceInRequests(place: TokenPlace, runIds: readonly string[]): Sql {
  return sql`
    update annals.runs set request = coalesce(${textWithTokens(place, sql`request::text`)}::jsonb, request)
    where id = any(${textList(runIds)}::uuid[])`;
}

/** An upload keeps its hash too. `changed` is a jsonb array of a row's new texts, from its old `cells`. */
export function replaceInUpload(hash: string, changed: Sql): Sql {
  return sql`
    update annals.uploads
    set rows = to_jsonb(array(
      select ${changed} from jsonb_array_elements(rows) with ordinality as uploaded (cells, position) order by position
    ))
    where hash = ${hash}`;
}

/** A query of the salted hashes, as JSON, of an upload's rows that pass a condition on these columns. */
export function hashesOfUploaded(
  hash: string,
  columns: readonly Pick<HistoryColumn, 'id' | 'name' | 'type'>[],
  salt: string,
  condition: Sql,
): Sql {
  const cells = columns.map(({ id, name, type }) => sql`(uploaded.cells->>${id})::${raw(type)} as ${ident(name)}`);
  return sql`
    select distinct to_jsonb(annals.salted(${salt}, cells::text)) from ${uploadedRows(hash)} as uploaded
    where (select ${condition} from (select ${join(cells)}) as typed)`;
}

/** `condition` is on a row's `cells`. */
export function deleteFromUpload(hash: string, condition: Sql): Sql {
  return sql`
    update annals.uploads
    set rows = to_jsonb(array(
      select cells from jsonb_array_elements(rows) with ordinality as uploaded (cells, position)
      where (${condition}) is not true
      order by position
    ))
    where hash = ${hash}`;
}

/** That condition, for hashes of `hashesOfUploaded`. */
export function isAmongUploaded(salt: string, rowHashes: readonly string[]): Sql {
  return sql`annals.salted(${salt}, cells::text) = any(${textList(rowHashes)})`;
}

/** A query of the scope's messages that quote a distinctive value. */
export function messagesWithValues(scopeId: string, place: TokenPlace): Sql {
  return sql`
    select message from annals.entries,
      unnest(error_message || array(select warning->>'message' from jsonb_array_elements(warnings) as warning)) as message
    where scope_id = ${scopeId}::uuid and ${textWithTokens(place, sql`message`)} is not null`;
}

/** What templates left in their temporary tables for a run that has ended without clearing them. */
export function dropTemporaryObjects(scopeId: string): Sql {
  return sql`
    delete from annals.temporary_objects
    where run_id in (select id from annals.runs where scope_id = ${scopeId}::uuid and status <> 'running')`;
}

/** The ledger's notes on a snapshot's versions follow their new ids. */
export function replaceVersionIds(place: TokenPlace): Sql[] {
  const ofTable = sql`table_id = ${place.tableId}::uuid`;
  const token = (id: Sql): Sql => wholeToken(place, id);
  return [
    sql`update annals.unread_cells set scd_id = ${token(sql`scd_id`)} where ${ofTable} and ${token(sql`scd_id`)} is not null`,
    sql`
      update annals.sightings
      set id_hashes = array(select coalesce(${token(sql`id`)}, id) from unnest(id_hashes) as id)
      where ${ofTable} and exists (select from unnest(id_hashes) as id where ${token(sql`id`)} is not null)`,
  ];
}

/** `cells` has a column's id and its new text for each cell that may change. */
export function replaceInSuperseded(tableId: string, cells: readonly (readonly [number, Sql])[], condition: Sql): Sql {
  const pairs = cells.map(([id, text]) => sql`jsonb_build_object(${String(id)}, ${text})`);
  return sql`update annals.superseded set cells = cells || ${join(pairs, ' || ')} where table_id = ${tableId}::uuid and ${condition}`;
}

/** A query of the numbers of the batches that wrote, closed or superseded these superseded rows. */
export function batchesOfSuperseded(tableId: string, condition: Sql): Sql {
  return sql`
    select unnest(array[opened_by, closed_by, batch]) from annals.superseded where table_id = ${tableId}::uuid and ${condition}`;
}

/**
 * The rows that erasures changed and that entries of the archive hold too, as they are now. Stored SQL and seeds belong
 * to no scope, so those that another scope erased count as well.
 */
export function readErasedRecords(database: Database, scopeId: string): Promise<LedgerRecord[]> {
  const changed = (name: string): Sql =>
    sql`select jsonb_array_elements_text(changed->${name}) from annals.token_erasures`;
  const records = sql`
    select jsonb_build_object('source', source, 'content', content)
    from (
      select 'texts', to_jsonb(stored) from annals.texts as stored where hash in (${changed('texts')})
      union all
      select 'runs', jsonb_build_object('id', id, 'request', request) from annals.runs where id::text in (${changed('runs')})
      union all
      select 'contracts', to_jsonb(kept) from annals.contracts as kept
      where scope_id = ${scopeId}::uuid and digest in (${changed('contracts')})
      union all
      select 'kept_uploads', to_jsonb(kept) from annals.kept_uploads as kept
      where hash in (select changed->>'upload' from annals.token_erasures)
      union all
      select 'sightings', annals.archived_form('sightings', sighting) from annals.sightings as sighting
      where table_id in (
        select id from annals.tables join annals.token_erasures on table_id = id where scope_id = ${scopeId}::uuid
      )
    ) as records (source, content)`;
  return readJson(database, records, recordSchema);
}

export async function recordRewrittenEntries(
  database: Database,
  scopeId: string,
  hashes: readonly string[],
): Promise<void> {
  await database.query(sql`
    insert into annals.rewritten_entries (scope_id, hash) select ${scopeId}::uuid, unnest(${textList(hashes)})
    on conflict do nothing`);
}

/** Old rows stay in the pages until a vacuum, and their values in the planner's statistics until an analyze. */
export async function vacuumAfterErasure(database: Database, relations: readonly Relation[]): Promise<void> {
  const existing = await database.query(sql`
    select annals.relation_oid(schema, name)::regclass::text from jsonb_to_recordset(${json(relations)}) as erased (schema text, name text)
    union
    select annals.capture_log(id)::text from annals.captures`);
  const ledger = [
    'superseded',
    'entries',
    'texts',
    'contracts',
    'uploads',
    'runs',
    'archive_queue',
    'temporary_objects',
    'stray_rows',
  ];
  const tables = [...existing.flatMap(([name]) => name ?? []), ...ledger.map((name) => `annals.${name}`)];
  await database.executeAlone(`vacuum (analyze) ${tables.join(', ')}`).catch((error: unknown) => {
    if (!(error instanceof OutcomeUnknownError)) throw error;
  });
  for (const table of tables) await database.query(sql`select annals.forget_statistics(${table}::regclass)::text`);
}

/** The notes of changes past the guard hold whole rows. `repair` needs them, and after it they mean nothing. */
export function clearStrayRows(scopeId: string): Step[] {
  const objection = sql`
    select format('A connection in replica mode changed rows of %s, and nothing was erased. First run: annals repair %1$s', name)
    from annals.tables as history
    where scope_id = ${scopeId}::uuid
      and annals.stray_objection(history, annals.relation_oid(schema_name, table_name)) is not null
    limit 1`;
  return named(
    'drop the notes of changes past the guard',
    refuseIf('history_edited', objection),
    run(
      sql`delete from annals.stray_rows where table_id in (select id from annals.tables where scope_id = ${scopeId}::uuid)`,
    ),
  );
}
