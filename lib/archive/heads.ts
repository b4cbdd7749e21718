import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { queryJson, readJson } from '../ledger/json-queries.js';
import { headOf, headSchema, type JournalEntry, type Pin, type Shelf, type TableEntry } from './format/entries.js';
import { JOURNAL } from './format/layout.js';
import type { Sealed } from './format/seal.js';

/** In place of a scope's archive, once a restore has gone on without entries of it. No archive has this location. */
export const NO_ARCHIVE = 'none';

/** The head of each chain as the ledger knows it. */
export function notedHeadsQuery(scopeId: string): Sql {
  return sql`
    select jsonb_build_object('table', chain, 'name', coalesce(name, chain), 'number', number, 'hash', hash)
    from annals.archive_heads as head
    left join annals.tables as history on history.id::text = chain
    where head.scope_id = ${scopeId}::uuid`;
}

export const notedSchema = headSchema.extend({ table: z.string(), name: z.string() });

export function notedHeads(database: Database, scopeId: string): Promise<Pin[]> {
  return readJson(database, notedHeadsQuery(scopeId), notedSchema);
}

export function journalLength(noted: readonly Pin[]): number {
  return noted.find(({ table }) => table === JOURNAL)?.number ?? 0;
}

/** The statement by which the ledger learns that the archive has an entry. */
export function noteArchived(scopeId: string, chain: string, sealed: Sealed<JournalEntry | TableEntry>): Sql {
  return sql`select annals.note_archived(${scopeId}::uuid, ${chain}, ${summary(sealed)})::text`;
}

/** False for an entry of the journal that holds what the ledger lacks. */
export function wroteEntry(database: Database, scopeId: string, sealed: Sealed<JournalEntry>): Promise<boolean> {
  return queryJson(database, sql`annals.wrote_entry(${scopeId}::uuid, ${summary(sealed)})`, z.boolean());
}

export function archiveAhead({ archive, layout }: Shelf): AnnalsError {
  return new AnnalsError(
    'archive_ahead',
    `The archive at ${archive.location} holds history of ${layout.root.slice(0, -1)} that this database lacks, and ` +
      'writing now would split that history in two. If the database was lost or set back, run: annals restore. ' +
      'If you only switched to another database, give it an archive of its own with --archive.',
  );
}

function summary(sealed: Sealed<JournalEntry | TableEntry>): Sql {
  const { records = [], pins = [] } = 'pins' in sealed.entry ? sealed.entry : {};
  return sql`${json(headOf(sealed))}, ${json(records.map(({ id }) => id))}, ${json(pins)}`;
}
