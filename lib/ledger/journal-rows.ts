/** Reads the rows that belong in the archive's journal, in parts of a bounded size. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { CANONICAL_SETTINGS } from '../database/settings.js';
import { json, type Sql, sql } from '../database/sql.js';
import { type LedgerRecord, recordSchema } from './archive-records.js';
import { chainHeadSchema, headsQuery, type Pin } from './archive-state.js';

export interface LedgerMoment {
  readonly heads: Pin[];
  /** Their ids. These runs and their results are most of the rows, and no longer change. */
  readonly endedRuns: string[];
  /** Of all scopes. Only the results say which belong to this one. */
  readonly keptUploads: LedgerRecord[];
}

/** Passes on the queue and the rows that may still change, all of one moment. */
export async function readLedgerMoment(
  database: Database,
  scopeId: string,
  onRecord: (place: 'stored' | 'queued', record: LedgerRecord) => void,
): Promise<LedgerMoment> {
  const id = sql`${scopeId}::uuid`;
  const query = sql`
    select 'head', null, * from (${headsQuery(scopeId)}) as heads
    union all
    select 'ended', null, to_jsonb(id) from annals.runs where scope_id = ${id} and status <> 'running'
    union all
    select 'kept', 'kept_uploads', to_jsonb(kept) from annals.kept_uploads as kept
    union all
    select 'stored', source, content from annals.journal_rows(${id})
    where source not in ('runs', 'entries', 'texts', 'kept_uploads')
    union all
    select 'stored', 'runs', annals.archived_form('runs', run) from annals.runs as run
    where scope_id = ${id} and status = 'running'
    union all
    select 'stored', 'entries', annals.archived_form('entries', entry) from annals.entries as entry
    where scope_id = ${id}
      and run_id = any(array(select id from annals.runs where scope_id <> ${id} or status = 'running'))
    union all
    (select 'queued', source, annals.queued_content(source, content) from annals.archive_queue where scope_id = ${id} order by position)`;
  const moment: LedgerMoment = { heads: [], endedRuns: [], keptUploads: [] };
  for await (const { rows } of database.read(query.text, { settings: CANONICAL_SETTINGS })) {
    for (const [part, source, text] of rows) {
      const content: unknown = JSON.parse(text ?? 'null');
      if (part === 'stored' || part === 'queued') onRecord(part, recordSchema.parse({ source, content }));
      else if (part === 'kept') moment.keptUploads.push(recordSchema.parse({ source, content }));
      else if (part === 'ended') moment.endedRuns.push(z.string().parse(content));
      else moment.heads.push(chainHeadSchema.parse(content));
    }
  }
  moment.endedRuns.sort();
  return moment;
}

/** These runs and their results. */
export function runRecords(
  database: Database,
  scopeId: string,
  runIds: readonly string[],
): AsyncIterable<LedgerRecord> {
  const ids = sql`${`{${runIds.join()}}`}::uuid[]`;
  const query = sql`
    (select 'runs', annals.archived_form('runs', run) from annals.runs as run where id = any(${ids}) order by id)
    union all
    (
      select 'entries', annals.archived_form('entries', entry) from annals.entries as entry
      where scope_id = ${scopeId}::uuid and run_id = any(${ids})
      order by run_id, node
    )`;
  return recordsOf(database, query);
}

export function textRecords(database: Database, hashes: readonly string[]): AsyncIterable<LedgerRecord> {
  const query = sql`
    select 'texts', to_jsonb(stored) from annals.texts as stored
    where hash in (select jsonb_array_elements_text(${json(hashes)}))
    order by hash`;
  return recordsOf(database, query);
}

async function* recordsOf(database: Database, query: Sql): AsyncGenerator<LedgerRecord> {
  for await (const { rows } of database.read(query.text, { settings: CANONICAL_SETTINGS })) {
    for (const [source, text] of rows) yield recordSchema.parse({ source, content: JSON.parse(text ?? 'null') });
  }
}
